"""The memory report: the peak of a footprint, what is alive then, and sums of that.

Only the intervals alive at the peak are attributed, unless `lifetimes` asks for all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from hloscope.analysis.cache import Analyses
from hloscope.buffers.footprint import Evidence, Footprint, footprint
from hloscope.buffers.intervals import BufferInterval, bytes_over_time
from hloscope.collector import collector_paused
from hloscope.frameworks import tree_name
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, Flow
from hloscope.ir.shape import HOST_MEMORY_SPACE
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory.attribution import Attribution
from hloscope.reports.memory.model import (
    CAPTURED,
    Group,
    LifetimesReport,
    MemoryBuffer,
    MemoryReport,
    Peak,
    SpaceUsage,
)
from hloscope.reports.memory.padding import heavy_padding
from hloscope.wording import listing

_TIMELINE_PARTS = 200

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
) -> MemoryReport:
    """The peak device memory of a module, and the buffers that make it up.

    It uses XLA's buffer assignment where the source has one, unless `estimate` is
    set, and otherwise models it; `evidence` says which. The module is not changed.
    """
    analyses = analyses_of(source, module, stage)
    with collector_paused():
        found = footprint(analyses, estimate=estimate)
        return _report(found, Attribution(found.ranges))


def peak(analyses: Analyses, *, estimate: bool = False) -> Peak:
    """The `peak_bytes` of `memory`, without the work of saying what holds them."""
    with collector_paused():
        found = footprint(analyses, estimate=estimate)
        totals = bytes_over_time(_on_device(found.intervals), len(found.ranges.sequence))
    return Peak(max(totals), found.is_exact, found.evidence)


def lifetimes(
    source: object,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
    estimate: bool = False,
) -> LifetimesReport:
    """Every buffer of a run with its times, for asking what is alive at any step."""
    analyses = analyses_of(source, module, stage)
    with collector_paused():
        found = footprint(analyses, estimate=estimate)
        attribution = Attribution(found.ranges)
        sequence = found.ranges.sequence
        return LifetimesReport(
            report=_report(found, attribution),
            schedule=tuple(instruction.name for instruction in sequence),
            device_bytes=tuple(bytes_over_time(_on_device(found.intervals), len(sequence))),
            buffers=_largest_first(attribution.describe(interval) for interval in found.intervals),
        )


def _report(found: Footprint, attribution: Attribution) -> MemoryReport:
    sequence = found.ranges.sequence
    steps = len(sequence)
    device = _on_device(found.intervals)
    host = [interval for interval in found.intervals if interval.space == HOST_MEMORY_SPACE]
    totals = bytes_over_time(device, steps)
    time = _peak_time(totals, sequence)
    buffers = _alive(device, time, attribution)
    host_buffers = _alive(host, _peak_time(bytes_over_time(host, steps), sequence), attribution)
    return MemoryReport(
        module=found.ranges.module.name,
        peak_bytes=totals[time],
        exact=found.is_exact,
        evidence=found.evidence,
        basis=_BASIS[found.evidence],
        peak_at=attribution.step(time),
        steps=steps,
        allocated_bytes=found.allocated_bytes,
        host_peak_bytes=sum(buffer.bytes for buffer in host_buffers),
        spaces=_spaces({interval.space for interval in found.intervals}, buffers + host_buffers),
        buffers=buffers,
        host_buffers=host_buffers,
        by_source=_groups(buffers, source_key),
        by_scope=_groups(buffers, scope_key),
        padding=heavy_padding(found.intervals, attribution),
        timeline=_pooled(totals),
        notes=tuple(_notes(found)),
    )


def _on_device(intervals: list[BufferInterval]) -> list[BufferInterval]:
    return [interval for interval in intervals if interval.space != HOST_MEMORY_SPACE]


def _peak_time(totals: list[int], sequence: tuple[Instruction, ...]) -> int:
    """Of the steps in the first highest stretch, the last that computes something."""
    most = max(totals)
    best = time = totals.index(most)
    while time < len(totals) and totals[time] == most:
        opcode = sequence[time].opcode
        if opcode.flow in (Flow.COMPUTE, Flow.FUSION, Flow.COPY) and opcode is not CONSTANT:
            best = time
        time += 1
    return best


def _alive(
    intervals: list[BufferInterval], time: int, attribution: Attribution
) -> tuple[MemoryBuffer, ...]:
    alive = (interval for interval in intervals if interval.start <= time <= interval.end)
    return _largest_first(attribution.describe(interval, time) for interval in alive)


def _largest_first(buffers: Iterable[MemoryBuffer]) -> tuple[MemoryBuffer, ...]:
    return tuple(sorted(buffers, key=lambda each: (-each.bytes, each.start, each.name)))


def _spaces(numbers: set[int], buffers: tuple[MemoryBuffer, ...]) -> tuple[SpaceUsage, ...]:
    sums: Counter[tuple[int, str]] = Counter()
    for buffer in buffers:
        sums[buffer.memory_space, buffer.kind] += buffer.bytes
    spaces: list[SpaceUsage] = []
    for space in sorted(numbers | {0}):
        parts = [sums[space, kind] for kind in ("argument", "output", "constant", "temporary")]
        spaces.append(SpaceUsage(space, space == HOST_MEMORY_SPACE, sum(parts), *parts))
    return tuple(spaces)


def _groups(
    buffers: tuple[MemoryBuffer, ...], key: Callable[[MemoryBuffer], str]
) -> tuple[Group, ...]:
    by_name = grouped(buffers, key).items()
    groups = (Group(name, sum(b.bytes for b in alike), len(alike)) for name, alike in by_name)
    return tuple(sorted(groups, key=lambda group: -group.bytes))


def source_key(buffer: MemoryBuffer) -> str:
    """The name of the buffer's group in `by_source`."""
    if buffer.kind == "argument":
        return _argument_key(buffer)
    return str(buffer.sources[0]) if buffer.sources else ""


def scope_key(buffer: MemoryBuffer) -> str:
    """The name of the buffer's group in `by_scope`."""
    return _argument_key(buffer) if buffer.kind == "argument" else buffer.scope


def _argument_key(buffer: MemoryBuffer) -> str:
    """The leaves of one pytree go together: `params['w']` is part of `params`."""
    if buffer.label == CAPTURED:
        return "captured arrays"
    return "arguments" if buffer.label == buffer.name else f"argument {tree_name(buffer.label)}"


def _pooled(totals: list[int]) -> tuple[int, ...]:
    parts = min(len(totals), _TIMELINE_PARTS)
    edges = [len(totals) * part // parts for part in range(parts + 1)]
    return tuple(max(totals[edges[part] : edges[part + 1]]) for part in range(parts))


def _notes(found: Footprint) -> Iterable[str]:
    """What the figure leaves out or overstates."""
    module = found.ranges.module
    if found.allocated_bytes is not None:
        return
    unbounded = [
        f"%{instruction.name}"
        for instruction in found.ranges.sequence
        if "?" in instruction.shape.without_layout
    ]
    if unbounded:
        yield f"Not counted, since a dimension has no bound: {listing(unbounded)}."
    if found.evidence == "unscheduled" and module.num_partitions > 1:
        yield (
            f"The module is for {module.num_partitions} devices. If it is not partitioned yet, "
            "these are the sizes of whole arrays, not of one device's shards."
        )
    if any(len(computation._caller_sites) > 1 for computation in found.ranges.spans):
        yield "Some computations have several callers. Their buffers are counted at the first."
