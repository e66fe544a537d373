"""What is sent, between whom and how often: one record per collective, however it is wrapped.

The cost is linear in the module and the answer.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter

from hloscope.analysis.async_chains import moves_slices
from hloscope.analysis.cache import Analyses
from hloscope.analysis.calls.run_counts import RunCounts
from hloscope.analysis.collectives.device_groups import DECIDING_ATTRIBUTES, device_groups
from hloscope.analysis.collectives.endpoints import Endpoints
from hloscope.analysis.provenance import NO_WORK, passes_on
from hloscope.analysis.sources import SourceLine, few_lines, sources_of
from hloscope.analysis.target import target_of
from hloscope.errors import warn
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import (
    ASYNC_START,
    CONSTANT,
    OPCODES,
    PARAMETER,
    RECV,
    SEND,
    Flow,
    InPlace,
    Phase,
)
from hloscope.ir.shape import Shape
from hloscope.ir.walks import first_site
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.common.totals import counted_runs, grouped
from hloscope.wording import counted, human_bytes

_KINDS = {SEND.name, RECV.name} | {row.collective for row in OPCODES.values() if row.collective}
_MOST_NAMED_BETWEEN = 100

_rank = attrgetter("_rank")
_data_bytes = attrgetter("data_bytes")


@dataclass(frozen=True)
class Collective:
    """One collective. Sizes are those of one run on one device.

    `runs` is `None` under a loop of unknown length, and an upper bound `in_branch`.
    `start` and `done` name the ends of an asynchronous one. `between` names the
    first hundred of the `between_count` instructions that work while it is in flight.
    `shape` is the largest of the `arrays` that arrive. The largest that it sends is part
    of an `argument` or was `made_at` a line, and the result is first `used_at` another.
    """

    name: str
    kind: str
    bytes_in: int
    bytes_out: int
    groups: list[list[int]]
    runs: int | None
    sources: tuple[SourceLine, ...]
    computation: str
    in_branch: bool
    start: str | None
    done: str | None
    between: tuple[str, ...]
    between_count: int
    shape: str
    arrays: int
    argument: str | None
    made_at: SourceLine | None
    used_at: SourceLine | None


@dataclass(frozen=True)
class CollectiveTotal:
    """Sums over one execution. They are lower bounds if there are `unknown_runs`.

    That many of the `count` collectives run an unknown number of times, and count once.
    """

    count: int
    runs: int
    bytes_in: int
    bytes_out: int
    unknown_runs: int


@dataclass(frozen=True)
class CollectivesReport(Report):
    """The collectives in the order they first start, and their `totals` by kind, largest first."""

    module: str
    is_partitioned: bool
    is_scheduled: bool
    collectives: tuple[Collective, ...]
    totals: dict[str, CollectiveTotal]
    total: CollectiveTotal

    def __str__(self) -> str:
        """The totals by kind."""
        rows = [
            f"  {total.count:,} {kind}: {human_bytes(total.bytes_in)} in,"
            f" {human_bytes(total.bytes_out)} out{' or more' if total.unknown_runs else ''}"
            for kind, total in self.totals.items()
        ]
        return "\n".join([f"{self.module} has {counted(self.total.count, 'collective')}", *rows])

    def of_kind(self, kind: str) -> tuple[Collective, ...]:
        """Those of one kind, such as `"all-gather"`. A kind that does not exist is an error."""
        one_of(sorted({*_KINDS, *self.totals}), kind, "a kind of collective")
        return tuple(each for each in self.collectives if each.kind == kind)


def collectives(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> CollectivesReport:
    """Every collective of a module. Warns if the module is not partitioned yet."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    report = find_collectives(analyses)
    if not report.is_partitioned:
        warn(
            f"{loaded.name} is not partitioned yet, so the collectives that XLA will add are"
            " missing; use the compiled module (after_optimizations)"
        )
    return report


def find_collectives(analyses: Analyses) -> CollectivesReport:
    """The report without the warning, for callers that tell the user in their own way."""
    return analyses.get(_report)


def _report(analyses: Analyses) -> CollectivesReport:
    module = analyses.module
    records = tuple(_Finder(module, analyses.run_counts()).records())
    by_kind = grouped(records, lambda each: each.kind)
    totals = [(kind, _total(group)) for kind, group in by_kind.items()]
    totals.sort(key=lambda item: (-max(item[1].bytes_in, item[1].bytes_out), item[0]))
    is_partitioned = bool(target_of(analyses).is_partitioned)
    return CollectivesReport(
        module.name, is_partitioned, module.is_scheduled, records, dict(totals), _total(records)
    )


def bytes_moved(collective: Collective) -> int:
    """The larger of what it sends and what it receives, over all of its runs."""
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


