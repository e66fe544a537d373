"""The memory report: the peak of a footprint, the buffers that are live then, and their sums.

Only the buffers that are live at the peak are attributed, unless `lifetimes` asks for all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from hloscope.analysis.cache import Analyses
from hloscope.analysis.stacks import Stack
from hloscope.analysis.target import target_of
from hloscope.buffers.attribution import Attribution
from hloscope.buffers.footprint import Evidence, Footprint, MemoryUsage, footprint
from hloscope.buffers.intervals import BufferInterval
from hloscope.collector import collector_paused
from hloscope.formats.loading import load
from hloscope.formats.ownership import Packages
from hloscope.reports.common.device import cached_device
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.surroundings import with_surroundings
from hloscope.reports.donation import lost_donation_bytes
from hloscope.reports.memory.from_error import ErrorReport, module_or_error
from hloscope.reports.memory.groups import BufferGroups
from hloscope.reports.memory.model import (
    LifetimesReport,
    MemoryBuffer,
    MemoryReport,
    Peak,
    SpacePeak,
    SpaceUsage,
    is_notable,
)
from hloscope.reports.memory.notes import notes
from hloscope.reports.memory.padding import heavy_padding
from hloscope.reports.memory.records import describe_interval, describe_step
from hloscope.reports.memory.rematerialization import rematerialized
from hloscope.reports.memory.savings import savings
from hloscope.reports.memory.scoped import kernels_in_doubt, scoped_vmem, stops_before_codegen

_TIMELINE_PARTS = 200
_KINDS = {
    "arguments": "argument",
    "outputs": "output",
    "constants": "constant",
    "temporaries": "temporary",
}

_BASIS: dict[Evidence, str] = {
    "proto": "exact: XLA's buffer assignment and heap trace",
    "text": "exact: XLA's buffer assignment and live ranges, from the dump's text files",
    "assignment": "close: XLA's buffer assignment, with live ranges worked out from the schedule",
    "schedule": "estimate: the module's schedule, and XLA's rules for sharing memory",
    "unscheduled": "rough: a schedule of our own, before any fusion or copies still to come",
}


def memory(
    source: object,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
    estimate: bool = False,
    own: Packages = (),
) -> MemoryReport:
    """Report the peak device memory of a module, the buffers that make it up, and what to change.

    It uses XLA's buffer assignment where the source has one, unless `estimate` is
    set, and otherwise models it; `evidence` says which. The module is not changed.
    The source may also be an out-of-memory error, or a log that has one.
    `own` names installed packages that count as the user's code.
    """
    if not isinstance(source, Analyses):
        read = partial(load, source, module=module, stage=stage, own=own)
        source = module_or_error(read, estimate=estimate)
        if isinstance(source, ErrorReport):
            return source
        module, stage, own = None, None, ()
    analyses = analyses_of(source, module, stage, own)
    with collector_paused():
        return analyses.get(_with_savings, footprint(analyses, estimate=estimate))


def holders(analyses: Analyses, *, estimate: bool = False) -> MemoryReport:
    """Return the report of `memory`, without the work of predicting its `savings`."""
    with collector_paused():
        return analyses.get(_report, footprint(analyses, estimate=estimate))


def peak(analyses: Analyses, *, estimate: bool = False) -> Peak:
    """Return the `peak_bytes` of `memory`, without the work of saying what holds them."""
    found = footprint(analyses, estimate=estimate)
    others = [
        SpacePeak(space.number, space.label, usage.peak_bytes)
        for space, usage in found.others.items()
        if is_notable(space.is_host, usage.peak_bytes)
    ]
    return Peak(
        peak_bytes=found.device.peak_bytes,
        exact=found.is_exact,
        evidence=found.evidence,
        memory_name=target_of(analyses).memory_space(0).label,
        other_spaces=tuple(others),
        omissions=tuple(found.omissions),
        capacity_bytes=cached_device(analyses).capacity_bytes,
    )


def lifetimes(
    source: object,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
    estimate: bool = False,
    own: Packages = (),
) -> LifetimesReport:
    """List every buffer of a run with its times, for asking what is alive at any step.

    The options are those of `memory`.
    """
    return lifetimes_with_stacks(analyses_of(source, module, stage, own), estimate=estimate)[0]


def lifetimes_with_stacks(
    analyses: Analyses, *, estimate: bool = False
) -> tuple[LifetimesReport, list[Stack]]:
    """Return what `lifetimes` does, and the stack of each of its buffers."""
    with collector_paused():
        found = footprint(analyses, estimate=estimate)
        attribution = analyses.get(Attribution, found)
        described = _described(attribution, found.intervals)
        report = LifetimesReport(
            report=analyses.get(_with_savings, found),
            schedule=tuple(instruction.name for instruction in found.ranges.sequence),
            device_bytes=tuple(found.device.bytes_by_time),
            buffers=tuple(buffer for buffer, _ in described),
        )
        return marked(report, analyses.module), [stack for _, stack in described]


def _basis(analyses: Analyses, evidence: Evidence) -> str:
    if analyses.module.is_partial:
        return "partial: only the instructions that the text has, and stand-ins for their inputs"
    if evidence == "unscheduled" and target_of(analyses).has_given_schedule:
        return "rough: the module's schedule, before any fusion or copies still to come"
    return _BASIS[evidence]


def _with_savings(analyses: Analyses, found: Footprint) -> MemoryReport:
    in_vain, missed = (0, 0) if analyses.module.is_partial else lost_donation_bytes(analyses)
    report = replace(
        analyses.get(_report, found),
        savings=savings(analyses, found),
        unusable_donation_bytes=in_vain,
        missed_donation_bytes=missed,
    )
    doubt = kernels_in_doubt(report) if stops_before_codegen(analyses.module) else ""
    return with_surroundings(report, analyses.module, doubt=doubt)


def _report(analyses: Analyses, found: Footprint) -> MemoryReport:
    attribution = analyses.get(Attribution, found)
    live = _live_at_peak(found.device, attribution)
    buffers, groups = tuple(buffer for buffer, _ in live), BufferGroups(live)
    others = {space: _live_at_peak(usage, attribution) for space, usage in found.others.items()}
    host_buffers = tuple(b for space, held in others.items() if space.is_host for b, _ in held)
    on_chip = tuple(b for space, held in others.items() if not space.is_host for b, _ in held)
    other_intervals = [each for usage in found.others.values() for each in usage.intervals]
    target, device = target_of(analyses), cached_device(analyses)
    has_kernels = target.platform == "tpu" and found.evidence != "unscheduled"
    scoped = scoped_vmem(attribution) if has_kernels else ()
    report = MemoryReport(
        module=analyses.module.name,
        peak_bytes=found.device.peak_bytes,
        exact=found.is_exact,
        evidence=found.evidence,
        basis=_basis(analyses, found.evidence),
        peak_at=describe_step(attribution, found.device.peak_time),
        steps=len(found.ranges.sequence),
        allocated_bytes=found.allocated_bytes,
        host_peak_bytes=sum(buffer.bytes for buffer in host_buffers),
        spaces=_spaces(found, buffers + host_buffers + on_chip),
        buffers=buffers,
        host_buffers=host_buffers,
        by_source=groups.by_source,
        by_scope=groups.by_scope,
        padding=heavy_padding(found.device.intervals, attribution)
        + heavy_padding(other_intervals, attribution),
        timeline=_timeline(found.device.bytes_by_time),
        notes=tuple(notes(found, target, scoped)),
        platform=target.platform,
        capacity_bytes=device.capacity_bytes,
        device=device.name,
        may_be_low=bool(found.omissions),
        on_chip_buffers=on_chip,
        rematerialized=rematerialized(attribution),
        scoped_vmem=scoped,
        by_function=groups.by_function,
        by_stack=groups.by_stack,
    )
    return marked(report, analyses.module)


def _live_at_peak(usage: MemoryUsage, attribution: Attribution) -> list[tuple[MemoryBuffer, Stack]]:
    return _described(attribution, usage.live_at(usage.peak_time), usage.peak_time)


def _described(
    attribution: Attribution, intervals: Iterable[BufferInterval], time: int | None = None
) -> list[tuple[MemoryBuffer, Stack]]:
    """Return the record and the stack of each interval, largest first."""
    described = (describe_interval(attribution, interval, time) for interval in intervals)
    return sorted(described, key=lambda each: (-each[0].bytes, each[0].start, each[0].name))


def _spaces(found: Footprint, buffers: tuple[MemoryBuffer, ...]) -> tuple[SpaceUsage, ...]:
    """Add the buffers up by kind, for each memory space that is used at any time."""
    sums: Counter[tuple[int, str]] = Counter()
    for buffer in buffers:
        sums[buffer.memory_space, buffer.kind] += buffer.bytes
    spaces: list[SpaceUsage] = []
    for space in found.memory_spaces:
        parts = {field: sums[space.number, kind] for field, kind in _KINDS.items()}
        total = sum(parts.values())
        spaces.append(
            SpaceUsage(
                space.number, space.is_host, total, **parts, name=space.label, is_main=space.is_main
            )
        )
    return tuple(spaces)


def _timeline(totals: list[int]) -> tuple[int, ...]:
    """Cut the schedule into equal parts, and return the highest total of each."""
    parts = min(len(totals), _TIMELINE_PARTS)
    edges = [len(totals) * part // parts for part in range(parts + 1)]
    return tuple(max(totals[edges[part] : edges[part + 1]]) for part in range(parts))
