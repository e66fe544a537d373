"""The intervals that XLA's `BufferAssigner` would give a scheduled module, without offsets.

Arguments, constants and outputs are held for the whole run. A temporary borrows an
idle output, or takes over a dying operand, or has memory of its own while it lives.
The tables of temporary tuples are left out, as they are of XLA's peak. The cost is
O(n log n), apart from bit sets as wide as the number of outputs.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from hloscope.analysis.arguments import is_argument
from hloscope.analysis.values.aliasing import Buffer, donations
from hloscope.analysis.values.buffer_sharing import Hint
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.allocation_reuse import park
from hloscope.buffers.heap import reused_operands
from hloscope.buffers.intervals import AllocationKind, BufferInterval, buffer_bytes
from hloscope.ir.opcodes import CONSTANT


def place(ranges: LiveRanges, hint: Hint | None) -> list[BufferInterval]:
    """Every interval of a run. `hint` is the backend's say on which operands can be overwritten."""
    dataflow = ranges.dataflow
    donated = {
        value.id
        for _, argument in donations(ranges.module)
        for value in dataflow.values_at(argument.instruction, argument.index)
    }
    intervals: list[BufferInterval] = []
    writable: list[BufferInterval] = []
    temporaries: list[tuple[Buffer, int]] = []
    for buffer in buffers_that_run(ranges):
        size = max([buffer_bytes(value.shape) for value in buffer.values])
        if not size:
            continue
        is_table = buffer.values[0].shape.is_tuple
        lasting = _lasting_intervals(ranges, buffer, size)
        intervals.extend(lasting)
        if is_table:
            continue
        if not lasting:
            temporaries.append((buffer, size))
        elif lasting[0].kind == "output" or lasting[0].values[0].id in donated:
            writable.append(lasting[0])
    return intervals + _heap_intervals(ranges, hint, park(ranges, hint, writable, temporaries))


def buffers_that_run(ranges: LiveRanges) -> list[Buffer]:
    """The buffers outside fusions, reducers and computations that nothing calls."""
    buffer_of = ranges.aliasing._buffer_of
    numbers = {buffer_of[value].id for value, start in enumerate(ranges._starts) if start >= 0}
    return [ranges.aliasing._buffers[number] for number in sorted(numbers)]


def _lasting_intervals(ranges: LiveRanges, buffer: Buffer, size: int) -> list[BufferInterval]:
    """The intervals of a buffer that is held for the whole run; none for a temporary.

    Until XLA has inserted its copies, a loop can put several arguments in one buffer.
    """
    arguments: list[Value] = []
    others: list[Value] = []
    kind: AllocationKind = "temporary"
    for value in buffer.values:
        (arguments if is_argument(value) else others).append(value)
        if value.live_out:
            kind = "output"
        elif value.instruction._opcode is CONSTANT and kind == "temporary":
            kind = "constant"
    if kind == "temporary" and not arguments:
        return []
    space = buffer.values[0].shape.memory_space
    last = len(ranges.sequence) - 1
    intervals = [
        BufferInterval("argument", size, space, 0, last, [argument]) for argument in arguments
    ]
    if not intervals:
        return [BufferInterval(kind, size, space, 0, last, others)]
    intervals[0].values.extend(others)
    return intervals


def _heap_intervals(
    ranges: LiveRanges, hint: Hint | None, buffers: list[Buffer]
) -> list[BufferInterval]:
    last = len(ranges.sequence) - 1
    homes: dict[int, list[BufferInterval]] = {}  # by value id: the stays at its address
    addresses: list[list[BufferInterval]] = []
    for buffer in buffers:
        stays: list[BufferInterval] = []
        addresses.append(stays)
        for value in buffer.values:
            start = ranges._starts[value.id]
            if start >= 0:
                end = min(ranges._ends[value.id], last)
                shape = value.shape
                size = buffer_bytes(shape)
                stays.append(
                    BufferInterval("temporary", size, shape.memory_space, start, end, [value])
                )
                homes[value.id] = stays
    for result, operand in reused_operands(ranges, lambda value: value.id in homes, hint):
        if result.shape.memory_space == operand.shape.memory_space:
            homes[operand.id].append(homes[result.id].pop())
            homes[result.id] = homes[operand.id]
    return [interval for stays in addresses for interval in join_stays(ranges, stays)]


def join_stays(ranges: LiveRanges, stays: list[BufferInterval]) -> list[BufferInterval]:
    """Turn intervals of one value each, all at one address, into intervals that never overlap.

    Values of one buffer that follow each other without a gap become one interval.
    Any other value takes the memory over at the step where it starts.
    """
    if len(stays) < 2:
        return stays
    buffer_of = ranges.aliasing._buffer_of
    intervals: list[BufferInterval] = []
    for stay in sorted(stays, key=_bounds):
        value = stay.values[0]
        if intervals:
            earlier = intervals[-1]
            holder = earlier.values[-1]
            if earlier.end >= stay.start and buffer_of[holder.id] is buffer_of[value.id]:
                earlier.values.append(value)
                earlier.size = max(earlier.size, stay.size)
                earlier.end = max(earlier.end, stay.end)
                continue
            if ranges._ends[holder.id] == stay.start:
                stay.previous = earlier
            stay.end = max(stay.end, earlier.end)
            earlier.end = min(earlier.end, stay.start - 1)
            if earlier.end < earlier.start:
                intervals.pop()
        intervals.append(stay)
    return intervals


def _bounds(interval: BufferInterval) -> tuple[int, int]:
    return interval.start, interval.end
