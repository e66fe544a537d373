"""Who reads and who writes the buffers on both sides of a copy.

All is seen from one computation at a time, where a loop or call stands for what it
does inside. Each array and each buffer is indexed once, when first asked about, so
an array with thousands of copies costs no more than its uses.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from hloscope.analysis.copies.find import BufferCopy, inlined_at
from hloscope.analysis.graphs.reachability import Reachability
from hloscope.analysis.position import Position
from hloscope.analysis.values.aliasing import Aliasing, Buffer
from hloscope.analysis.values.dataflow import Value
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow, InPlace
from hloscope.ir.shape import Index
from hloscope.ir.walks import prerequisites

MOST_READERS = 8  # the latest ones: an earlier reader is seldom the one in the way
MOST_LEVELS = 4  # of calls to look into or out of

_rank = attrgetter("_rank")


class Write(NamedTuple):
    """`by` puts the value `made` into a buffer."""

    by: Instruction
    made: Value


@dataclass
class Claims:
    """What one computation does with an array and its plain copies, in the order of running.

    `overwrites` are in place. `results` are the places in the root where it stands.
    """

    readers: list[Instruction] = field(default_factory=list)
    overwrites: list[Write] = field(default_factory=list)
    results: list[Index] = field(default_factory=list)


class Traffic:
    """The reads and writes around the plain copies among `moves`."""

    def __init__(self, aliasing: Aliasing, moves: Iterable[BufferCopy]) -> None:
        self.aliasing = aliasing
        self._dataflow = aliasing.dataflow
        self._copied_from: dict[Value, Value] = {}
        self._copied_to: dict[Value, list[Value]] = {}
        self._copiers: set[Instruction] = set()
        for move in moves:
            source = self.value(move.source) if move.source and move.is_plain else None
            result = self.value(move.result)
            if source is not None and result is not None:
                self._copied_from[result] = source
                self._copied_to.setdefault(source, []).append(result)
                if _only_copies(move.result.instruction):
                    self._copiers.add(move.site)
        self._originals: dict[Value, Value] = {}
        self._claims: dict[Value, dict[Computation, Claims]] = {}
        self._held: dict[Instruction, dict[Buffer, list[tuple[Index, Value]]]] = {}
        self._writes: dict[Buffer, dict[Computation, list[Write]]] = {}
        self._readers: dict[Buffer, dict[Computation, list[Instruction]]] = {}
        self._operands: dict[Instruction, dict[Value | Buffer, Instruction]] = {}
        self._orders: dict[Computation, tuple[dict[Instruction, int], Reachability]] = {}

    def value(self, position: Position) -> Value | None:
        """The value at a position, unless a shared callee brings several there."""
        values = self._dataflow.values_at(position.instruction, position.index)
        return values[0] if len(values) == 1 else None

    def original(self, value: Value) -> Value:
        """The value that this one is a copy of, through any number of copies."""
        path: dict[Value, None] = {}
        while value not in self._originals and value in self._copied_from and value not in path:
            path[value] = None
            value = self._copied_from[value]
        original = self._originals.get(value, value)
        self._originals.update(dict.fromkeys(path, original))
        return original

    def earliest(self, value: Value, computation: Computation) -> Value:
        """Like `original`, but also back through a few updates of a copy in place."""
        value = self.original(value)
        for _ in range(MOST_LEVELS):
            writes = self.writes(self.aliasing.buffer_of(value), computation)
            is_returned = self.places(computation.root, self.aliasing.buffer_of(value))
            if is_returned or not writes or not self.is_copy(writes[0].made):
                break
            value = self.original(writes[0].made)
        return value

    def is_copy(self, value: Value) -> bool:
        return value in self._copied_from

    def claims(self, original: Value, computation: Computation) -> Claims:
        """What is done with an array, as if no copy of it had been made."""
        if original not in self._claims:
            self._claims[original] = self._gather(original)
        return self._claims[original].get(computation) or Claims()

    def places(self, instruction: Instruction, buffer: Buffer) -> list[tuple[Index, Value]]:
        """Where in an instruction's shape a buffer stands, and with which value."""
        if instruction not in self._held:
            held = self._held[instruction] = {}
            for index in instruction._shape.indices:
                for value in self._dataflow.values_at(instruction, index):
                    held.setdefault(self.aliasing.buffer_of(value), []).append((index, value))
        return self._held[instruction].get(buffer, [])

    def operand_with(self, user: Instruction, wanted: Value | Buffer) -> Instruction | None:
        """The operand that is an original or a copy of it, or that lies in a buffer."""
        if user not in self._operands:
            found = self._operands[user] = {}
            for operand in user._operands:
                for value in self._dataflow.values_at(operand):
                    found[self.original(value)] = found[self.aliasing.buffer_of(value)] = operand
        return self._operands[user].get(wanted)

    def writes(self, buffer: Buffer, computation: Computation) -> list[Write]:
        """What a computation puts in a buffer, itself or through plain calls, in order."""
        if buffer not in self._writes:
            found = [write for value in buffer.values for write in _writes_of(value)]
            grouped = self._writes[buffer] = {}
            for write in sorted(found, key=_time):
                grouped.setdefault(write.by.parent, []).append(write)
        return self._writes[buffer].get(computation, [])

    def next_write(self, buffer: Buffer, after: Instruction) -> Write | None:
        """The first write into a buffer that follows an instruction, in its computation."""
        writes = self.writes(buffer, after.parent)
        place = bisect_right(writes, after._rank, key=_time)
        return writes[place] if place < len(writes) else None

    def last_readers(self, buffer: Buffer, before: Instruction) -> list[Instruction]:
        """The latest readers of a buffer up to an instruction, in its computation."""
        if buffer not in self._readers:
            grouped = self._readers[buffer] = {}
            users = {use.instruction for value in buffer.values for use in value.uses}
            for user in sorted(filter(does_read, users), key=_rank):
                grouped.setdefault(user.parent, []).append(user)
        readers = self._readers[buffer].get(before.parent, [])
        end = bisect_left(readers, before._rank, key=_rank)
        return readers[max(0, end - MOST_READERS) : end]

    def in_the_way(self, readers: list[Instruction], writer: Instruction) -> Instruction | None:
        """The latest reader that nothing orders before the writer, other than the writer."""
        for reader in reversed(readers[-MOST_READERS:]):
            if reader is not writer and not self._precedes(reader, writer):
                return reader
        return None

    def _precedes(self, first: Instruction, second: Instruction) -> bool:
        """Whether every schedule runs `first` before `second`."""
        if first._rank > second._rank:
            return False
        computation = first.parent
        if computation not in self._orders:
            numbers = {each: number for number, each in enumerate(computation.instructions)}
            needs = [[numbers[needed] for needed in prerequisites(each)] for each in numbers]
            starts = list(reversed(numbers.values()))
            self._orders[computation] = numbers, Reachability(starts, needs)
        numbers, order = self._orders[computation]
        return order.reaches(numbers[second], numbers[first])

    def _gather(self, original: Value) -> dict[Computation, Claims]:
        family = [original]
        for member in family:  # grows; a copy has one source, so only the original can recur
            family.extend(each for each in self._copied_to.get(member, ()) if each != original)
        found: dict[Computation, Claims] = {}
        for member in family:
            buffer = self.aliasing.buffer_of(member)
            for user in dict.fromkeys(use.instruction for use in member.uses):
                if does_read(user) and user not in self._copiers:
                    claims = found.setdefault(user.parent, Claims())
                    claims.readers.append(user)
                    claims.overwrites.extend(self._overwrites(user, member, buffer))
            for instruction, index in member.positions:
                if instruction is instruction.parent.root:
                    found.setdefault(instruction.parent, Claims()).results.append(index)
        for claims in found.values():
            claims.readers.sort(key=_rank)
            claims.overwrites.sort(key=_time)
            claims.results.sort()
        return found

    def _overwrites(self, user: Instruction, value: Value, buffer: Buffer) -> list[Write]:
        """How a user leaves another value where it found this one, if it does."""
        if user._opcode.in_place is InPlace.NEVER and not user._callees:
            return []
        made = next((each for _, each in self.places(user, buffer) if each != value), None)
        return [] if made is None else [Write(user, made)]


def _time(write: Write) -> int:
    return write.by._rank


def _writes_of(value: Value) -> list[Write]:
    """The making of a value, as its own computation and those that call it see it."""
    writes: list[Write] = []
    maker = None if value.instruction._opcode.flow is Flow.PARAMETER else value.instruction
    while maker is not None and len(writes) < MOST_LEVELS:
        writes.append(Write(maker, value))
        maker = inlined_at(maker.parent)
    return writes


def does_read(user: Instruction) -> bool:
    """The start of an asynchronous operation stands for all of it."""
    opcode = user._opcode
    return not (opcode.passes_on or opcode.is_continuation)


def _only_copies(maker: Instruction) -> bool:
    """A fusion with several results may also compute from what it copies."""
    return maker._opcode.flow is not Flow.FUSION or not maker._shape.is_tuple
