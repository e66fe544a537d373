"""The live ranges of the values in one allocation, for asking whether another fits between them.

>>> from hloscope.buffers.assigned_ranges import AssignedRanges
>>> assigned = AssignedRanges()
>>> assigned.add(0, 4, value_id=7)
>>> assigned.add(8, 9, value_id=3)
>>> assigned.touching(4, 6), assigned.touching(5, 6), assigned.touching(3, 6)
([(4, 0, 7)], [], None)

The ranges are sorted, and kept in pages. In a single list, each insertion would move all that
follow, which takes seconds once an allocation holds 100,000 values.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from typing import Final, TypeAlias, final

_HALF_PAGE: Final = 256

AssignedRange: TypeAlias = tuple[int, int, int]
"""The end of a live range, its start, and the id of its value."""


@final
class AssignedRanges:
    """Live ranges that share at most a step with each other, unless they are of one buffer."""

    def __init__(self) -> None:
        self._pages: Final[list[list[AssignedRange]]] = [[]]
        self._dividers: Final[list[AssignedRange]] = []  # the first of each page but the first

    def add(self, start: int, end: int, value_id: int) -> None:
        """Record that a value is live from `start` to `end`."""
        added = (end, start, value_id)
        number = bisect_right(self._dividers, added)
        page = self._pages[number]
        insort(page, added)
        if len(page) > 2 * _HALF_PAGE:
            self._dividers.insert(number, page[_HALF_PAGE])
            self._pages.insert(number + 1, page[_HALF_PAGE:])
            del page[_HALF_PAGE:]

    def touching(self, start: int, end: int) -> list[AssignedRange] | None:
        """Return the ranges that end at `start` or start at `end`, or `None` if any overlaps."""
        found: list[AssignedRange] = []
        earliest = (start, 0, 0)
        for number in range(bisect_left(self._dividers, earliest), len(self._pages)):
            page = self._pages[number]
            for place in range(bisect_left(page, earliest), len(page)):
                other_end, other_start, _ = page[place]
                if other_start > end:
                    return found
                if other_start != end and other_end != start:
                    return None
                found.append(page[place])
        return found
