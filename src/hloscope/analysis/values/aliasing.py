"""Which values must lie in the same buffer: XLA's `HloAliasAnalysis`.

A union-find over the SSA values, with one pass over the instructions. Loop state
shares a buffer from the initial value to the result, branches share with their
conditional, in-place results with their operands, and outputs with donated arguments.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from hloscope.analysis.base import Analysis, Rules
from hloscope.analysis.position import Position
from hloscope.analysis.values.dataflow import Dataflow, Value
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.analysis.values.value_table import ValueTable
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Flow, InPlace
from hloscope.ir.shape import IndexLike, shape_at
from hloscope.ir.walks import control_flow_callees


@mypyc_attr(acyclic=True)
@final
class Buffer:
    """Values that take turns in one piece of memory: XLA's `HloBuffer`."""

    def __init__(self, number: i64, values: tuple[Value, ...]) -> None:
        self.id: Final[i64] = number  # where it stands in `Aliasing.buffers`
        self.values: Final = values

    @property
    def live_out(self) -> bool:
        """Whether it holds part of the entry's result."""
        return any(value.live_out for value in self.values)

    def __iter__(self) -> Iterator[Value]:
        return iter(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        more = f" and {len(self.values) - 1} more" if len(self.values) > 1 else ""
        return f"<Buffer {self.id}: %{self.values[0]}{more}>"


@final
class Aliasing(Analysis):
    """The buffers of a module. Pass `dataflow` to build on an SSA dataflow that you have.

    A computation has one set of buffers however many sites call it, so loops
    that share a body share their state's buffers.
    """

    def __init__(
        self, module: Module, *, rules: Rules = "sound", dataflow: Dataflow | None = None
    ) -> None:
        super().__init__(module)
        with collector_paused():
            if dataflow is None:
                dataflow = Dataflow(module, ssa=True, rules=rules)
            require_ssa_dataflow(dataflow, module, rules)
            self.dataflow: Final = dataflow
            self.rules: Final[Rules] = rules
            self._in_place: Final = InPlaceRules(rules)
            leaders = _Partition(dataflow._table, self._in_place).leaders()
            self._buffer_of: Final[list[Buffer]] = []
            self._shared_buffers: Final[list[Buffer]] = []  # those with several values
            self._buffers: Final = self._group(leaders)

    def _group(self, leaders: list[int]) -> tuple[Buffer, ...]:
        values = self.dataflow._values
        followers: dict[int, list[Value]] = {}
        for value in values:
            leader: i64 = leaders[value.id]
            if leader != value.id:
                followers.setdefault(leader, []).append(value)
                leaders[leader] = -1  # marks the few values that have to be looked up
        buffers: list[Buffer] = []
        for value in values:
            leader = leaders[value.id]
            if 0 <= leader < value.id:
                self._buffer_of.append(self._buffer_of[leader])
                continue
            members: tuple[Value, ...] = (value,)
            if leader < 0:
                members = (value, *followers[value.id])
            buffer = Buffer(len(buffers), members)
            buffers.append(buffer)
            if leader < 0:
                self._shared_buffers.append(buffer)
            self._buffer_of.append(buffer)
        return tuple(buffers)

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        """Every buffer, in the order of their first values."""
        self._check_fresh()
        return self._buffers

    def buffer_of(self, value: Value) -> Buffer:
        """The buffer that holds a value."""
        return self._buffer_of[self.dataflow._id_of(value)]

    def buffers_at(self, inst: Instruction, index: IndexLike = ()) -> tuple[Buffer, ...]:
        """The buffers that may stand at a position: one, unless a shared callee mixes them."""
        values = self.dataflow.values_at(inst, index)
        return tuple(dict.fromkeys([self._buffer_of[value.id] for value in values]))


def require_ssa_dataflow(dataflow: Dataflow, module: Module, rules: Rules) -> None:
    """Refuse to build on a dataflow that answers another question."""
    dataflow._check_fresh()
    if dataflow.module is not module:
        raise HloError(f"the analysis to build on is not of this module, {module._name}")
    if dataflow.rules != rules:
        raise HloError(f"the analysis to build on has the rules {dataflow.rules!r}, not {rules!r}")
    if not dataflow.ssa or dataflow.bitcast_defines_value or dataflow.threads:
        raise HloError("buffers need a dataflow with ssa=True and no other option")


def donations(module: Module) -> list[tuple[Position, Position]]:
    """The header's `input_output_alias`: each output, and the argument that it overwrites."""
    found: list[tuple[Position, Position]] = []
    for output, number, index, *_ in module._attributes.get("input_output_alias", ()):
        root = module.entry.root
        parameters = module.entry._parameters
        if (
            not 0 <= number < len(parameters)
            or shape_at(parameters[number]._shape, index) is None
            or shape_at(root._shape, output) is None
        ):
            raise HloError(
                f"input_output_alias of {module._name} pairs the output {list(output)} with "
                f"parameter {number} at {list(index)}, but the entry has no such pair"
            )
        found.append((Position(root, output), Position(parameters[number], index)))
    return found


@final
class _Partition:
    """Disjoint sets of values. The leader of a set is its lowest value."""

    def __init__(self, table: ValueTable, in_place: InPlaceRules) -> None:
        self._table: Final = table
        self._in_place: Final = in_place
        self._parents: Final = list(range(table.value_count))
        self._joined_sets: Final[set[int]] = set()

    def leaders(self) -> list[int]:
        table = self._table
        for computation in table.computations:
            instruction = computation._first
            while instruction is not None:
                if instruction._opcode.in_place is not InPlace.NEVER:
                    self._join_overwrites(instruction)
                elif instruction._callees:
                    self._join_control_flow(instruction)
                instruction = instruction._next
        for output, argument in donations(table.module):
            self._join(
                table.set_id_at(output.instruction, output.index),
                table.set_id_at(argument.instruction, argument.index),
            )
        parents = self._parents
        for number in range(table.value_count):  # parents are lower, and so already final
            parents[number] = parents[parents[number]]
        return parents

    def _join_overwrites(self, instruction: Instruction) -> None:
        for pair in self._in_place.pairs(instruction):
            operand = instruction._operands[pair.operand_number]
            self._join(
                self._table.set_id_at(instruction, pair.output_index),
                self._table.set_id_at(operand, pair.operand_index),
            )

    def _join_control_flow(self, site: Instruction) -> None:
        if site._opcode.flow is Flow.WHILE:
            self._join_trees(site, site._operands[0])
            self._join_trees(site, site._callees[0].root)
            for callee in control_flow_callees(site):
                for parameter in callee._parameters:
                    self._join_trees(site, parameter)
        elif site._opcode.flow is Flow.CONDITIONAL:
            for branch in control_flow_callees(site):
                self._join_trees(site, branch.root)

    def _join_trees(self, one: Instruction, other: Instruction) -> None:
        table = self._table
        for left, right in zip(table.set_ids_in(one), table.set_ids_in(other), strict=True):
            self._join(left, right)

    def _join(self, left: i64, right: i64) -> None:
        """Put all values of two holdings in one set."""
        left = self._stand_in(left)
        right = self._stand_in(right)
        if left >= 0 and right >= 0:
            left = self._leader(left)
            right = self._leader(right)
            self._parents[max(left, right)] = min(left, right)

    def _stand_in(self, holding: i64) -> i64:
        """A value of the holding, which the others have joined; or -1 if it has none."""
        if holding < self._table.value_count:
            return holding
        members = self._table.members(holding)
        if holding not in self._joined_sets:
            self._joined_sets.add(holding)
            for member in members:
                self._join(members[0], member)
        return members[0] if members else -1

    def _leader(self, value: i64) -> i64:
        parents = self._parents
        while parents[value] != value:
            parents[value] = parents[parents[value]]
            value = parents[value]
        return value
