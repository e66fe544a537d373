"""The finished dataflow as flat tables: from positions to values, and back.

What stands at a position is a *holding*: a number below `value_count` is that one
value, and a higher one is a set of values that all its positions share. Positions
and uses are filed by holding, in one pass each when they are first asked for. So
the tables are linear in the module even where the answer is not, as for loop
state that rotates, and one value's answer costs its own length.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, Generic, TypeVar, final

from mypy_extensions import i64

from hloscope.analysis.base import Analysis
from hloscope.analysis.position import Position
from hloscope.analysis.use import Use
from hloscope.analysis.values.phi import Numbers, resolve_merges
from hloscope.analysis.values.slots import SlotTable, defines_every_position
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Reads
from hloscope.ir.shape import Index

_Item = TypeVar("_Item")


@final
class _Rows(Generic[_Item]):
    """A list of items for each number.

    Most rows hold one item, which is kept bare: a container around each would
    double the memory, and give the collector something to walk.
    """

    def __init__(self, count: int) -> None:
        self._rows: Final[list[_Item | list[_Item] | None]] = [None] * count

    def add(self, number: i64, item: _Item) -> None:
        row = self._rows[number]
        if row is None:
            self._rows[number] = item
        elif isinstance(row, list):
            row.append(item)
        else:
            self._rows[number] = [row, item]

    def has(self, number: i64) -> bool:
        return self._rows[number] is not None

    def row(self, number: i64) -> tuple[_Item, ...]:
        row = self._rows[number]
        if row is None:
            return ()
        return tuple(row) if isinstance(row, list) else (row,)


@final
class ValueTable(Analysis):
    """The tables behind a `Dataflow`. Values refer to it, and it to none of them."""

    def __init__(self, module: Module, trees: SlotTable, ssa: bool, sound: bool) -> None:
        super().__init__(module)
        self.sound: Final = sound
        self.first_phi: Final[i64] = len(trees.definers)
        held = resolve_merges(trees, ssa)
        self.computations: Final = trees.computations
        self.definers: Final = trees.definers
        self.defined_at: Final = trees.defined_at
        self.value_count: Final[i64] = len(trees.definers)
        self.first_slots: Final = trees.starts
        self.set_ids: Final = trees.cells
        self.merged_sets: Final[list[Numbers]] = []
        # By holding. A value's defining position is not among those filed under its own number.
        self._positions: _Rows[Position] | None = None
        self._uses: _Rows[Use] | None = None

        holding_of = self._number_holdings(held)
        holdings = self.set_ids
        for slot in range(len(holdings)):
            cell: i64 = holdings[slot]
            if cell < 0:
                holdings[slot] = holding_of[~cell]
        self._sets_of: Final = self._sets_by_value()
        entry = module._entry
        self.live_out: Final = self.values_in(entry.root) if entry is not None else set()

    def _number_holdings(self, held: list[Numbers]) -> list[int]:
        set_numbers: dict[int, int] = {}
        holding_of: list[int] = []
        for numbers in held:
            if len(numbers) == 1:
                holding_of.append(numbers[0])
                continue
            if id(numbers) not in set_numbers:
                set_numbers[id(numbers)] = self.set_count
                self.merged_sets.append(numbers)
            holding_of.append(set_numbers[id(numbers)])
        return holding_of

    def _sets_by_value(self) -> _Rows[int]:
        rows: _Rows[int] = _Rows(self.value_count)
        for holding, numbers in enumerate(self.merged_sets, self.value_count):
            for number in numbers:
                rows.add(number, holding)
        return rows

    @property
    def set_count(self) -> i64:
        return self.value_count + len(self.merged_sets)

    def members(self, holding: i64) -> Numbers:
        """The numbers of the values in a holding."""
        if holding < self.value_count:
            return (holding,)
        return self.merged_sets[holding - self.value_count]

    def set_id_at(self, instruction: Instruction, index: Index) -> i64:
        return self.set_ids[
            self.first_slots[instruction._id] + instruction._shape.node_number(index)
        ]

    def set_ids_in(self, instruction: Instruction) -> list[int]:
        """The holding at each node of the instruction's shape; none on a thread left out."""
        start = self.first_slots[instruction._id]
        return self.set_ids[start : start + instruction._shape.node_count] if start >= 0 else []

    def values_in(self, instruction: Instruction) -> set[int]:
        """The numbers of the values anywhere in the instruction's shape."""
        found: set[int] = set()
        for holding in set(self.set_ids_in(instruction)):
            found.update(self.members(holding))
        return found

    def positions_of(self, value: i64) -> tuple[Position, ...]:
        self._check_fresh()
        filed = self._positions if self._positions is not None else self._file_positions()
        own: tuple[Position, ...] = (Position(self.definers[value], self.defined_at[value]),)
        if filed.has(value):
            own += filed.row(value)
        if not self._sets_of.has(value):
            return own
        found = list(own)
        for holding in self._sets_of.row(value):
            for position in filed.row(holding):
                if self._is_listed(value, position.instruction, position.index):
                    found.append(position)
        return tuple(found)

    def _is_listed(self, value: i64, instruction: Instruction, index: Index) -> bool:
        """Whether a position of the value belongs after the defining one.

        XLA overlooks a value that comes back to its maker at another index.
        """
        if instruction is not self.definers[value]:
            return True
        return self.sound and instruction._shape.is_tuple and index != self.defined_at[value]

    def uses_of(self, value: i64) -> tuple[Use, ...]:
        self._check_fresh()
        filed = self._uses if self._uses is not None else self._file_uses()
        uses = filed.row(value)
        if self._sets_of.has(value):
            found = list(uses)
            for holding in self._sets_of.row(value):
                found.extend(filed.row(holding))
            uses = tuple(found)
        if not self.sound and self.definers[value]._shape.is_tuple:
            return tuple([use for use in uses if self._is_seen_by_xla(value, use)])
        return uses

    def _is_seen_by_xla(self, value: i64, use: Use) -> bool:
        operand = use.instruction._operands[use.operand_number]
        return operand is not self.definers[value] or use.operand_index == self.defined_at[value]

    def _file_positions(self) -> _Rows[Position]:
        rows: _Rows[Position] = _Rows(self.set_count)
        with collector_paused():
            for computation in self.computations:
                instruction = computation._first
                while instruction is not None:
                    if not defines_every_position(instruction):
                        self._file_positions_in(rows, instruction)
                    instruction = instruction._next
        self._positions = rows
        return rows

    def _file_positions_in(self, rows: _Rows[Position], instruction: Instruction) -> None:
        slot: i64 = self.first_slots[instruction._id]
        for index in instruction._shape.indices:
            holding: i64 = self.set_ids[slot]
            if holding >= self.value_count or self._is_listed(holding, instruction, index):
                rows.add(holding, Position(instruction, index))
            slot += 1

    def _file_uses(self) -> _Rows[Use]:
        rows: _Rows[Use] = _Rows(self.set_count)
        with collector_paused():
            for computation in self.computations:
                user = computation._first
                while user is not None:
                    self._file_reads(rows, user)
                    user = user._next
                if computation.root._opcode.reads is not Reads.ALL:
                    self._file_root_uses(rows, computation.root)
        self._uses = rows
        return rows

    def _file_reads(self, rows: _Rows[Use], user: Instruction) -> None:
        reads = user._opcode.reads
        if reads is Reads.NOTHING:
            return
        for number, operand in enumerate(user._operands):
            slot: i64 = self.first_slots[operand._id]
            if reads is Reads.TOP or not operand._shape.is_tuple:
                rows.add(self.set_ids[slot], Use(user, number, ()))
            else:
                for index in operand._shape.indices:
                    rows.add(self.set_ids[slot], Use(user, number, index))
                    slot += 1

    def _file_root_uses(self, rows: _Rows[Use], root: Instruction) -> None:
        """A root uses each value that it holds, wherever that value is in its operands."""
        held = set(self.set_ids_in(root))
        values = self.values_in(root)
        shared: dict[int, list[int]] = {}  # of each other holding, the values that the root has
        first = 1 if root._opcode.reads is Reads.TOP else 0
        for number, operand in enumerate(root._operands):
            start = self.first_slots[operand._id]
            for node in range(first, operand._shape.node_count):
                holding = self.set_ids[start + node]
                use = Use(root, number, operand._shape.indices[node])
                if holding in held:
                    rows.add(holding, use)
                    continue
                if holding not in shared:
                    shared[holding] = [each for each in self.members(holding) if each in values]
                for value in shared[holding]:
                    rows.add(value, use)
