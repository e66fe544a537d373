"""Which values each position may hold, and what uses them: XLA's `HloDataflowAnalysis`.

A *position* is an instruction and an index into its shape. A *value* is defined at one position,
and tuples, calls and control flow forward it to others. Where paths meet, a position has a set of
possible values. In SSA form, a loop or conditional defines one new value there instead, a *phi*.

>>> module = hloscope.loads('''
... body {
...   state = f32[] parameter(0)
...   ROOT doubled = f32[] add(state, state)
... }
... condition {
...   seen = f32[] parameter(0)
...   ROOT again = pred[] is-finite(seen)
... }
... ENTRY main {
...   x = f32[] parameter(0)
...   ROOT loop = f32[] while(x), condition=condition, body=body
... }''')
>>> dataflow = hloscope.Dataflow(module)
>>> dataflow.values_at(module.instruction("state"))
(<Value %doubled{}>, <Value %x{}>)
>>> sorted(str(use) for use in dataflow.value_at(module.instruction("x")).uses)
['again, operand 0', 'doubled, operand 0', 'doubled, operand 1', 'loop, operand 0']
>>> hloscope.Dataflow(module, ssa=True).values_at(module.instruction("state"))
(<Value %state{} (phi)>,)

XLA propagates value sets with a worklist until nothing changes. This takes three steps instead,
each with a file that explains it:

1. `slots` visits each instruction once, and settles every position but those where paths meet.
2. `merges` solves those positions, and has `phi_graph` remove the redundant phis.
3. `value_table` holds the result, and inverts it to give each value's positions and uses.

The time is close to linear in the positions, plus the sizes of the distinct value sets.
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
from hloscope.analysis.values.slots import NO_SLOT, SlotTable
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
    """An array, a token or a tuple's table of pointers: XLA's `HloValue`.

    A value is named by its defining position. Two with the same defining position are equal, so
    a value from one analysis of a module can be looked up in another.

    Attributes:
        id: Its index in `Dataflow.values`.
    """

    def __init__(self, table: ValueTable, number: i64) -> None:
        self._table: Final = table
        self.id: Final[i64] = number

    @property
    def instruction(self) -> Instruction:
        """The instruction that defines the value."""
        return self._table.definers[self.id]

    @property
    def index(self) -> Index:
        """The index at which the value is defined, in the shape of its `instruction`."""
        return self._table.defined_at[self.id]

    @property
    def defining_position(self) -> Position:
        """The value's `instruction` and `index`, as a position."""
        return Position(self.instruction, self.index)

    @property
    def shape(self) -> Shape:
        """The shape at the defining position."""
        return self.instruction._shape.subshape(self.index)

    @property
    def positions(self) -> tuple[Position, ...]:
        """Every position that may hold the value, beginning with the defining one."""
        return self._table.positions_of(self.id)

    @property
    def uses(self) -> tuple[Use, ...]:
        """Every place where an instruction reads the value, in the sense of XLA's `HloUse`.

        Calls, loops and roots count as readers. Packing the value into a tuple or taking it out
        of one does not.
        """
        return self._table.uses_of(self.id)

    @property
    def is_phi(self) -> bool:
        """Whether the value stands for several that meet at a loop or conditional, in SSA form."""
        return self.id >= self._table.first_phi

    @property
    def live_out(self) -> bool:
        """Whether the value may be part of the entry computation's result."""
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
    """The values of a module, and the positions that may hold each: XLA's `HloDataflowAnalysis`.

    Attributes:
        ssa: Whether values that meet at a loop or conditional become one phi.
        bitcast_defines_value: Whether a bitcast defines a value, or forwards its operand's.
        threads: The execution threads whose computations are analysed. It is empty for all.
        rules: `"sound"`, or `"xla"` for XLA's answer in the few cases where XLA loses a value.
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
        self.threads: Final[frozenset[str]] = thread_set(threads)
        self.rules: Final[Rules] = rules
        with collector_paused():
            graph = _graph or CallGraph(module)
            slots = SlotTable(graph, self.threads, bitcast_defines_value, sound)
            table = ValueTable(module, slots, ssa, sound)
            self._table: Final = table
            self._values: Final = tuple([Value(table, n) for n in range(table.value_count)])

    @property
    def values(self) -> tuple[Value, ...]:
        """Every value, by its `id`. Callees come before their callers, and phis last."""
        self._check_fresh()
        return self._values

    def values_at(self, inst: Instruction, index: IndexLike = ()) -> tuple[Value, ...]:
        """Return the values that a position may hold: XLA's `GetValueSet`.

        It is an error if the instruction is on a thread that was not analysed.
        """
        if self._table.first_slots[self._instruction_id(inst)] == NO_SLOT:
            thread = inst.parent._thread
            raise HloError(f"%{inst._name} is on the thread '{thread}', which was not analysed")
        ids = self._table.members(self._table.set_id_at(inst, as_index(index)))
        return tuple([self._values[each] for each in ids])

    def value_at(self, inst: Instruction, index: IndexLike = ()) -> Value:
        """Return the one value at a position. It is an error if there are several, or none."""
        values = self.values_at(inst, index)
        if len(values) != 1:
            names = listing([f"%{value}" for value in values]) or "no value"
            raise HloError(f"%{Position(inst, as_index(index))} holds {names}; use values_at()")
        return values[0]

    def _renew(self) -> None:
        super()._renew()
        self._table._renew()

    def _id_of(self, value: Value) -> i64:
        """Return the id in this dataflow of a value from any dataflow of the module."""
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


def table_of(dataflow: Dataflow) -> ValueTable:
    """Return a dataflow's tables, which stay linear where listing every answer would not."""
    dataflow._check_fresh()
    return dataflow._table
