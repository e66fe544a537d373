"""`BufferInterval`: memory that is held for one stretch of the schedule, and sums over intervals.

XLA's own assignment and our model of it both come down to a list of these.
"""

from __future__ import annotations

from typing import Final, Literal, TypeAlias, final

from hloscope.analysis.values.dataflow import Value
from hloscope.buffers.heap import dense_bytes
from hloscope.ir.shape import Shape

AllocationKind: TypeAlias = Literal["argument", "output", "constant", "temporary"]

_DYNAMIC_SIZE_BYTES: Final = 4


@final
class BufferInterval:
    """`size` bytes, held from `start` to `end` inclusive, by `values` one after another.

    `previous` is the interval that this one was written over, in place. `guests` are
    the values of temporaries that borrow an output's memory while it is idle.
    """

    def __init__(
        self, kind: AllocationKind, size: int, space: int, start: int, end: int, values: list[Value]
    ) -> None:
        self.kind: Final = kind
        self.size = size
        self.space: Final = space
        self.start: Final = start
        self.end = end
        self.values: Final = values
        self.previous: BufferInterval | None = None
        self.guests: Final[list[Value]] = []


def buffer_bytes(shape: Shape) -> int:
    """What a backend allocates for one node of a shape.

    A tuple is a table of pointers, and a dynamic array carries its actual sizes.
    """
    if shape.is_tuple:
        return dense_bytes(shape)
    if True in shape.dynamic:
        return shape.bytes + _DYNAMIC_SIZE_BYTES * len(shape.dimensions)
    return shape.bytes


def bytes_over_time(intervals: list[BufferInterval], steps: int) -> list[int]:
    """The bytes that the intervals hold at each step. Linear in intervals and steps."""
    totals = [0] * (steps + 1)
    for interval in intervals:
        totals[interval.start] += interval.size
        totals[interval.end + 1] -= interval.size
    totals.pop()
    for time in range(1, steps):
        totals[time] += totals[time - 1]
    return totals
