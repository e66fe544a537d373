"""Finds the instructions that read and write the buffers on both sides of a copy.

>>> from hloscope.analysis.copies.accesses import BufferAccesses
>>> module = hloscope.loads('''
... ENTRY main {
...   old = f32[8] parameter(0)
...   item = f32[1] parameter(1)
...   at = s32[] parameter(2)
...   spare = f32[8] copy(old)
...   new = f32[8] dynamic-update-slice(spare, item, at)
...   ROOT change = f32[8] subtract(new, old)
... }''')
>>> accesses = hloscope.Analyses(module).get(BufferAccesses)
>>> old = accesses.unique_value(hloscope.Position(module.instruction("old")))
>>> uses = accesses.uses(old, module.entry)
>>> [each.name for each in uses.readers], [each.instruction.name for each in uses.overwrites]
(['new', 'change'], ['new'])

Every answer is about one computation, in which a loop or a call stands for whatever it
does inside. Each array and each buffer is indexed once, when it is first asked about, so
an array with thousands of copies costs no more than its uses.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import copies_in, only_call, prefetches_in
from hloscope.analysis.order.reachability import Reachability
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import NO_WORK, passes_on
from hloscope.analysis.values.aliasing import Buffer
from hloscope.analysis.values.dataflow import Value
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION, PARAMETER, InPlace
from hloscope.ir.shape import Index
from hloscope.ir.walks import module_order, operands_of

MOST_READERS = 8
"""How many of an array's latest readers are examined. An earlier one is seldom the conflict."""

MOST_LEVELS = 4
"""How many levels of calls a search enters or leaves, and how many steps it takes otherwise."""


class Write(NamedTuple):
    """A write of `value` into its buffer, by `instruction` itself or by something that it calls."""

    instruction: Instruction
    value: Value


@dataclass
class ArrayUses:
    """What one computation does with an array and its plain copies, in the order of running.

    `overwrites` are the in-place updates of the array, and `results` are the indices at
    which the computation's root returns it.
    """

    readers: list[Instruction] = field(default_factory=list)
    overwrites: list[Write] = field(default_factory=list)
    results: list[Index] = field(default_factory=list)


