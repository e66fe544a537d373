"""Which values must be in the same buffer: XLA's `HloAliasAnalysis`.

>>> module = hloscope.loads('''
... ENTRY main {
...   cache = f32[8] parameter(0)
...   item = f32[1] parameter(1)
...   at = s32[] parameter(2)
...   ROOT updated = f32[8] dynamic-update-slice(cache, item, at)
... }''')
>>> [[str(value) for value in buffer] for buffer in hloscope.Aliasing(module).buffers]
[['cache{}', 'updated{}'], ['item{}'], ['at{}']]

Four things put SSA values in one buffer:

- A loop keeps its state in place, from the initial value to the result.
- The branches of a conditional write their results where the conditional's result is.
- An instruction has an in-place input/output pair (see `in_place`), as `updated` does.
- The module's `input_output_alias` pairs an output with a donated argument.

One pass over the instructions joins them in a union-find, in time close to linear.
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
from hloscope.analysis.values.phi_graph import NO_VALUE
from hloscope.analysis.values.value_table import ValueTable
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, WHILE, InPlace
from hloscope.ir.shape import IndexLike, shape_at
from hloscope.ir.walks import control_flow_callees

# Only a leader that has followers is flagged, so the many buffers of one value need no lookup.
_HAS_FOLLOWERS: Final = -1


@mypyc_attr(acyclic=True)
@final
class Buffer:
    """Values that occupy the same memory, one after another: XLA's `HloBuffer`.

    Attributes:
        id: Its index in `Aliasing.buffers`.
        values: The values, by rising id. Iterating over the buffer gives them too.
    """

    def __init__(self, number: i64, values: tuple[Value, ...]) -> None:
        self.id: Final[i64] = number
        self.values: Final = values

    @property
    def live_out(self) -> bool:
        """Whether the buffer holds part of the entry computation's result."""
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
    """Which values of a module must be in the same buffer: XLA's `HloAliasAnalysis`.

    A computation has one set of buffers however many sites call it, so loops that share a body
    also share the buffers of their state. Pass `dataflow` to build on one that you have.

    Attributes:
        dataflow: The SSA dataflow whose values the buffers hold.
        rules: Whether the rules are the sound ones or XLA's.
    """

    def __init__(
        self, module: Module, *, rules: Rules = "sound", dataflow: Dataflow | None = None
    ) -> None:
        super().__init__(module)
        with collector_paused():
            if dataflow is None:
                dataflow = Dataflow(module, ssa=True, rules=rules)
            require_ssa_dataflow(dataflow, module, rules)
            self.dataflow: Final[Dataflow] = dataflow
            self.rules: Final[Rules] = rules
            self._in_place: Final = InPlaceRules(rules)
            leaders = _BufferPartition(dataflow._table, self._in_place).leaders()
            self._buffer_of: Final[list[Buffer]] = []  # by the id of a value
            self._shared_buffers: Final[list[Buffer]] = []  # those that hold several values
            self._buffers: Final = self._make_buffers(leaders)

    def _make_buffers(self, leaders: list[int]) -> tuple[Buffer, ...]:
        """Make a buffer for each leader and the values that follow it. It overwrites `leaders`."""
        values = self.dataflow._values
        followers: dict[int, list[Value]] = {}
        for value in values:
            leader: i64 = leaders[value.id]
            if leader != value.id:
                followers.setdefault(leader, []).append(value)
                leaders[leader] = _HAS_FOLLOWERS
        buffers: list[Buffer] = []
        for value in values:
            leader = leaders[value.id]
            if 0 <= leader < value.id:
                self._buffer_of.append(self._buffer_of[leader])
                continue
            members: tuple[Value, ...] = (value,)
            if leader == _HAS_FOLLOWERS:
                members = (value, *followers[value.id])
            buffer = Buffer(len(buffers), members)
            buffers.append(buffer)
            if leader == _HAS_FOLLOWERS:
                self._shared_buffers.append(buffer)
            self._buffer_of.append(buffer)
        return tuple(buffers)

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        """Every buffer, by its `id`, which follows the order of their first values."""
        self._check_fresh()
        return self._buffers

    def buffer_of(self, value: Value) -> Buffer:
        """Return the buffer that holds a value."""
        return self._buffer_of[self.dataflow._id_of(value)]

    def buffers_at(self, inst: Instruction, index: IndexLike = ()) -> tuple[Buffer, ...]:
        """Return the buffers that a position may be in.

        There is just one, unless the call sites of a shared computation pass it different ones.
        """
        values = self.dataflow.values_at(inst, index)
        return tuple(dict.fromkeys([self._buffer_of[value.id] for value in values]))


