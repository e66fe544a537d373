"""Names a block after what fills it, and finds the user's lines behind that.

XLA knows a buffer by its first value, which is often a copy or a block of zeros.
So this picks, among the values that share the memory, the one that writes data,
and follows that back through copies, loops and fusions to where it was computed.
Every walk is bounded, so a block costs its own values and a constant.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from hloscope.analysis.blocks import Block
from hloscope.analysis.dataflow import Value
from hloscope.analysis.live_ranges import LiveRanges
from hloscope.ir import opcodes
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow, Reads
from hloscope.ir.shape import Index
from hloscope.reports.common import SourceLine, sources_of
from hloscope.reports.memory.model import MemoryBuffer, Step
from hloscope.reports.positions import position_text

_LONGEST_TRAIL = 64
_MOST_NEIGHBOURS = 48
_MOST_WRITERS = 3
_MOST_SOURCES = 4

# How much a value says about the memory that it is in, best first.
_COMPUTED, _COPIED, _BLANK, _RECEIVED = range(4)


class _Trail(NamedTuple):
    """The instructions that a value's data came through, from the last to the first."""

    instructions: list[Instruction]
    rank: int
    origin: Value


class Attribution:
    """Describes the blocks of one scheduled module."""

    def __init__(self, ranges: LiveRanges) -> None:
        self._ranges = ranges
        self._trails: dict[int, _Trail] = {}
        self._made_before: dict[int, Value] = {}
        self._buffer_writers: dict[int, list[Value]] = {}
        self._sources = cache(sources_of)
        self._steps: dict[int, Step] = {}

    def step(self, time: int) -> Step:
        """The instruction that runs at `time`."""
        if time not in self._steps:
            instruction = self._ranges.sequence[time]
            sources = self._sources(instruction)[:1]
            self._steps[time] = Step(instruction.name, instruction.opcode.name, time, sources)
        return self._steps[time]

    def describe(self, block: Block, time: int | None = None) -> MemoryBuffer:
        """The block as reports show it, with the guest that it has at `time`."""
        is_argument = block.kind == "argument"
        writers = [block.values[0]] if is_argument else self._writers(block)
        value = writers[0]
        trail = self._trail(value)
        is_copy = trail.rank == _COPIED
        scope, operation = _scope_and_operation(trail.instructions)
        label = _argument_name(value) if is_argument else operation
        if is_copy:
            source = trail.origin
            label = f"copy of {_argument_name(source) if self._is_entry(source) else operation}"
        return MemoryBuffer(
            name=_name(value),
            shape=str(value.shape),
            bytes=block.size,
            sources=self._own_lines(value) if is_argument else self._lines(block, writers),
            kind=block.kind,
            label=label,
            scope="" if is_argument else scope,
            memory_space=block.space,
            start=block.start,
            end=block.end,
            kept_by=self._keeper(block) if block.kind == "temporary" else None,
            copy_of=_name(trail.origin) if is_copy else None,
            is_donated=is_argument and len(block.values) > 1 and self._is_returned(block),
            guest=self._guest(block, time) if time is not None else None,
        )

    def _is_entry(self, value: Value) -> bool:
        instruction = value.instruction
        is_parameter = instruction.opcode is opcodes.PARAMETER
        return is_parameter and instruction.parent is self._ranges.module.entry

    def _is_returned(self, block: Block) -> bool:
        return any(value.live_out for value in block.values)

    def _guest(self, block: Block, time: int) -> str | None:
        starts, ends = self._ranges._starts, self._ranges._ends
        present = [v for v in block.guests if starts[v.id] <= time <= ends[v.id]]
        return _name(max(present, key=lambda v: starts[v.id])) if present else None

    def _keeper(self, block: Block) -> Step:
        """The last reader; or the loop, call or branch to whose end the block is carried."""
        sequence = self._ranges.sequence
        # A block that is overwritten in place ends one step before its last reader.
        time = min(max(block.end, self._ranges._ends[block.values[-1].id]), block.end + 1)
        time = min(time, len(sequence) - 1)
        if sequence[time].opcode.reads is not Reads.ALL:
            readers = [use.instruction for use in block.values[-1].uses]
            times = [self._ranges.time_of(reader) or 0 for reader in readers]
            time = max((each for each in times if block.start <= each <= time), default=time)
        return self.step(time)

    def _writers(self, block: Block) -> list[Value]:
        """The values that say most about a block: its own, and those of other iterations."""
        own = self._best(block.values)
        buffer = self._ranges.aliasing.buffer_of(own[0])
        if len(buffer.values) == len(block.values):
            return own
        if buffer.id not in self._buffer_writers:
            self._buffer_writers[buffer.id] = self._best(buffer.values)
        if self._trail(own[0]).rank == _COMPUTED:
            return own
        both = {value.id: value for value in (*own, *self._buffer_writers[buffer.id])}
        return sorted(both.values(), key=lambda value: self._trail(value).rank)[:_MOST_WRITERS]

    def _best(self, values: Sequence[Value]) -> list[Value]:
        if len(values) == 1:
            return list(values)
        starts = self._ranges._starts
        made = [value for value in values if not value.is_phi] or values[:1]
        return sorted(made, key=lambda v: (self._trail(v).rank, -starts[v.id]))[:_MOST_WRITERS]

    def _trail(self, value: Value) -> _Trail:
        if value.id not in self._trails:
            self._trails[value.id] = self._follow(value)
        return self._trails[value.id]

    def _follow(self, value: Value) -> _Trail:
        """Walk back from a value for as long as its data is only being moved."""
        instructions: list[Instruction] = []
        fusions: list[Instruction] = []
        origin = first = value
        is_updated = False
        for _ in range(_LONGEST_TRAIL):
            value = self._made(value)
            instruction = value.instruction
            instructions.append(instruction)
            origin = origin if fusions else value
            is_updated |= instruction.opcode is opcodes.DYNAMIC_UPDATE_SLICE
            place = _moved_from(instruction, value.index, fusions)
            behind = self._ranges.dataflow.values_at(*place) if place else ()
            if not behind:
                break
            value = behind[0]
        if first.is_phi:
            rank = _RECEIVED
        elif is_updated:
            rank = _COMPUTED
        elif _is_blank(instructions[-1]):
            rank = _BLANK
        else:
            rank = _COMPUTED if origin is first else _COPIED
        return _Trail(instructions, rank, origin)

    def _made(self, value: Value) -> Value:
        """For a phi, the last value to be written into its buffer before, or failing that, any."""
        if not value.is_phi:
            return value
        if value.id not in self._made_before:
            starts = self._ranges._starts
            values = self._ranges.aliasing.buffer_of(value).values
            made = [each for each in values if not each.is_phi]
            latest = max(made, key=lambda each: starts[each.id], default=None)
            self._made_before.update({each.id: latest or each for each in values})
        return self._made_before[value.id]

    def _own_lines(self, value: Value) -> tuple[SourceLine, ...]:
        return self._sources(value.instruction)

    def _lines(self, block: Block, writers: list[Value]) -> tuple[SourceLine, ...]:
        """Where the data was computed, moved, and computed before it was overwritten in place."""
        earlier = block.previous
        for _ in range(_MOST_WRITERS):
            if earlier is not None:
                writers = [*writers, self._writers(earlier)[0]]
                earlier = earlier.previous
        trails = [self._trail(value).instructions for value in writers]
        own = (source for trail in trails for source in _user_lines(reversed(trail)))
        inside = self._sources(writers[0].instruction)
        lines = list(dict.fromkeys(own)) or list(self._nearby_lines(trails[0]))
        return tuple(dict.fromkeys([*lines, *inside]))[:_MOST_SOURCES]

    def _nearby_lines(self, trail: list[Instruction]) -> Iterator[SourceLine]:
        """For what the compiler made up: the nearest line among its inputs, users or callers."""
        outer = [each for each in trail if self._ranges.time_of(each) is not None] or trail
        nearby = chain(
            _around(trail[-1], lambda each: each.operands),
            _around(outer[-1], lambda each: each.operands),
            _around(outer[0], lambda each: each.users),
            _around(outer[0], lambda each: tuple(each.parent._caller_sites)),
        )
        return islice(_user_lines(nearby), 1)


