"""`collectives`: what is sent, between which devices and how often.

There is one record per collective, however it is wrapped. The cost is linear in the module
and in the answer.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from hloscope.analysis.cache import Analyses
from hloscope.analysis.collectives.device_groups import DeviceGroups, Groups
from hloscope.analysis.collectives.endpoints import Endpoints
from hloscope.analysis.collectives.find import KINDS, CollectiveOp, collectives_in
from hloscope.analysis.collectives.overlap import Overlap
from hloscope.analysis.sources import (
    SourceFinder,
    SourceLine,
    cached_sources,
    few_lines,
    sources_of,
)
from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.errors import warn
from hloscope.ir.devices import MAX_LISTED_DEVICES
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import enclosing_fusion
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.totals import counted_runs, grouped
from hloscope.wording import counted

_MOST_NAMED_BETWEEN = 100
_MOST_WITH_REPEATS = 1 << 25


@dataclass(frozen=True)
class Collective:
    """One collective, however it is wrapped. Sizes are those of one run on one device."""

    name: str
    kind: str
    """The operation, such as `all-gather`, with no `-start` or `-done`."""
    bytes_in: int
    """The size of its operands, without padding. It is 0 if no data leaves any device."""
    bytes_out: int
    """The size of its results, without padding. It is 0 if no data leaves any device."""
    groups: list[list[int]]
    """The ids of the devices in each group, or for a permute its `[source, target]` pairs.

    It is empty if the module does not show them, or if there are too many to list.
    """
    runs: int | None
    """How often it runs in one execution, or `None` under a loop of unknown length."""
    sources: tuple[SourceLine, ...]
    computation: str
    in_branch: bool
    """Whether it is under a conditional, which makes `runs` an upper bound."""
    start: str | None
    """The instruction that begins it, or `None` if it is synchronous."""
    done: str | None
    """The instruction that waits for it.

    It is `None` if there is no `start`, or if a later trip of a loop waits.
    """
    between: tuple[str, ...]
    """The first hundred of the instructions that do work while it is in flight."""
    between_count: int
    """The number of all those instructions."""
    shape: str
    """The shape of the largest array that arrives, without its layout."""
    arrays: int
    """The number of arrays that arrive."""
    argument: str | None
    """The Python name of the argument that its largest operand is part of, if there is one."""
    made_at: SourceLine | None
    """The line that computes its largest operand, if that is known and is no argument."""
    used_at: SourceLine | None
    """The line that first does more with its result than move it, if that is known."""


@dataclass(frozen=True)
class CollectiveTotal:
    """The sums of some collectives on one device, over one execution of the module."""

    count: int
    """The number of collectives in the code."""
    runs: int
    """How often they run in all."""
    bytes_in: int
    """The size of their operands, over all runs."""
    bytes_out: int
    """The size of their results, over all runs."""
    unknown_runs: int
    """How many of them run an unknown number of times.

    Those count once, which makes the sums lower bounds.
    """


@dataclass(frozen=True)
class CollectivesReport(Report):
    """What `collectives` returns: what is sent between devices, and how often."""

    module: str
    is_partitioned: bool
    """Whether the module is known to be partitioned. Until then, most collectives are missing."""
    is_scheduled: bool
    collectives: tuple[Collective, ...]
    """The collectives, in the order in which they first start."""
    totals: dict[str, CollectiveTotal]
    """The sums by kind, largest first."""
    total: CollectiveTotal
    is_optimized: bool = True
    """Whether the module is known to be compiled. Until then, `between` is not XLA's schedule."""
    unlisted: int = 0
    """The number of collectives whose `groups` are empty because they have too many devices."""

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` prints. Equal `groups`, which can be very long, are one new list."""
        bare = tuple(replace(each, groups=[]) for each in self.collectives)
        data = Report.to_json(replace(self, collectives=bare))
        distinct = {id(each.groups): each.groups for each in self.collectives}
        with collector_paused():
            copies = {key: list(map(list, groups)) for key, groups in distinct.items()}
        for record, each in zip(data["collectives"], self.collectives, strict=True):
            record["groups"] = copies[id(each.groups)]
        return data

    def of_kind(self, kind: str) -> tuple[Collective, ...]:
        """Return those of one kind, such as `"all-gather"`. An unknown kind is an error."""
        one_of(sorted({*KINDS, *self.totals}), kind, "a kind of collective")
        return tuple(each for each in self.collectives if each.kind == kind)


def collectives(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> CollectivesReport:
    """List every collective of a module, with a warning unless it is known to be partitioned."""
    analyses = analyses_of(source, module, stage)
    report = analyses.get(collectives_report)
    if not report.is_partitioned:
        warn(
            f"{report.module} is not partitioned yet, so the collectives that XLA will add are"
            " missing; use the compiled module (after_optimizations)"
        )
    groups = _listed(analyses)
    pairs = zip(report.collectives, groups, strict=True)
    records = tuple(replace(each, groups=listed or []) for each, listed in pairs)
    if unlisted := groups.count(None):
        warn(
            f"the groups of {counted(unlisted, 'collective')} are left empty, since a report lists"
            f" at most {MAX_LISTED_DEVICES:,} devices, or {_MOST_WITH_REPEATS:,} with repeats"
        )
    # The cached report serves later questions, which must not see what a caller does to this one.
    return replace(report, collectives=records, totals=dict(report.totals), unlisted=unlisted)


def _listed(analyses: Analyses) -> list[list[list[int]] | None]:
    """List the groups of each collective, or give `None` for those that would pass a limit."""
    lists: dict[Groups, list[list[int]]] = {}  # many collectives have the same groups
    found: list[list[list[int]] | None] = []
    room, room_for_repeats = MAX_LISTED_DEVICES, _MOST_WITH_REPEATS
    with collector_paused():
        for groups, _ in map(analyses.get(_device_groups).of, collectives_in(analyses)):
            fits = groups.total <= room_for_repeats and (groups in lists or groups.total <= room)
            if fits and groups not in lists:
                lists[groups] = groups.listed()
                room -= groups.total
            room_for_repeats -= groups.total if fits else 0
            found.append(lists[groups] if fits else None)
    return found


def _device_groups(analyses: Analyses) -> DeviceGroups:
    return DeviceGroups(analyses.module, collectives_in(analyses))


def collectives_report(analyses: Analyses) -> CollectivesReport:
    """Build the report, with no warning and no `groups`. Others share it by `analyses.get`."""
    records = tuple(map(_Describer(analyses).describe, collectives_in(analyses)))
    by_kind = grouped(records, lambda each: each.kind)
    totals = [(kind, _total(group)) for kind, group in by_kind.items()]
    totals.sort(key=lambda item: (-max(item[1].bytes_in, item[1].bytes_out), item[0]))
    report = CollectivesReport(
        module=analyses.module.name,
        is_partitioned=bool(target_of(analyses).is_partitioned),
        is_scheduled=analyses.module.is_scheduled,
        collectives=records,
        totals=dict(totals),
        total=_total(records),
        is_optimized=bool(target_of(analyses).is_optimized),
    )
    return marked(report, analyses.module)


def bytes_moved(collective: Collective) -> int:
    """Return the larger of what a collective sends and what it receives, over all of its runs."""
    return max(collective.bytes_in, collective.bytes_out) * counted_runs(collective.runs)


def _total(records: Iterable[Collective]) -> CollectiveTotal:
    weighted = [(each, counted_runs(each.runs)) for each in records]
    return CollectiveTotal(
        count=len(weighted),
        runs=sum(runs for _, runs in weighted),
        bytes_in=sum(each.bytes_in * runs for each, runs in weighted),
        bytes_out=sum(each.bytes_out * runs for each, runs in weighted),
        unknown_runs=sum(each.runs is None for each, _ in weighted),
    )


class _Describer:
    """Makes the records of one module's collectives, which share the lookups' caches."""

    def __init__(self, analyses: Analyses) -> None:
        self._counts = analyses.run_counts()
        self._lines = cached_sources(analyses)
        self._endpoints = Endpoints()
        self._groups = analyses.get(_device_groups)
        self._overlap = Overlap()

    def describe(self, collective: CollectiveOp) -> Collective:
        """Return the record of one collective."""
        instruction, start, done = collective.instruction, collective.start, collective.done
        between: list[Instruction] = []
        between_count = 0
        if done and (launch := collective.launch):
            between, between_count = self._overlap.between(launch, done, limit=_MOST_NAMED_BETWEEN)
        sent, received = collective.sent, collective.received
        largest = max(sent, key=lambda each: each.shape.data_bytes, default=instruction)
        shape = max(received, key=lambda each: each.data_bytes, default=largest.shape)
        argument, made_at = self._endpoints.origin(largest)
        used_at = self._endpoints.first_use(collective.result)
        sources = _sources(self._lines, instruction, start, done)
        is_local = self._groups.of(collective).is_local
        return Collective(
            name=instruction.name,
            kind=collective.kind,
            bytes_in=0 if is_local else sum(operand.shape.data_bytes for operand in sent),
            bytes_out=0 if is_local else sum(each.data_bytes for each in received),
            groups=[],
            runs=self._counts.runs(start or instruction),
            sources=sources or few_lines(filter(None, (used_at, made_at))),
            computation=instruction.parent.name,
            in_branch=self._counts.in_branch(start or instruction),
            start=start.name if start else None,
            done=done.name if done else None,
            between=tuple(each.name for each in between),
            between_count=between_count,
            shape=shape.without_layout,
            arrays=len(received),
            argument=argument,
            made_at=made_at,
            used_at=used_at,
        )


def _sources(
    lines: SourceFinder, collective: Instruction, *ends: Instruction | None
) -> tuple[SourceLine, ...]:
    """Return a collective's own lines or, if a pass made it with none, those of its wrappers."""
    candidates = filter(None, (collective, *ends, enclosing_fusion(collective)))
    return next(filter(None, map(sources_of, candidates)), ()) or lines(collective)
