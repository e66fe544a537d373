"""Which values stand at which positions, and who uses them: XLA's `HloDataflowAnalysis`.

`values.slots` lays out the positions in one pass, `phi` resolves the places where
flows meet, and `table` turns the result around. Building it takes time
close to linear in the positions, plus the sizes of the distinct sets of values.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from hloscope.analysis.base import Analysis, Rules, is_sound, thread_set
from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.position import Position
from hloscope.analysis.use import Use
from hloscope.analysis.values.slots import SlotTable
from hloscope.analysis.values.value_table import ValueTable
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.shape import Index, IndexLike, Shape, as_index
from hloscope.wording import listing


@mypyc_attr(acyclic=True)
@final
class Value:
    """An array, token or tuple table, from where it is made to wherever it is passed.

    It is named by its defining position, and values with the same one are equal,
    so a value from one analysis of a module can be looked up in another.
    """

    def __init__(self, table: ValueTable, number: i64) -> None:
        self._table: Final = table
        self.id: Final[i64] = number  # where it stands in `Dataflow.values`

    @property
    def instruction(self) -> Instruction:
        """The instruction that makes it."""
        return self._table.definers[self.id]

    @property
    def index(self) -> Index:
        """Where it is made in that instruction's shape."""
        return self._table.defined_at[self.id]

    @property
    def defining_position(self) -> Position:
        return Position(self.instruction, self.index)

    @property
    def shape(self) -> Shape:
        return self.instruction._shape.subshape(self.index)

    @property
    def positions(self) -> tuple[Position, ...]:
        """Everywhere it stands, the defining position first."""
        return self._table.positions_of(self.id)

    @property
    def uses(self) -> tuple[Use, ...]:
        """Where it is read. Calls, loops and roots count as readers; tuple plumbing does not."""
        return self._table.uses_of(self.id)

    @property
    def is_phi(self) -> bool:
        """Whether it stands for several values that meet at a loop or conditional."""
        return self.id >= self._table.first_phi

    @property
    def live_out(self) -> bool:
        """Whether it is part of the entry's result."""
        return self.id in self._table.live_out

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Value):
            return False
        return self.instruction is other.instruction and self.index == other.index

    def __hash__(self) -> int:
        return hash((self.instruction, self.index))

    def __str__(self) -> str:
        return str(self.defining_position)

    def __repr__(self) -> str:
        return f"<Value %{self}{' (phi)' if self.is_phi else ''}>"


@final
class Dataflow(Analysis):
    """The values of a module.

    With `ssa`, values that meet at a loop or conditional become one phi. `threads`
    limits the analysis to computations on those execution threads.
    """

    def __init__(
        self,
        module: Module,
        *,
        ssa: bool = False,
        bitcast_defines_value: bool = False,
        threads: Iterable[str] | None = None,
        rules: Rules = "sound",
        _graph: CallGraph | None = None,
    ) -> None:
        super().__init__(module)
        sound = is_sound(rules)
        self.ssa: Final = ssa
        self.bitcast_defines_value: Final = bitcast_defines_value
        self.threads: Final = thread_set(threads)
        self.rules: Final[Rules] = rules
        with collector_paused():
            graph = _graph or CallGraph(module)
            trees = SlotTable(graph, self.threads, bitcast_defines_value, sound)
            table = ValueTable(module, trees, ssa, sound)
            self._table: Final = table
            self._values: Final = tuple([Value(table, n) for n in range(table.value_count)])

    @property
    def values(self) -> tuple[Value, ...]:
        """Every value: those of callees before those of callers, and phis last."""
        self._check_fresh()
        return self._values

    def values_at(self, inst: Instruction, index: IndexLike = ()) -> tuple[Value, ...]:
        """The values that may stand at a position."""
        if self._table.first_slots[self._instruction_id(inst)] < 0:
            thread = inst.parent._thread
            raise HloError(f"%{inst._name} is on the thread '{thread}', which was not analysed")
        numbers = self._table.members(self._table.set_id_at(inst, as_index(index)))
        return tuple([self._values[number] for number in numbers])

    def value_at(self, inst: Instruction, index: IndexLike = ()) -> Value:
        """The one value at a position. It is an error if there are several, or none."""
        values = self.values_at(inst, index)
        if len(values) != 1:
            names = listing([f"%{value}" for value in values]) or "no value"
            raise HloError(f"%{Position(inst, as_index(index))} holds {names}; use values_at()")
        return values[0]

    def _renew(self) -> None:
        super()._renew()
        self._table._renew()

    def _id_of(self, value: Value) -> i64:
        """The number here of a value from this or another dataflow of the module."""
        self._check_fresh()
        if value._table is self._table:
            return value.id
        for own in self.values_at(value.instruction, value.index):
            if own == value:
                return own.id
        raise HloError(f"%{value} is not a value of this dataflow, which has other options")


def dataflow_from(graph: CallGraph, *, ssa: bool, rules: Rules) -> Dataflow:
    """Build a `Dataflow` on a call graph, over all threads, that the caller already has."""
    return Dataflow(graph.module, ssa=ssa, rules=rules, _graph=graph)
