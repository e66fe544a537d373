"""Describes an interval in the user's terms: what fills it, from which line, and until when.

Every search is bounded, so an interval costs its own values and a constant.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from operator import attrgetter

from hloscope import frameworks
from hloscope.analysis.arguments import is_argument, is_captured, python_name
from hloscope.analysis.position import position_text
from hloscope.analysis.scratch import looks_like_scratch
from hloscope.analysis.sources import SourceLine, sources_of, user_line
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges, end_time, start_time
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.trails import Content, Trails
from hloscope.ir import opcodes
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Reads
from hloscope.ir.walks import users_of
from hloscope.reports.memory.model import CAPTURED, MemoryBuffer, Step

_MOST_NEIGHBOURS = 48
_MOST_OVERWRITTEN = 3
_MOST_SOURCES = 4

_operands = attrgetter("_operands")  # unlike the public snapshot, it copies nothing


class Attribution:
    """Describes the intervals of one scheduled module."""

    def __init__(self, ranges: LiveRanges) -> None:
        self._ranges = ranges
        self._trails = Trails(ranges)
        self._sources = cache(sources_of)

    def step(self, time: int) -> Step:
        """The instruction that runs at `time`."""
        instruction = self._ranges.sequence[time]
        sources = tuple(_user_lines([instruction])) or self._sources(instruction)[:1]
        is_backward = frameworks.is_backward(instruction.metadata.op_name)
        return Step(instruction.name, instruction.opcode.name, time, sources, is_backward)

    def describe(self, interval: BufferInterval, time: int | None = None) -> MemoryBuffer:
        """The interval as reports show it, with the guest that it has at `time`."""
        is_given = interval.kind == "argument"
        writers = [interval.values[0]] if is_given else self._trails.writers(interval)
        value = writers[0]
        trail = self._trails.of(value)
        is_copy = trail.content is Content.COPIED
        scope, label = _scope_and_label(trail.instructions)
        if is_given or (is_copy and is_argument(trail.origin)):
            argument = trail.origin.defining_position
            label = python_name(argument) or _name(trail.origin)
            label = CAPTURED if is_captured(argument) else label
        elif value.shape.is_tuple:
            label = "table of pointers"
        elif (
            interval.kind == "temporary"
            and looks_like_scratch(value.defining_position)
            and not value.uses
        ):
            label = f"scratch space of {label}"
        label += " (backward)" if frameworks.is_backward(scope) else ""
        lines = self._lines(interval, writers)
        inferred = () if lines or is_given else self._nearby_line(trail.instructions)
        return MemoryBuffer(
            name=_name(value),
            shape=str(value.shape),
            bytes=interval.size,
            sources=lines or inferred,
            kind=interval.kind,
            label=f"copy of {label}" if is_copy else label,
            scope=scope,
            memory_space=interval.space,
            start=interval.start,
            end=interval.end,
            kept_by=self._keeper(interval) if interval.kind == "temporary" else None,
            copy_of=_name(trail.origin) if is_copy else None,
            is_donated=is_given and any(each.live_out for each in interval.values),
            is_source_inferred=bool(inferred),
            guest=self._guest(interval, time) if time is not None else None,
        )

    def _guest(self, interval: BufferInterval, time: int) -> str | None:
        ranges = self._ranges
        present = [
            v for v in interval.guests if start_time(ranges, v) <= time <= end_time(ranges, v)
        ]
        return _name(max(present, key=lambda v: start_time(ranges, v))) if present else None

    def _keeper(self, interval: BufferInterval) -> Step:
        """The last reader; or the loop, call or branch to whose end the interval is carried."""
        sequence = self._ranges.sequence
        # A interval that is overwritten in place ends one step before its last reader.
        time = min(max(interval.end, end_time(self._ranges, interval.values[-1])), interval.end + 1)
        time = min(time, len(sequence) - 1)
        if sequence[time].opcode.reads is not Reads.ALL:
            readers = [use.instruction for use in interval.values[-1].uses]
            times = [self._ranges.time_of(reader) or 0 for reader in readers]
            time = max((each for each in times if interval.start <= each <= time), default=time)
        return self.step(time)

    def _lines(self, interval: BufferInterval, writers: list[Value]) -> tuple[SourceLine, ...]:
        """Where the data was computed, where it was moved, and what it overwrote in place."""
        trails = [self._trails.of(value) for value in writers]
        earlier = interval.previous
        while earlier is not None and len(trails) < len(writers) + _MOST_OVERWRITTEN:
            trails.append(self._trails.of(self._trails.writers(earlier)[0]))
            earlier = earlier.previous
        lines = [line for trail in trails for line in _user_lines(reversed(trail.instructions))]
        inside = self._sources(writers[0].instruction)
        return tuple(dict.fromkeys([*lines, *inside]))[:_MOST_SOURCES]

    def _nearby_line(self, trail: list[Instruction]) -> tuple[SourceLine, ...]:
        """For what the compiler made up: the nearest line among its inputs, users or callers."""
        outer = [each for each in trail if self._ranges.time_of(each) is not None] or trail
        nearby = chain(
            _around(trail[-1], _operands),
            _around(outer[-1], _operands),
            _around(outer[0], users_of),
            _around(outer[0], lambda each: each.parent._caller_sites),
        )
        return tuple(islice(_user_lines(nearby), 1))


def _name(value: Value) -> str:
    return position_text(value.defining_position)


def _user_lines(instructions: Iterable[Instruction]) -> Iterator[SourceLine]:
    return filter(None, map(user_line, instructions))


def _around(
    start: Instruction, neighbours: Callable[[Instruction], Iterable[Instruction]]
) -> Iterator[Instruction]:
    """The nearest instructions in one direction, breadth first."""
    seen = {start}
    pending = deque([start])
    while pending:
        instruction = pending.popleft()
        yield instruction
        for neighbour in islice(neighbours(instruction), _MOST_NEIGHBOURS - len(seen)):
            if neighbour not in seen:
                seen.add(neighbour)
                pending.append(neighbour)


def _scope_and_label(trail: list[Instruction]) -> tuple[str, str]:
    """The op name of the earliest instruction that has one, split at its last slash."""
    for instruction in reversed(trail):
        op_name = instruction.metadata.op_name
        if op_name and instruction.opcode is not opcodes.PARAMETER:
            return frameworks.scope_and_operation(op_name)
    return "", trail[-1].opcode.name