def require_ssa_dataflow(dataflow: Dataflow, module: Module, rules: Rules) -> None:
    """Raise unless `dataflow` is a current SSA dataflow of all of `module`, under `rules`."""
    dataflow._check_fresh()
    if dataflow.module is not module:
        raise HloError(f"the analysis to build on is not of this module, {module._name}")
    if dataflow.rules != rules:
        raise HloError(f"the analysis to build on has the rules {dataflow.rules!r}, not {rules!r}")
    if not dataflow.ssa or dataflow.bitcast_defines_value or dataflow.threads:
        raise HloError("buffers need a dataflow with ssa=True and no other option")


def donations(module: Module) -> list[tuple[Position, Position]]:
    """Return each output in the module's `input_output_alias`, with the argument donated to it.

    It is an error if the attribute names a position that the entry computation does not have.
    """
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
class _BufferPartition:
    """A union-find over the ids of values. A buffer's leader is its value with the lowest id."""

    def __init__(self, table: ValueTable, in_place: InPlaceRules) -> None:
        self._table: Final = table
        self._in_place: Final = in_place
        self._parents: Final = list(range(table.value_count))
        self._joined_sets: Final[set[int]] = set()

    def leaders(self) -> list[int]:
        """Join all values that must share a buffer, and return the leader of each value."""
        table = self._table
        for computation in table.computations:
            instruction = computation._first
            while instruction is not None:
                if instruction._opcode.in_place is not InPlace.NEVER:
                    self._join_in_place_pairs(instruction)
                elif instruction._callees:
                    self._join_control_flow(instruction)
                instruction = instruction._next
        for output, argument in donations(table.module):
            self._join(
                table.set_id_at(output.instruction, output.index),
                table.set_id_at(argument.instruction, argument.index),
            )
        parents = self._parents
        for number in range(table.value_count):  # a parent is lower, so it is already final
            parents[number] = parents[parents[number]]
        return parents

    def _join_in_place_pairs(self, instruction: Instruction) -> None:
        for pair in self._in_place.pairs(instruction):
            operand = instruction._operands[pair.operand_number]
            self._join(
                self._table.set_id_at(instruction, pair.output_index),
                self._table.set_id_at(operand, pair.operand_index),
            )

    def _join_control_flow(self, site: Instruction) -> None:
        if site._opcode is WHILE:
            self._join_positions(site, site._operands[0])
            self._join_positions(site, site.while_body.root)
            for callee in control_flow_callees(site):
                for parameter in callee._parameters:
                    self._join_positions(site, parameter)
        elif site._opcode is CONDITIONAL:
            for branch in control_flow_callees(site):
                self._join_positions(site, branch.root)

    def _join_positions(self, one: Instruction, other: Instruction) -> None:
        """Join the values at each index of two instructions that have the same shape."""
        table = self._table
        for left, right in zip(table.set_ids_in(one), table.set_ids_in(other), strict=True):
            self._join(left, right)

    def _join(self, left: i64, right: i64) -> None:
        """Put all the values of two value sets in one buffer, given the ids of the sets."""
        left = self._join_members(left)
        right = self._join_members(right)
        if left != NO_VALUE and right != NO_VALUE:
            left = self._leader(left)
            right = self._leader(right)
            self._parents[max(left, right)] = min(left, right)

    def _join_members(self, set_id: i64) -> i64:
        """Join the values of one set, and return any one of them, or `NO_VALUE` if it is empty."""
        if set_id < self._table.value_count:
            return set_id
        members = self._table.members(set_id)
        if set_id not in self._joined_sets:
            self._joined_sets.add(set_id)
            for member in members:
                self._join(members[0], member)
        return members[0] if members else NO_VALUE

    def _leader(self, value: i64) -> i64:
        """Return the leader of a value's buffer, halving the path to it."""
        parents = self._parents
        while parents[value] != value:
            parents[value] = parents[parents[value]]
            value = parents[value]
        return value
