"""Finds which of many allocations are in use during a stretch of time.

>>> from hloscope.buffers.occupancy import Occupancy
>>> occupancy = Occupancy(steps=10, allocations=2)
>>> occupancy.occupy(0b01, 0, 4)
>>> occupancy.occupy(0b10, 3, 8)
>>> bin(occupancy.overlapping(2, 5)), bin(occupancy.overlapping(4, 6))
('0b11', '0b10')

XLA's `BufferAssigner` tries every allocation for every buffer. This is a segment tree
over time whose nodes are bit sets of allocations, so one question about all of them
takes a logarithmic number of bit-set operations.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

# Time is tracked more coarsely if the tree's leaves would otherwise need more bits than this.
_MOST_BITS: Final = 1 << 28


@final
class Occupancy:
    """The times at which each allocation is in use. One bit stands for each allocation.

    Two ranges do not overlap if one ends at the step where the other starts.
    """

    def __init__(self, steps: int, allocations: int) -> None:
        # Point 2t is step t, and 2t + 1 lies between it and the next.
        shift = (2 * steps * allocations // _MOST_BITS).bit_length()
        self._shift: Final[i64] = shift
        self._leaves: Final[i64] = 1 << (2 * steps >> shift).bit_length()
        self._throughout: Final = [0] * (2 * self._leaves)
        self._starting: Final = [0] * (2 * self._leaves)

    def occupy(self, bit: int, start: i64, end: i64) -> None:
        """Record that the allocation with this bit is in use from `start` to `end`."""
        first = ((2 * start) >> self._shift) + 1 + self._leaves
        stop = ((2 * end) >> self._shift) + self._leaves
        if first >= stop:
            return
        node = first
        while node:
            self._starting[node] |= bit
            node >>= 1
        while first < stop:
            if first & 1:
                self._throughout[first] |= bit
                first += 1
            if stop & 1:
                stop -= 1
                self._throughout[stop] |= bit
            first >>= 1
            stop >>= 1

    def overlapping(self, start: i64, end: i64) -> int:
        """Return the bits of the allocations that are certainly in use between two steps.

        A short use may be missed, so the caller must check an allocation before choosing it.
        """
        first = ((2 * start) >> self._shift) + self._leaves
        stop = ((2 * end) >> self._shift) + 1 + self._leaves
        # A range that overlaps this one either covers its start, or starts inside it.
        found = 0
        node = first
        while node:
            found |= self._throughout[node]
            node >>= 1
        while first < stop:
            if first & 1:
                found |= self._starting[first]
                first += 1
            if stop & 1:
                stop -= 1
                found |= self._starting[stop]
            first >>= 1
            stop >>= 1
        return found
