"""The finished dataflow as flat tables: from positions to values, and back.

What stands at a position is a *holding*: a number below `value_count` is that one
value, and a higher one is a set of values that all its positions share. Positions
and uses are filed by holding, in one pass each when they are first asked for. So
the tables are linear in the module even where the answer is not, as for loop
state that rotates, and one value's answer costs its own length.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.analysis.base import Analysis
from hloscope.analysis.phi import Numbers, resolve_merges
from hloscope.analysis.position import Position
from hloscope.analysis.use import Use
from hloscope.analysis.value_trees import ValueTrees
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Reads
from hloscope.ir.shape import Index


@final
class _Filing:
    """Operand slots or positions by holding, as linked lists in flat columns.

    A `Use` or `Position` is made only when it is handed out, so the collector has none to walk.
    """

    def __init__(self, holdings: int) -> None:
        self.latest: Final = [-1] * holdings
        self.earlier: Final[list[int]] = []
        self.instructions: Final[list[Instruction]] = []
        self.numbers: Final[list[int]] = []
        self.indices: Final[list[Index]] = []

    def add(self, holding: i64, instruction: Instruction, number: i64, index: Index) -> None:
        self.earlier.append(self.latest[holding])
        self.latest[holding] = len(self.instructions)
        self.instructions.append(instruction)
        self.numbers.append(number)
        self.indices.append(index)


@final
class ValueTable(Analysis):
    """The tables behind a `Dataflow`. Values refer to it, and it to none of them."""

    def __init__(self, module: Module, trees: ValueTrees, ssa: bool, sound: bool) -> None:
        super().__init__(module)
        self.sound: Final = sound
        self.first_phi: Final[i64] = len(trees.definers)
        held = resolve_merges(trees, ssa)
        self.computations: Final = trees.computations
        self.definers: Final = trees.definers
        self.defined_at: Final = trees.defined_at
        self.value_count: Final[i64] = len(trees.definers)
        self.starts: Final = trees.starts
        self.holdings: Final = trees.cells
        self.sets: Final[list[Numbers]] = []
        self._sets_of: Final[dict[int, list[int]]] = {}
        self._positions: _Filing | None = None
        self._uses: _Filing | None = None

        holding_of = self._number_holdings(held)
        holdings = self.holdings
        for slot in range(len(holdings)):
            cell: i64 = holdings[slot]
            if cell < 0:
                holdings[slot] = holding_of[~cell]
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
                holding = set_numbers[id(numbers)] = self.holding_count
                self.sets.append(numbers)
                for number in numbers:
                    self._sets_of.setdefault(number, []).append(holding)
            holding_of.append(set_numbers[id(numbers)])
        return holding_of

    @property
    def holding_count(self) -> i64:
        return self.value_count + len(self.sets)

    def members(self, holding: i64) -> Numbers:
        """The numbers of the values in a holding."""
        if holding < self.value_count:
            return (holding,)
        return self.sets[holding - self.value_count]

    def holding_at(self, instruction: Instruction, index: Index) -> i64:
        return self.holdings[self.starts[instruction._id] + instruction._shape.node_number(index)]

    def holdings_in(self, instruction: Instruction) -> list[int]:
        """The holding at each node of the instruction's shape; none on a thread left out."""
        start = self.starts[instruction._id]
        return self.holdings[start : start + instruction._shape.node_count] if start >= 0 else []

    def values_in(self, instruction: Instruction) -> set[int]:
        """The numbers of the values anywhere in the instruction's shape."""
        found: set[int] = set()
        for holding in set(self.holdings_in(instruction)):
            found.update(self.members(holding))
        return found

    def positions_of(self, value: i64) -> list[Position]:
        self._check_fresh()
        filing = self._positions or self._file_positions()
        found: list[Position] = []
        self._collect_positions(filing, value, value, found)
        if self._sets_of and value in self._sets_of:
            for holding in self._sets_of[value]:
                self._collect_positions(filing, holding, value, found)
        found.append(Position(self.definers[value], self.defined_at[value]))
        found.reverse()
        return found

    def _collect_positions(
        self, filing: _Filing, holding: i64, value: i64, found: list[Position]
    ) -> None:
        entry: i64 = filing.latest[holding]
        while entry >= 0:
            instruction = filing.instructions[entry]
            index = filing.indices[entry]
            if instruction is not self.definers[value] or (
                self.sound and index != self.defined_at[value]
            ):
                found.append(Position(instruction, index))
            entry = filing.earlier[entry]

    def uses_of(self, value: i64) -> list[Use]:
        self._check_fresh()
        filing = self._uses or self._file_uses()
        found: list[Use] = []
        _collect_uses(filing, value, found)
        if self._sets_of and value in self._sets_of:
            for holding in self._sets_of[value]:
                _collect_uses(filing, holding, found)
        found.reverse()
        if not self.sound and self.definers[value]._shape.is_tuple:
            return [use for use in found if not self._is_lost(value, use)]
        return found

    def _is_lost(self, value: i64, use: Use) -> bool:
        """XLA overlooks a value that comes back to its maker at another index."""
        operand = use.instruction._operands[use.operand_number]
        return operand is self.definers[value] and use.operand_index != self.defined_at[value]

    def _file_positions(self) -> _Filing:
        """File every position, except where an array stands alone at the place it is made."""
        filing = self._positions = _Filing(self.holding_count)
        for computation in self.computations:
            instruction = computation._first
            while instruction is not None:
                slot: i64 = self.starts[instruction._id]
                holding: i64 = self.holdings[slot]
                if instruction._shape.is_tuple:
                    for index in instruction._shape.indices:
                        filing.add(self.holdings[slot], instruction, 0, index)
                        slot += 1
                elif holding >= self.value_count or self.definers[holding] is not instruction:
                    filing.add(holding, instruction, 0, ())
                instruction = instruction._next
        return filing

    def _file_uses(self) -> _Filing:
        filing = _Filing(self.holding_count)
        with collector_paused():
            for computation in self.computations:
                user = computation._first
                while user is not None:
                    self._file_reads(filing, user)
                    user = user._next
                if computation.root._opcode.reads is not Reads.ALL:
                    self._file_root_uses(filing, computation.root)
        self._uses = filing
        return filing

    def _file_reads(self, filing: _Filing, user: Instruction) -> None:
        reads = user._opcode.reads
        if reads is Reads.NOTHING:
            return
        for number, operand in enumerate(user._operands):
            slot: i64 = self.starts[operand._id]
            if reads is Reads.TOP or not operand._shape.is_tuple:
                filing.add(self.holdings[slot], user, number, ())
            else:
                for index in operand._shape.indices:
                    filing.add(self.holdings[slot], user, number, index)
                    slot += 1

    def _file_root_uses(self, filing: _Filing, root: Instruction) -> None:
        """A root uses each value that it holds, wherever that value is in its operands."""
        held = set(self.holdings_in(root))
        values: set[int] | None = None
        first = 1 if root._opcode.reads is Reads.TOP else 0
        for number, operand in enumerate(root._operands):
            start = self.starts[operand._id]
            for node in range(first, operand._shape.node_count):
                holding = self.holdings[start + node]
                index = operand._shape.indices[node]
                if holding in held:
                    filing.add(holding, root, number, index)
                    continue
                if values is None:
                    values = self.values_in(root)
                for value in self.members(holding):
                    if value in values:
                        filing.add(value, root, number, index)


def _collect_uses(filing: _Filing, holding: i64, found: list[Use]) -> None:
    entry: i64 = filing.latest[holding]
    while entry >= 0:
        found.append(Use(filing.instructions[entry], filing.numbers[entry], filing.indices[entry]))
        entry = filing.earlier[entry]
