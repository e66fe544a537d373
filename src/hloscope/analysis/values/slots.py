"""The first half of the dataflow: one pass that says what stands at every position.

All positions lie in one flat list of cells, an instruction's in pre-order from
its own start. An instruction that only forwards starts inside its operand's run,
and so costs the same however wide it is. Where flows meet (callee parameters,
loops and conditionals) the cell names a *merge*, for `phi` to resolve.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from hloscope.analysis import async_chains
from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.position import Position
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CallContext, Flow
from hloscope.ir.shape import Index
from hloscope.ir.verify import require_well_formed
from hloscope.ir.walks import control_flow_callees

_NO_VALUE: Final = ~0


def defines_every_position(instruction: Instruction) -> bool:
    """Whether an instruction has a new value at each of its positions, wherever it stands."""
    opcode = instruction._opcode
    return (opcode.flow is Flow.COMPUTE and opcode.forwarding is None) or opcode.flow is Flow.FUSION


@mypyc_attr(acyclic=True)
@final
class Merge:
    """A position that holds whatever its inputs hold. Inputs are cells."""

    def __init__(self, instruction: Instruction | None, index: Index, may_be_phi: bool) -> None:
        self.instruction: Final = instruction
        self.index: Final = index
        self.may_be_phi = may_be_phi
        self.inputs: Final[list[int]] = []


@final
class SlotTable:
    """The cells of a module. A cell is the number of a value, or `~n` for merge number `n`."""

    def __init__(
        self, graph: CallGraph, threads: frozenset[str], bitcast_defines_value: bool, sound: bool
    ) -> None:
        module = graph.module
        require_well_formed(module)
        self._threads: Final = threads
        self._bitcast_defines_value: Final = bitcast_defines_value
        self._sound: Final = sound
        self._chains: Final = async_chains.AsyncChains()
        self._in_both_contexts: Final[set[Computation]] = set()
        self.computations: Final[list[Computation]] = []
        self.starts: Final[list[int]] = [-1] * module._instruction_ids
        self.cells: Final[list[int]] = []
        self.merges: Final = [Merge(None, (), False)]  # the first has no inputs: `_NO_VALUE`
        # The defining position of each value.
        self.definers: Final[list[Instruction]] = []
        self.defined_at: Final[list[Index]] = []

        for node in reversed(graph._callers_first):
            if self._includes(node.computation):
                self._add_computation(node.computation, node.context)

    def _includes(self, computation: Computation) -> bool:
        return not self._threads or computation._thread in self._threads

    def _add_computation(self, computation: Computation, context: CallContext) -> None:
        self.computations.append(computation)
        if context is CallContext.BOTH:
            self._in_both_contexts.add(computation)
        is_fed = context is not CallContext.EMBEDDED and self._is_fed(computation)
        instruction = computation._first
        while instruction is not None:
            flow = instruction._opcode.flow
            if defines_every_position(instruction):
                self._define_all(instruction)
            elif flow is Flow.PARAMETER and is_fed:
                self._add_fed_parameter(instruction, context is CallContext.BOTH)
            else:
                self._add(instruction, flow)
            instruction = instruction._next

    def _is_fed(self, computation: Computation) -> bool:
        for site in computation._caller_sites:
            if self._includes(site.parent) and computation in control_flow_callees(site):
                return True
        return False

    def _add(self, instruction: Instruction, flow: Flow) -> None:
        if flow is Flow.PARAMETER:
            self._define_all(instruction)
        elif flow is Flow.ELEMENT:
            operand = instruction._operands[0]
            offset = operand._shape._offsets[instruction._number]
            self.starts[instruction._id] = self.starts[operand._id] + offset
        elif flow is Flow.BITCAST and self._bitcast_defines_value:
            self._define_all(instruction)
        elif flow is Flow.BITCAST or flow is Flow.FORWARD:
            self._share(instruction, instruction._operands[0])
        elif flow is Flow.TUPLE or flow is Flow.COPY:
            self._add_shallow(instruction, flow is Flow.COPY)
        elif flow is Flow.CALL:
            self._add_call(instruction)
        elif flow is Flow.WHILE:
            self._add_while(instruction)
        elif flow is Flow.CONDITIONAL:
            self._add_conditional(instruction)
        else:
            self._add_asynchronous(instruction)

    def _new_value(self, instruction: Instruction, index: Index) -> i64:
        self.definers.append(instruction)
        self.defined_at.append(index)
        return len(self.definers) - 1

    def _define_all(self, instruction: Instruction) -> None:
        self.starts[instruction._id] = len(self.cells)
        if instruction._shape.node_count == 1:
            self.cells.append(self._new_value(instruction, ()))
        else:
            for index in instruction._shape.indices:
                self.cells.append(self._new_value(instruction, index))

    def _share(self, instruction: Instruction, source: Instruction) -> None:
        if instruction._shape.node_count == source._shape.node_count:
            self.starts[instruction._id] = self.starts[source._id]
        else:  # XLA answers for a bitcast that changes the nesting, and loses the elements
            self._add_merges(instruction, False)
            self.cells[self.starts[instruction._id]] = self.cells[self.starts[source._id]]

    def _add_shallow(self, instruction: Instruction, is_copy: bool) -> None:
        """A new top level over the operands, or for a copy over the operand's elements."""
        skipped: i64 = 1 if is_copy else 0
        cells = self.cells
        self.starts[instruction._id] = len(cells)
        cells.append(self._new_value(instruction, ()))
        for operand in instruction._operands:
            start: i64 = self.starts[operand._id]
            for node in range(skipped, operand._shape.node_count):
                cells.append(cells[start + node])

    def _add_merges(self, instruction: Instruction, may_be_phi: bool) -> None:
        self.starts[instruction._id] = len(self.cells)
        for index in instruction._shape.indices:
            self.cells.append(~len(self.merges))
            self.merges.append(Merge(instruction, index, may_be_phi))

    def _add_fed_parameter(self, parameter: Instruction, also_embedded: bool) -> None:
        self._add_merges(parameter, False)
        if also_embedded:  # XLA gives up here. The embedded calls bring a value of their own.
            for merge in self.merges[-parameter._shape.node_count :]:
                merge.inputs.append(self._new_value(parameter, merge.index))

    def _feed(self, target: Instruction, source: Instruction, may_be_phi: bool) -> None:
        """Let `source` flow into the merges of `target`, if it has any."""
        into: i64 = self.starts[target._id]
        out_of: i64 = self.starts[source._id]
        if into < 0 or out_of < 0 or self.cells[into] >= 0:
            return
        may_be_phi = may_be_phi and target._parent not in self._in_both_contexts
        count: i64 = min(target._shape.node_count, source._shape.node_count)
        for node in range(count):
            merge = self.merges[~self.cells[into + node]]
            merge.inputs.append(self.cells[out_of + node])
            merge.may_be_phi = merge.may_be_phi or may_be_phi

    def _pass(
        self, callee: Computation, number: int, source: Instruction, may_be_phi: bool
    ) -> None:
        if 0 <= number < len(callee._parameters):
            self._feed(callee._parameters[number], source, may_be_phi)

    def _add_call(self, call: Instruction) -> None:
        callee = call._callees[0]
        for number, operand in enumerate(call._operands):
            self._pass(callee, number, operand, False)
        if self._includes(callee):
            self._share(call, callee.root)
        elif self._sound:
            self._define_all(call)
        else:
            self._add_merges(call, False)

    def _add_while(self, loop: Instruction) -> None:
        self._add_merges(loop, True)
        for source in (loop._operands[0], loop._callees[0].root):
            self._feed(loop, source, True)
            for callee in control_flow_callees(loop):
                self._pass(callee, 0, source, True)

    def _add_conditional(self, conditional: Instruction) -> None:
        self._add_merges(conditional, True)
        fed: set[Computation] = set()
        operands = conditional._operands[1:]
        for branch, operand in zip(control_flow_callees(conditional), operands, strict=True):
            self._feed(conditional, branch.root, True)
            if self._sound or branch not in fed:  # XLA feeds a repeated branch only once
                self._pass(branch, 0, operand, True)
            fed.add(branch)

    def _add_asynchronous(self, instruction: Instruction) -> None:
        wrapped = self._chains.wrapped_by(instruction)
        opaque = wrapped is not None and not self._includes(wrapped)
        if wrapped is not None:
            for number, operand in self._chains.bound_here(instruction):
                self._pass(wrapped, number, operand, False)
        self.starts[instruction._id] = len(self.cells)
        for index in instruction._shape.indices:
            source = self._chains.source_of(instruction, index, opaque)
            self.cells.append(self._handed_over(instruction, index, source))

    def _handed_over(self, instruction: Instruction, index: Index, source: Position | None) -> int:
        if async_chains.has_no_value(instruction, index, self._sound):
            return _NO_VALUE
        if source is None:
            return self._new_value(instruction, index)
        origin = source.instruction
        return self.cells[self.starts[origin._id] + origin._shape.node_number(source.index)]