class BufferAccesses:
    """The reads and writes around the plain copies of a module."""

    def __init__(self, analyses: Analyses) -> None:
        self._aliasing = analyses.aliasing()
        self._dataflow = self._aliasing.dataflow
        self._copied_from: dict[Value, Value] = {}
        self._copied_to: dict[Value, list[Value]] = {}
        self._copy_sites: set[Instruction] = set()
        for copy in (*copies_in(analyses), *prefetches_in(analyses)):
            source = self.unique_value(copy.source) if copy.source and copy.is_plain else None
            result = self.unique_value(copy.result)
            if source is not None and result is not None:
                self._copied_from[result] = source
                self._copied_to.setdefault(source, []).append(result)
                if not _is_multi_output_fusion(copy.result.instruction):
                    self._copy_sites.update(copy.starts)
        self._originals: dict[Value, Value] = {}
        self._uses: dict[Value, dict[Computation, ArrayUses]] = {}
        self._outputs: dict[Instruction, dict[Buffer, list[tuple[Index, Value]]]] = {}
        self._writes: dict[Buffer, dict[Computation, list[Write]]] = {}
        self._readers: dict[Buffer, dict[Computation, list[Instruction]]] = {}
        self._operands: dict[Instruction, dict[Value | Buffer, Instruction]] = {}
        self._reachability = cache(Reachability)

    def unique_value(self, position: Position) -> Value | None:
        """Return the value at a position, or `None` if a shared callee brings several there."""
        values = self._dataflow.values_at(position.instruction, position.index)
        return values[0] if len(values) == 1 else None

    def is_copy(self, value: Value) -> bool:
        """Whether a value is the result of a plain copy."""
        return value in self._copied_from

    def original(self, value: Value) -> Value:
        """Return the value that this one is a copy of, through any number of plain copies.

        A value that is no copy is its own original.
        """
        path: dict[Value, None] = {}
        while value not in self._originals and value in self._copied_from and value not in path:
            path[value] = None
            value = self._copied_from[value]
        original = self._originals.get(value, value)
        self._originals.update(dict.fromkeys(path, original))
        return original

    def original_before_updates(self, value: Value, computation: Computation) -> Value:
        """Return a value's original, looking also through a few in-place updates of a copy."""
        value = self.original(value)
        for _ in range(MOST_LEVELS):
            buffer = self._aliasing.buffer_of(value)
            writes = self.writes(buffer, computation)
            is_returned = self.outputs_in(computation.root, buffer)
            if is_returned or not writes or not self.is_copy(writes[0].value):
                break
            value = self.original(writes[0].value)
        return value

    def uses(self, original: Value, computation: Computation) -> ArrayUses:
        """Return what a computation would do with an array if no plain copy of it were made."""
        if original not in self._uses:
            self._uses[original] = self._collect_uses(original)
        return self._uses[original].get(computation) or ArrayUses()

    def outputs_in(self, instruction: Instruction, buffer: Buffer) -> list[tuple[Index, Value]]:
        """Return the parts of an instruction's result that lie in a buffer, with their values."""
        if instruction not in self._outputs:
            outputs = self._outputs[instruction] = {}
            for index in instruction.shape.indices:
                for value in self._dataflow.values_at(instruction, index):
                    outputs.setdefault(self._aliasing.buffer_of(value), []).append((index, value))
        return self._outputs[instruction].get(buffer, [])

    def operand_with(self, user: Instruction, wanted: Value | Buffer) -> Instruction | None:
        """Return the operand that has a given original, or that lies in a given buffer."""
        if user not in self._operands:
            found = self._operands[user] = {}
            for operand in operands_of(user):
                for value in self._dataflow.values_at(operand):
                    found[self.original(value)] = found[self._aliasing.buffer_of(value)] = operand
        return self._operands[user].get(wanted)

    def writes(self, buffer: Buffer, computation: Computation) -> list[Write]:
        """Return a computation's writes into a buffer, in order, with those of its plain calls."""
        if buffer not in self._writes:
            found = [write for value in buffer.values for write in _writes_of(value)]
            grouped = self._writes[buffer] = {}
            for write in sorted(found, key=_write_order):
                grouped.setdefault(write.instruction.parent, []).append(write)
        return self._writes[buffer].get(computation, [])

    def next_write(self, buffer: Buffer, after: Instruction) -> Write | None:
        """Return the first write into a buffer that follows an instruction in its computation."""
        writes = self.writes(buffer, after.parent)
        place = bisect_right(writes, module_order(after), key=_write_order)
        return writes[place] if place < len(writes) else None

    def last_readers(self, buffer: Buffer, before: Instruction) -> list[Instruction]:
        """Return the last few readers of a buffer before an instruction in its computation."""
        if buffer not in self._readers:
            grouped = self._readers[buffer] = {}
            users = {use.instruction for value in buffer.values for use in value.uses}
            for user in sorted(filter(is_reader, users), key=module_order):
                grouped.setdefault(user.parent, []).append(user)
        readers = self._readers[buffer].get(before.parent, [])
        end = bisect_left(readers, module_order(before), key=module_order)
        return readers[max(0, end - MOST_READERS) : end]

    def conflicting_reader(
        self, readers: list[Instruction], writer: Instruction
    ) -> Instruction | None:
        """Return the last of some readers that no dependency orders before the writer.

        The writer itself does not count. All must be in one computation.
        """
        for reader in reversed(readers[-MOST_READERS:]):
            if reader is not writer and not self._must_precede(reader, writer):
                return reader
        return None

    def _must_precede(self, first: Instruction, second: Instruction) -> bool:
        """Whether every schedule runs `first` before `second`: XLA's dependency ordering."""
        if second.comes_before(first):
            return False
        return self._reachability(first.parent).is_reachable(first, second)

    def _collect_uses(self, original: Value) -> dict[Computation, ArrayUses]:
        values = [original]
        # The list grows as it is read. A copy has one source, so only the original can recur.
        for value in values:
            values.extend(each for each in self._copied_to.get(value, ()) if each != original)
        found: dict[Computation, ArrayUses] = {}
        for value in values:
            buffer = self._aliasing.buffer_of(value)
            for user in dict.fromkeys(use.instruction for use in value.uses):
                if is_reader(user) and user not in self._copy_sites:
                    uses = found.setdefault(user.parent, ArrayUses())
                    uses.readers.append(user)
                    if overwrite := self._overwrite(user, value, buffer):
                        uses.overwrites.append(overwrite)
            for instruction, index in value.positions:
                if instruction is instruction.parent.root:
                    found.setdefault(instruction.parent, ArrayUses()).results.append(index)
        for uses in found.values():
            uses.readers.sort(key=module_order)
            uses.overwrites.sort(key=_write_order)
            uses.results.sort()
        return found

    def _overwrite(self, user: Instruction, value: Value, buffer: Buffer) -> Write | None:
        """Return the write by which a user puts another value in this one's buffer, if it does."""
        if user.opcode.in_place is InPlace.NEVER and not user.called_computations:
            return None
        new = next((each for _, each in self.outputs_in(user, buffer) if each != value), None)
        return None if new is None else Write(user, new)


def is_reader(user: Instruction) -> bool:
    """Whether a user reads an array's data, and does more than pass it on.

    The start of an asynchronous operation stands for the whole of it.
    """
    return not passes_on(user.opcode, NO_WORK)


def _write_order(write: Write) -> tuple[int, int]:
    return module_order(write.instruction)


def _writes_of(value: Value) -> list[Write]:
    """Return the write of a value as its own computation sees it, and then as its callers do."""
    writes: list[Write] = []
    writer = None if value.instruction.opcode is PARAMETER else value.instruction
    while writer is not None and len(writes) < MOST_LEVELS:
        writes.append(Write(writer, value))
        writer = only_call(writer.parent)
    return writes


def _is_multi_output_fusion(instruction: Instruction) -> bool:
    """Whether this fusion has several results, and so may also compute from what it copies."""
    return instruction.opcode is FUSION and instruction.shape.is_tuple
