"""Follows a value's data back through copies, loops and fusions to where it was computed.

XLA knows a buffer by its first value, which is often a copy or an array of zeros, so
this also picks the values that say most about it. A trail has a bounded length.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from hloscope import frameworks
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges, start_time
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir import opcodes
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.shape import Index

_LONGEST_TRAIL = 32
_MOST_WRITERS = 3


class Content(IntEnum):
    """What a value puts in its memory, the most telling first."""

    COMPUTED = 0
    COPIED = 1
    BLANK = 2
    RECEIVED = 3
    """Nothing: it is what a loop or a branch hands on."""


class Trail(NamedTuple):
    """The instructions that a value's data came through, from the last to the first.

    `origin` is the earliest value on the way that is not inside a fusion.
    """

    instructions: list[Instruction]
    content: Content
    origin: Value


class Trails:
    """The trails of one scheduled module, each followed once."""

    def __init__(self, ranges: LiveRanges) -> None:
        self._ranges = ranges
        loops = (each for each in ranges.sequence if each.opcode.flow is Flow.WHILE)
        self._loop_lines = {source[:2] if (source := loop.source) else None for loop in loops}
        self._trails: dict[int, Trail] = {}
        self._written: dict[int, list[Value]] = {}  # by buffer id, in order of time
        self._buffer_writers: dict[int, list[Value]] = {}

    def of(self, value: Value) -> Trail:
        if value.id not in self._trails:
            self._trails[value.id] = self._follow(value)
        return self._trails[value.id]

    def writers(self, interval: BufferInterval) -> list[Value]:
        """The values that say most about an interval: its own, or those of another iteration."""
        own = self._best(interval.values)
        buffer = self._ranges.aliasing.buffer_of(own[0])
        if (
            len(buffer.values) == len(interval.values)
            or self.of(own[0]).content is Content.COMPUTED
        ):
            return own
        if buffer.id not in self._buffer_writers:
            self._buffer_writers[buffer.id] = self._best(buffer.values)
        both = {value.id: value for value in (*own, *self._buffer_writers[buffer.id])}
        return sorted(both.values(), key=lambda value: self.of(value).content)[:_MOST_WRITERS]

    def _best(self, values: Sequence[Value]) -> list[Value]:
        made = [value for value in values if not value.is_phi] or values[:1]
        return sorted(made, key=lambda v: (self.of(v).content, -self._start(v)))[:_MOST_WRITERS]

    def _follow(self, first: Value) -> Trail:
        """Walk back from a value for as long as its data is only moved.

        A cast or reshape is a result in its own right, unless it is on the way into an update.
        """
        instructions: list[Instruction] = []
        fusions: list[Instruction] = []
        origin = value = first
        is_update = has_update = False
        at_cast: tuple[int, Value] | None = None
        for _ in range(_LONGEST_TRAIL):
            value = self._made(value)
            instruction = value.instruction
            instructions.append(instruction)
            origin = origin if fusions else value
            if instruction.opcode is opcodes.DYNAMIC_UPDATE_SLICE:
                has_update = True
                is_update |= origin is first
                if self._is_users_update(instruction):
                    break
            place = _moved_from(instruction, value.index, fusions)
            if place is None and _is_cast(instruction) and (has_update or fusions):
                at_cast = at_cast or (len(instructions), origin)
                place = instruction._operands[0], ()
            behind = self._ranges.dataflow.values_at(*place) if place else ()
            if not behind or (at_cast and not has_update and not fusions):
                break
            value = behind[0]
        if at_cast and not has_update:
            del instructions[at_cast[0] :]
            origin = at_cast[1]
        if first.is_phi:
            content = Content.RECEIVED
        elif not is_update and _is_blank(instructions[-1]):
            content = Content.BLANK
        else:
            content = Content.COMPUTED if is_update or origin is first else Content.COPIED
        return Trail(instructions, content, origin)

    def _is_users_update(self, update: Instruction) -> bool:
        """Whether the user wrote this update. Those that stack a scan's results have its line."""
        source = update.source
        if None in self._loop_lines and frameworks.is_in_loop(update.metadata.op_name):
            return False  # Older versions drop a loop's line, so there is no telling.
        return source is not None and source.is_user and source[:2] not in self._loop_lines

    def _made(self, value: Value) -> Value:
        """For a phi, the last value written into its buffer by the end of its loop or branch."""
        time = self._start(value)
        if not value.is_phi or time < 0:
            return value
        if value.instruction.opcode is opcodes.PARAMETER:
            time = self._ranges.spans[value.instruction.parent][1]
        buffer = self._ranges.aliasing.buffer_of(value)
        if buffer.id not in self._written:
            made = (each for each in buffer.values if not each.is_phi)
            self._written[buffer.id] = sorted(made, key=self._start)
        written = self._written[buffer.id]
        count = bisect_right(written, time, key=self._start)
        return written[count - 1] if count else value

    def _start(self, value: Value) -> int:
        return start_time(self._ranges, value)


def _moved_from(
    instruction: Instruction, index: Index, fusions: list[Instruction]
) -> tuple[Instruction, Index] | None:
    """Where the data at a position came from unchanged. `fusions` are those that we are inside."""
    opcode = instruction.opcode
    if opcode.flow is Flow.FUSION:
        fusions.append(instruction)
        return instruction.called_computations[0].root, index
    if opcode.flow is Flow.PARAMETER and fusions:
        return fusions.pop()._operands[instruction._number], index
    if opcode is opcodes.DYNAMIC_UPDATE_SLICE:
        return instruction._operands[1], ()
    if opcode.flow is Flow.COPY:
        return instruction._operands[0], index
    if opcode is opcodes.COPY_START and index == (0,):
        return instruction._operands[0], ()
    return None


def _is_blank(instruction: Instruction) -> bool:
    """Whether this only reserves memory: a constant, one spread out, or no content at all."""
    if instruction.opcode is opcodes.BROADCAST:
        return instruction._operands[0].shape.element_count == 1
    is_allocation = instruction.opcode is opcodes.CUSTOM_CALL and not instruction._operands
    return is_allocation or instruction.opcode is opcodes.CONSTANT


def _is_cast(instruction: Instruction) -> bool:
    """Whether the result is its operand in another type or shape."""
    if not (instruction.opcode.rearranges or instruction.opcode is opcodes.BROADCAST):
        return False
    return instruction.shape.element_count == instruction._operands[0].shape.element_count
