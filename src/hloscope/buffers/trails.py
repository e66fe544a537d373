"""Follows a value's data back through copies, loops and fusions to where it was computed.

>>> from hloscope.buffers.trails import Trails
>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[8] parameter(0)
...   squared = f32[8] multiply(x, x)
...   ROOT copied = f32[8] copy(squared)
... }''')
>>> ranges = hloscope.LiveRanges(module)
>>> trail = Trails(ranges).of(ranges.dataflow.value_at(module.entry.root))
>>> [instruction.name for instruction in trail.instructions], trail.content.name, trail.origin
(['copied', 'squared'], 'COPIED', <Value %squared{}>)

XLA knows a buffer by its first value, which is often a copy or an array of zeros, so this
also picks the values that say most about it. The dataflow leads from a position to its
value, and `provenance` on from where that is defined. A trail has a bounded length.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from hloscope import frameworks
from hloscope.analysis import provenance
from hloscope.analysis.cost.contexts import Context, find_contexts
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import CallStack, EdgeKind, FlowEdge
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.flattened_schedule import NO_TIME
from hloscope.analysis.values.live_ranges import LiveRanges, start_time
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir import opcodes
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.walks import op_name_of

_LONGEST_TRAIL = 32
_MOST_WRITERS = 3

_MOVES = frozenset([EdgeKind.COPY, EdgeKind.FUSION, EdgeKind.PARAMETER])


class Content(IntEnum):
    """What a value puts in its memory. Those that say most about a buffer come first."""

    COMPUTED = 0
    """A new result, or an update of what was there."""
    COPIED = 1
    """The data of another value."""
    BLANK = 2
    """A constant, or nothing yet: the value only reserves the memory."""
    RECEIVED = 3
    """Nothing: the value is a phi, which a loop or a branch hands on."""


class Trail(NamedTuple):
    """The instructions that a value's data came through, from the last to the first.

    `origin` is the earliest value on the way that is not inside a fusion. `stacking` is the
    op name of the update by which a loop stacks the data, a slice for each trip, if any does.
    """

    instructions: list[Instruction]
    content: Content
    origin: Value
    stacking: str


class Trails:
    """Finds the trails of one scheduled module, and follows each only once."""

    def __init__(self, ranges: LiveRanges) -> None:
        self._ranges = ranges
        loops = (each for each in ranges.sequence if each.opcode.flow is Flow.WHILE)
        self._loop_lines = {source[:2] if (source := loop.source) else None for loop in loops}
        self._contexts = find_contexts(ranges.module).shared()
        self._trails: dict[int, Trail] = {}
        self._written: dict[int, list[Value]] = {}  # by buffer id, in order of time
        self._buffer_writers: dict[int, list[Value]] = {}

    def of(self, value: Value) -> Trail:
        """Return the trail of a value of the live ranges' dataflow."""
        if value.id not in self._trails:
            self._trails[value.id] = self._follow(value)
        return self._trails[value.id]

    def context_of(self, instruction: Instruction) -> Context:
        """Return what the calls that reach an instruction say about it."""
        return self._contexts.get(instruction.parent, Context())

    def writers(self, interval: BufferInterval) -> list[Value]:
        """Return the values that say most about an interval: its own, or another trip's."""
        own = self._best(interval.values)
        buffer = self._ranges.aliasing.buffer_of(own[0])
        is_whole_buffer = len(buffer.values) == len(interval.values)
        if is_whole_buffer or self.of(own[0]).content is Content.COMPUTED:
            return own
        if buffer.id not in self._buffer_writers:
            self._buffer_writers[buffer.id] = self._best(buffer.values)
        both = {value.id: value for value in (*own, *self._buffer_writers[buffer.id])}
        return sorted(both.values(), key=lambda value: self.of(value).content)[:_MOST_WRITERS]

    def _best(self, values: Sequence[Value]) -> list[Value]:
        """Return the few values with the most telling content, the later ones first."""
        made = [value for value in values if not value.is_phi] or values[:1]
        return sorted(made, key=lambda v: (self.of(v).content, -self._start(v)))[:_MOST_WRITERS]

    def _follow(self, first: Value) -> Trail:
        """Walk back from a value for as long as its data is only moved.

        A cast or reshape is a result in its own right, unless it is on the way into an update.
        """
        instructions: list[Instruction] = []
        fusions: CallStack = ()  # those that the walk is inside
        origin = value = first
        is_update = has_update = False
        at_cast: tuple[int, Value] | None = None  # the length and origin at the first cast
        stacking = ""
        for _ in range(_LONGEST_TRAIL):
            value = self._last_written(value)
            instruction = value.instruction
            instructions.append(instruction)
            origin = origin if fusions else value
            if instruction.opcode is opcodes.DYNAMIC_UPDATE_SLICE:
                is_users = self._is_users_update(instruction)
                if not has_update and not is_users:
                    stacking = self._stacking(instruction)
                has_update = True
                is_update |= origin is first
                if is_users:
                    break
            edge = _moved_from(value.defining_position, fusions)
            if edge is None and _is_cast(instruction) and (has_update or fusions):
                at_cast = at_cast or (len(instructions), origin)
                edge = FlowEdge(EdgeKind.REARRANGE, Position(instruction.operand(0)), fusions)
            if edge is None:
                break
            fusions = edge.call_stack
            behind = self._ranges.dataflow.values_at(*edge.position)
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
        return Trail(instructions, content, origin, stacking)

    def _is_users_update(self, update: Instruction) -> bool:
        """Return whether the user wrote this update.

        The updates that stack the results of a `scan` have the line of the loop itself, or of
        an earlier one for which JAX traced the same update.
        """
        source, op_name = update.source, op_name_of(update)
        if frameworks.is_scans_update(op_name):
            return False
        if None in self._loop_lines and frameworks.is_in_loop(op_name):
            return False  # Older versions drop a loop's line, so there is no telling.
        return source is not None and source.is_user and source[:2] not in self._loop_lines

    def _stacking(self, update: Instruction) -> str:
        """Return the whole op name of an update, if it is in a loop and writes one whole slice."""
        op_name = frameworks.within(self.context_of(update).op_name, op_name_of(update))
        sizes = zip(update.operand(1).shape.dimensions, update.shape.dimensions, strict=False)
        is_slice = [part for part, whole in sizes if part != whole] == [1]
        return op_name if is_slice and frameworks.updates_in_loop(op_name) else ""

    def _last_written(self, value: Value) -> Value:
        """Return the value or, for a phi, the last in its buffer as its loop or branch ends."""
        time = self._start(value)
        if not value.is_phi or time == NO_TIME:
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
        """Return the first time of a value, or `NO_TIME` if it has no live range."""
        return start_time(self._ranges, value)