class _Finder:
    """Makes the records, sharing what many of them have in common."""

    def __init__(self, module: Module, counts: RunCounts) -> None:
        self._module = module
        self._counts = counts
        self._endpoints = Endpoints()
        self._groups: dict[tuple[object, ...], list[list[int]]] = {}
        self._workers: dict[Computation, list[Instruction]] = {}
        self._starts: dict[Computation, tuple[Instruction, ...]] = {}

    def records(self) -> Iterator[Collective]:
        for instruction in _in_running_order(self._module):
            kind = _kind(instruction)
            if kind:
                is_start = instruction.opcode.phase is Phase.START
                starts = (instruction,) if is_start else self._starts_around(instruction.parent)
                for start in starts or (None,):
                    yield self._record(instruction, kind, start)

    def _starts_around(self, computation: Computation) -> tuple[Instruction, ...]:
        """The `async-start`s that run this computation, directly or through calls and fusions."""
        climbed = []
        while computation not in self._starts:
            climbed.append(computation)
            sites = computation.call_sites
            if len(sites) == 1 and sites[0].opcode.flow in (Flow.CALL, Flow.FUSION):
                computation = sites[0].parent
            else:
                is_async = all(site.opcode is ASYNC_START for site in sites)
                self._starts[computation] = sites if is_async else ()
        self._starts.update(dict.fromkeys(climbed, self._starts[computation]))
        return self._starts[computation]

    def _record(self, collective: Instruction, kind: str, start: Instruction | None) -> Collective:
        done = _done_of(start) if start is not None else None
        between, count = self._between(start, done) if start and done else ((), 0)
        sent, arrived = _sent(collective), _arrived(collective)
        largest = max(sent, key=lambda each: each.shape.data_bytes, default=collective)
        argument, made_at = self._endpoints.origin(largest)
        used_at = self._endpoints.first_use(done or collective)
        return Collective(
            name=collective.name,
            kind=kind,
            bytes_in=sum(operand.shape.data_bytes for operand in sent),
            bytes_out=sum(shape.data_bytes for shape in arrived),
            groups=self._groups_of(collective),
            runs=self._counts.runs(start or collective),
            sources=_sources(collective, start, done)
            or few_lines(filter(None, (used_at, made_at))),
            computation=collective.parent.name,
            in_branch=self._counts.in_branch(start or collective),
            start=start.name if start else None,
            done=done.name if done else None,
            between=between,
            between_count=count,
            shape=max(arrived, key=_data_bytes, default=largest.shape).without_layout,
            arrays=len(arrived),
            argument=argument,
            made_at=made_at,
            used_at=used_at,
        )

    def _groups_of(self, collective: Instruction) -> list[list[int]]:
        attributes = collective.attributes
        texts = map(attributes.text, DECIDING_ATTRIBUTES)
        key = (collective.opcode.name, "channel_id" in attributes, *texts)
        if key not in self._groups:
            self._groups[key] = device_groups(collective)
        return self._groups[key]

    def _between(self, start: Instruction, done: Instruction) -> tuple[tuple[str, ...], int]:
        computation = start.parent
        if computation not in self._workers:
            self._workers[computation] = list(filter(_does_work, computation.instructions))
        workers = self._workers[computation]
        first = bisect_right(workers, _rank(start), key=_rank)
        end = bisect_left(workers, _rank(done), key=_rank)
        named = workers[first : min(end, first + _MOST_NAMED_BETWEEN)]
        return tuple(each.name for each in named), end - first


def _in_running_order(module: Module) -> Iterator[Instruction]:
    """Each instruction once, with callees at their first call, and uncalled code last.

    The order of the computations would not do: a text and its proto differ in it.
    """
    roots = (module.entry, *module.computations)
    pending: list[Computation | Instruction] = list(reversed(roots))
    entered: set[Computation] = set()
    while pending:
        item = pending.pop()
        if isinstance(item, Instruction):
            yield item
            if item._callees:
                pending.extend(reversed(item._callees))
        elif item not in entered:
            entered.add(item)
            pending.extend(reversed(item.instructions))


def _kind(instruction: Instruction) -> str:
    """The kind of collective that this is or starts, if any."""
    opcode = instruction.opcode
    if opcode.collective:
        return "" if opcode.phase is Phase.DONE else opcode.collective
    if opcode is SEND or opcode is RECV:
        return "" if instruction.attributes.get("is_host_transfer") else opcode.name
    if not opcode.is_known and "replica_groups" in instruction.attributes:  # from a newer XLA
        return opcode.name.removesuffix("-start")
    return ""


def _does_work(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    is_given = opcode is PARAMETER or opcode is CONSTANT
    return not (is_given or passes_on(opcode, NO_WORK))


def _done_of(start: Instruction) -> Instruction | None:
    """The end of an operation, unless it is handed to another trip of a loop."""
    pending = [start]
    while pending:
        step = pending.pop()
        for user in step.users:
            if user.opcode.phase is Phase.DONE:
                return user
            if user.opcode.phase is Phase.UPDATE and user._operands[0] is step:
                pending.append(user)
    return None


def _sent(collective: Instruction) -> tuple[Instruction, ...]:
    operands = collective.operands
    # These also take the buffer to write into, and offsets.
    if collective.opcode.in_place is InPlace.SECOND or moves_slices(collective):
        operands = operands[:1]
    elif collective.attributes.get("has_dynamic_root"):
        operands = operands[:-1]
    return operands


def _arrived(collective: Instruction) -> tuple[Shape, ...]:
    opcode, shape = collective.opcode, collective.shape
    if opcode is SEND:
        return ()
    if opcode is RECV:
        return tuple(shape.elements[:1])
    # A start holds (operands, result, ...), except that of a reduction, which is its result.
    if opcode.phase is Phase.START and not opcode.callee_attributes and len(shape.elements) > 1:
        shape = shape.elements[1]
    return tuple(shape.elements) if shape.is_tuple else (shape,)


def _sources(collective: Instruction, *ends: Instruction | None) -> tuple[SourceLine, ...]:
    """Its own lines or, where a pass made it with none, those of its wrappers."""
    site = first_site(collective.parent)
    fusion = site if site is not None and site.opcode.flow is Flow.FUSION else None
    candidates = filter(None, (collective, *ends, fusion))
    return next(filter(None, map(sources_of, candidates)), ())