def _name(value: Value) -> str:
    return position_text(value.defining_position)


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


def _user_lines(instructions: Iterable[Instruction]) -> Iterator[SourceLine]:
    for instruction in instructions:
        source = instruction.source
        if source is not None and source.is_user:
            yield SourceLine(source.file, source.line, source.function)


def _around(
    start: Instruction, neighbours: Callable[[Instruction], Sequence[Instruction]]
) -> Iterator[Instruction]:
    """The nearest instructions in one direction, breadth first."""
    seen = {start}
    pending = deque([start])
    while pending:
        instruction = pending.popleft()
        yield instruction
        for neighbour in neighbours(instruction)[: _MOST_NEIGHBOURS - len(seen)]:
            if neighbour not in seen:
                seen.add(neighbour)
                pending.append(neighbour)


def _argument_name(value: Value) -> str:
    """JAX records the Python expression, such as `params['w']`, as the op name."""
    name = value.instruction.metadata.op_name.replace("\\'", "'")
    if not name or name == "XLA_Args":
        return _name(value)
    return name + "".join(f"[{step}]" for step in value.index)


def _scope_and_operation(trail: list[Instruction]) -> tuple[str, str]:
    """The op name of the earliest instruction that has one, split at its last slash."""
    for instruction in reversed(trail):
        op_name = instruction.metadata.op_name
        if op_name and instruction.opcode is not opcodes.PARAMETER:
            # Merged instructions list several names, and old ones end in their parameters.
            path = op_name.partition(";")[0].partition("[")[0]
            scope, _, operation = path.rpartition("/")
            return scope, operation
    return "", trail[-1].opcode.name