def _moved_from(position: Position, fusions: CallStack) -> FlowEdge | None:
    """Return the edge along which a value's data came unchanged, or `None` if it is computed.

    The data of an update is the part that it writes. A parameter leads on only if it is that
    of the innermost of `fusions`, which are the fusions that the walk has entered.
    """
    instruction = position.instruction
    if instruction.opcode is opcodes.DYNAMIC_UPDATE_SLICE:
        return FlowEdge(EdgeKind.COPY, Position(instruction.operand(1)), fusions)
    is_inside = bool(fusions) and instruction.parent is fusions[-1].site.fused_computation
    if instruction.opcode is opcodes.PARAMETER and not is_inside:
        return None
    edges = provenance.sources(position, fusions)
    return edges[0] if edges and edges[0].kind in _MOVES else None


def _is_blank(instruction: Instruction) -> bool:
    """Return whether this is a constant, a broadcast scalar or an allocation without content."""
    if instruction.opcode is opcodes.BROADCAST:
        return instruction.operand(0).shape.element_count == 1
    is_allocation = instruction.opcode is opcodes.CUSTOM_CALL and not instruction.operand_count
    return is_allocation or instruction.opcode is opcodes.CONSTANT


def _is_cast(instruction: Instruction) -> bool:
    """Return whether the result is its operand in another type or shape."""
    if not (instruction.opcode.rearranges or instruction.opcode is opcodes.BROADCAST):
        return False
    return instruction.shape.element_count == instruction.operand(0).shape.element_count
