"""`BufferInterval`: a number of bytes that are in use for one stretch of the schedule.

XLA's own buffer assignment and our model of it both come down to a list of these, so
everything that measures or explains memory is written once for the two.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, Literal, TypeAlias, final

from hloscope.analysis.values.aliasing import Buffer
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.flattened_schedule import NO_TIME
from hloscope.analysis.values.live_ranges import LiveRanges, end_time, start_time
from hloscope.ir.shape import Shape, dense_bytes, stored_bytes

AllocationKind: TypeAlias = Literal["argument", "output", "constant", "temporary"]
"""What memory is allocated for. All but temporaries are allocated for the whole run."""


@final
class BufferInterval:
    """`size` bytes of one memory space, in use from `start` to `end`, both included.

    `values` lie in that memory one after another. `overwritten` is the interval whose
    memory this one took over in place, if any. For an output, `reused_by` has the values
    of the temporaries that are assigned to its allocation while it is unused.
    """

    def __init__(
        self,
        kind: AllocationKind,
        size: int,
        memory_space: int,
        start: int,
        end: int,
        values: list[Value],
    ) -> None:
        self.kind: Final = kind
        self.size = size
        self.memory_space: Final = memory_space
        self.start: Final = start
        self.end = end
        self.values: Final = values
        self.overwritten: BufferInterval | None = None
        self.reused_by: Final[list[Value]] = []


def buffer_bytes(shape: Shape) -> int:
    """Return the bytes that a backend allocates for one node of a shape, with tile padding.

    A tuple is a table of pointers, and a dynamic array also stores its actual sizes.
    """
    if shape.is_tuple:
        return dense_bytes(shape)
    return stored_bytes(shape) if True in shape.dynamic else shape.bytes


def value_interval(ranges: LiveRanges, value: Value) -> BufferInterval:
    """Return the interval of one temporary value, which must have a live range."""
    end = min(end_time(ranges, value), len(ranges._sequence) - 1)
    size, space = buffer_bytes(value.shape), value.shape.memory_space
    return BufferInterval("temporary", size, space, start_time(ranges, value), end, [value])


def scheduled_buffers(ranges: LiveRanges) -> list[Buffer]:
    """Return the buffers that need memory: those outside fusions, reducers and dead callees."""
    buffer_of = ranges.aliasing._buffer_of
    numbers = {
        buffer_of[value].id for value, start in enumerate(ranges._starts) if start != NO_TIME
    }
    return [ranges.aliasing._buffers[number] for number in sorted(numbers)]


def merge_colocated(ranges: LiveRanges, colocated: list[BufferInterval]) -> list[BufferInterval]:
    """Turn intervals of one value each, all at one address, into intervals that never overlap.

    Values of one buffer that follow each other without a gap become one interval. Any other
    value takes the memory over at the step where it starts. The intervals are edited in place.
    """
    if len(colocated) < 2:
        return colocated
    buffer_of = ranges.aliasing._buffer_of
    merged: list[BufferInterval] = []
    for later in sorted(colocated, key=_bounds):
        value = later.values[0]
        if merged:
            earlier = merged[-1]
            last_value = earlier.values[-1]
            if earlier.end >= later.start and buffer_of[last_value.id] is buffer_of[value.id]:
                earlier.values.append(value)
                earlier.size = max(earlier.size, later.size)
                earlier.end = max(earlier.end, later.end)
                continue
            if end_time(ranges, last_value) == later.start:
                later.overwritten = earlier
            later.end = max(later.end, earlier.end)
            earlier.end = min(earlier.end, later.start - 1)
            if earlier.end < earlier.start:
                merged.pop()
        merged.append(later)
    return merged


def _bounds(interval: BufferInterval) -> tuple[int, int]:
    return interval.start, interval.end


def total_size(intervals: Iterable[BufferInterval]) -> int:
    """Return the bytes of some intervals together."""
    return sum(each.size for each in intervals)


def bytes_over_time(intervals: list[BufferInterval], steps: int) -> list[int]:
    """Return the bytes that the intervals take at each step. Linear in intervals and steps."""
    totals = [0] * (steps + 1)
    for interval in intervals:
        totals[interval.start] += interval.size
        totals[interval.end + 1] -= interval.size
    totals.pop()
    for time in range(1, steps):
        totals[time] += totals[time - 1]
    return totals
