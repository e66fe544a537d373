"""Says what a buffer interval is in the user's terms: what fills it, from which line, until when.

>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[8] parameter(0)
...   t = f32[8] tanh(x), metadata={op_name="layer/tanh" source_file="f.py" source_line=4}
...   saved = f32[8] copy(t)
...   ROOT d = f32[] dot(t, saved), lhs_contracting_dims={0}, rhs_contracting_dims={0}
... }''')
>>> saved = next(each for each in hloscope.memory(module).buffers if each.name == "saved")
>>> print(saved.label, "from", saved.sources[0], "until", saved.kept_by.name)
copy of tanh from f.py:4 until d

Every search is bounded, so an interval costs its own values and a constant.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import (
    SourceLine,
    cached_sources,
    first_line,
    main_source,
    nearest_first,
    user_line,
)
from hloscope.analysis.stacks import Stack, stack_of, stack_within
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import end_time, start_time
from hloscope.buffers.footprint import Footprint
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.labels import Labels
from hloscope.buffers.trails import Content, Trail, Trails
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Reads
from hloscope.ir.walks import op_name_of, operands_of, sites_calling, users_of

_MOST_OVERWRITTEN = 3
_MOST_SOURCES = 4


class Contents(NamedTuple):
    """What an interval holds.

    `value` is the one that fills it, and `copy_of` what that is a copy of, if anything.
    `is_source_inferred` means that the value has no line, so `sources` has the nearest one.
    `stack` has the calls that lead to the first of them, and on into any library.
    """

    value: Value
    label: str
    scope: str
    sources: tuple[SourceLine, ...]
    is_source_inferred: bool
    copy_of: Value | None
    stack: Stack


class Attribution:
    """Answers questions about the intervals of one footprint. Get it from `Analyses.get`."""

    def __init__(self, analyses: Analyses, footprint: Footprint) -> None:
        self.ranges = footprint.ranges
        self._trails = Trails(footprint.ranges)
        self._labels = Labels(footprint, self._trails)
        self._sources = cached_sources(analyses)
        self.main_source = cache(main_source)  # Each result of a wide fusion asks about it.

    def contents(self, interval: BufferInterval) -> Contents:
        """Return the value that fills an interval, with a label for it and its source lines."""
        is_parameter = interval.kind == "argument"
        writers = [interval.values[0]] if is_parameter else self._trails.writers(interval)
        value = writers[0]
        trail = self._trails.of(value)
        scope, label = self._labels.scope_and_label(value, interval.kind)
        makers = list(_makers(self._trails_of(interval, writers)))
        inside = self._sources(value.instruction)
        is_placed = makers or inside or is_parameter
        near = [] if is_placed else self._nearest_with_line(trail.instructions)
        makers += near
        lines = dict.fromkeys([*filter(None, map(user_line, makers)), *inside])
        source = self.main_source(makers[0] if makers else value.instruction)
        caller = self._trails.context_of(trail.origin.instruction)
        return Contents(
            value=value,
            label=label,
            scope=scope,
            sources=tuple(lines)[:_MOST_SOURCES],
            is_source_inferred=bool(near),
            copy_of=trail.origin if trail.content is Content.COPIED else None,
            stack=() if is_parameter else stack_within(caller.stack, stack_of(source)),
        )

    def line_of(self, instruction: Instruction) -> SourceLine | None:
        """Return an instruction's own line in the user's code, or else its most relevant one."""
        return user_line(instruction) or first_line(self._sources(instruction))

    def line_near(self, instruction: Instruction) -> SourceLine | None:
        """Return the line of an instruction, or if the compiler made it up, the nearest line."""
        line = self.line_of(instruction)
        return line or next(map(user_line, self._nearest_with_line([instruction])), None)

    def line_of_result(self, instruction: Instruction) -> SourceLine | None:
        """Return the line that computed a step's data, which for a fusion may not be its own."""
        trails = map(self._trails.of, self.ranges.dataflow.values_at(instruction))
        return self.line_near(next(_makers(trails), instruction))

    def temporary_at(self, output: BufferInterval, time: int) -> Value | None:
        """Return the temporary that is reusing an output's allocation at a step, if any."""
        ranges = self.ranges
        live = [v for v in output.reused_by if start_time(ranges, v) <= time <= end_time(ranges, v)]
        return max(live, key=lambda value: start_time(ranges, value), default=None)

    def last_use_time(self, temporary: BufferInterval) -> int:
        """Return the step that keeps a temporary live.

        That is its last reader, or the loop, call or branch to whose end it is carried.
        """
        ranges, value = self.ranges, temporary.values[-1]
        # An interval that is overwritten in place ends one step before its last reader.
        time = min(max(temporary.end, end_time(ranges, value)), temporary.end + 1)
        time = min(time, len(ranges.sequence) - 1)
        if ranges.sequence[time].opcode.reads is Reads.ALL:
            return time
        times = [ranges.time_of(use.instruction) or 0 for use in value.uses]
        return max((each for each in times if temporary.start <= each <= time), default=time)

    def last_op_name(self, temporary: BufferInterval) -> str:
        """Return the op name of the step at `last_use_time`."""
        return op_name_of(self.ranges.sequence[self.last_use_time(temporary)])

    def _trails_of(self, interval: BufferInterval, writers: list[Value]) -> list[Trail]:
        """Return the trails of an interval's writers, and then of what it overwrote."""
        trails = [self._trails.of(value) for value in writers]
        earlier = interval.overwritten
        while earlier is not None and len(trails) < len(writers) + _MOST_OVERWRITTEN:
            trails.append(self._trails.of(self._trails.writers(earlier)[0]))
            earlier = earlier.overwritten
        return trails

    def _nearest_with_line(self, trail: list[Instruction]) -> list[Instruction]:
        """Return the one with a line that is nearest among operands, users or callers, if any.

        Operands come first, since a buffer is known by where its data comes from.
        """
        unfused = [each for each in trail if self.ranges.time_of(each) is not None] or trail
        nearby = chain(
            nearest_first(trail[-1], operands_of),
            nearest_first(unfused[-1], operands_of),
            nearest_first(unfused[0], users_of),
            nearest_first(unfused[0], lambda each: sites_calling(each.parent)),
        )
        return list(islice(filter(user_line, nearby), 1))


def _makers(trails: Iterable[Trail]) -> Iterator[Instruction]:
    """Yield what has a line of the user's on each trail, from where its data was computed."""
    for trail in trails:
        yield from filter(user_line, reversed(trail.instructions))
