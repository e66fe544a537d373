"""How far the peak would fall if some arrays were smaller, shorter-lived or gone.

>>> from hloscope.buffers.footprint import footprint
>>> from hloscope.buffers.what_if import WhatIf
>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[] parameter(0)
...   large = f32[100] broadcast(x), dimensions={}
...   first = f32[] dot(large, large), lhs_contracting_dims={0}, rhs_contracting_dims={0}
...   smaller = f32[80] broadcast(first), dimensions={}
...   ROOT y = f32[] dot(smaller, smaller), lhs_contracting_dims={0}, rhs_contracting_dims={0}
... }''')
>>> what_if = WhatIf(footprint(hloscope.Analyses(module)))
>>> large = max(what_if.temporaries, key=lambda each: each.size)
>>> large.size, what_if.fall({large: []})
(400, 80)

Without `%large`, the peak moves to `%smaller`. The schedule is taken to stay as it is, and a
temporary that lies in an idle output stays there for as long as that has room. One question
costs a pass over the steps, and nothing if the change does not touch the peak.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate, chain
from operator import add
from typing import NamedTuple, TypeAlias

from hloscope.analysis.position import Position
from hloscope.buffers.footprint import Footprint
from hloscope.buffers.intervals import BufferInterval, merge_colocated, value_interval


class Stretch(NamedTuple):
    """`size` bytes that are in use from `start` to `end`, both included."""

    size: int
    start: int
    end: int


Change: TypeAlias = Mapping[BufferInterval, list[Stretch]]
"""For each interval that a change to the program affects, what takes its place."""


def resized(interval: BufferInterval, size: int) -> list[Stretch]:
    """Return what takes the place of an interval if only its size changes."""
    return [Stretch(size, interval.start, interval.end)]


class WhatIf:
    """The arrays in a device's main memory during one run, to try changes on.

    `arrays` has them all. Among the `temporaries` are those that lie in an idle output, which
    a footprint does not count.
    """

    def __init__(self, found: Footprint) -> None:
        self.ranges = found.ranges
        self.usage = found.device
        lasting = [each for each in self.usage.intervals if each.kind != "temporary"]
        self._temporaries_in = {
            output: merge_colocated(
                self.ranges, [value_interval(self.ranges, v) for v in output.reused_by]
            )
            for output in lasting
            if output.reused_by
        }
        self._in_outputs = dict.fromkeys(chain.from_iterable(self._temporaries_in.values()))
        own = (each for each in self.usage.intervals if each.kind == "temporary")
        self.temporaries = [*own, *self._in_outputs]
        self.arrays = lasting + self.temporaries

    def holding(self, position: Position) -> list[BufferInterval]:
        """Return the intervals of the values at a position. It has none outside main memory."""
        values = self.ranges.dataflow.values_at(*position)
        return list(dict.fromkeys(filter(None, (self._by_value.get(each.id) for each in values))))

    def is_at_peak(self, interval: BufferInterval) -> bool:
        """Whether an interval is a part of the peak."""
        is_live = interval.start <= self.usage.peak_time <= interval.end
        return is_live and interval not in self._in_outputs

    def fall(self, change: Change, added: Iterable[Stretch] = ()) -> int:
        """Return by how many bytes a change lowers the peak, which is 0 if it does not."""
        if not any(map(self.is_at_peak, change)):
            return 0
        before = self.usage.bytes_by_time
        steps = [0] * (len(before) + 2)  # A stretch may lie just past the last step.
        for size, start, end in chain(added, self._differences(change)):
            steps[start] += size
            steps[end + 1] -= size
        return max(self.usage.peak_bytes - max(map(add, before, accumulate(steps))), 0)

    def _differences(self, change: Change) -> Iterable[Stretch]:
        """Yield the bytes that come into use, and with a negative size those that go."""
        for interval, stretches in change.items():
            if interval not in self._in_outputs:
                yield from resized(interval, -interval.size)
                yield from stretches
            room = max((each.size for each in stretches), default=0)
            for temporary in self._temporaries_in.get(interval, ()):
                needs = change.get(temporary, resized(temporary, temporary.size))
                yield from (each for each in needs if each.size > room)

    @cached_property
    def _by_value(self) -> dict[int, BufferInterval]:
        return {value.id: interval for interval in self.arrays for value in interval.values}
