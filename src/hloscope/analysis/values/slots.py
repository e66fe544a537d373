"""Step 1 of the dataflow: one pass that gives every position a slot and says what it holds.

All positions share one flat list of *slots*. The nodes of an instruction's shape take consecutive
slots in pre-order, beginning at its *first slot*. A slot holds the id of a value or, at a callee's
parameter, a `while` or a `conditional`, a *merge*: a list of inputs that step 2 resolves.
For example, counting slots and values from the start of a computation:

| Instruction | First slot | Its slots hold |
| --- | --- | --- |
| `a = f32[] constant(1)` | 0 | value 0 |
| `b = f32[] constant(2)` | 1 | value 1 |
| `t = (f32[], f32[]) tuple(a, b)` | 2 | value 2 (the tuple's own table), value 0, value 1 |
| `e = f32[] get-tuple-element(t), index=1` | 4 | value 1 |
| `w = (f32[], f32[]) while(t), ...` | 5 | three merges, each of `t` and the body's root |

Here `e` has no slots of its own: it points into those of `t`. Every instruction that only
forwards its operand does so, and therefore takes constant time however wide its shape is.

Callees are visited before their callers, so a call site finds the slots of the root that it
returns, and adds its operands to the merges of the parameters. The time is linear in the slots.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, TypeAlias, final

from librt.vecs import append, vec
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

Ref: TypeAlias = int
"""What a slot holds: the id of a value or, if negative, `~n` for merge number `n`.

Plain ints keep the table flat: a slot is copied without allocating, and resolved in place.
"""

NO_SLOT: Final = -1
"""The first slot of an instruction whose execution thread is not analysed."""

_EMPTY_SET: Final = ~0  # merge 0, which has no inputs


def defines_every_position(instruction: Instruction) -> bool:
    """Return whether the opcode alone says that every position of `instruction` is a new value."""
    opcode = instruction._opcode
    return (opcode.flow is Flow.COMPUTE and opcode.forwarding is None) or opcode.flow is Flow.FUSION


@mypyc_attr(acyclic=True)
@final
class Merge:
    """A position that holds the union of the value sets of its inputs.

    If `may_be_phi`, the SSA form puts a phi here instead, unless the phi turns out to be redundant.
    """

    def __init__(self, instruction: Instruction | None, index: Index, may_be_phi: bool) -> None:
        self.instruction: Final = instruction  # `None` only for the merge behind `_EMPTY_SET`
        self.index: Final = index
        self.may_be_phi = may_be_phi
        self.inputs: Final[list[Ref]] = []


@final
class SlotTable:
    """The slots, values and merges of a module, filled in on construction."""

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
        self.computations: Final[list[Computation]] = []  # those analysed, callees first
        self.first_slots: Final = vec[i64]([NO_SLOT] * module._instruction_ids)
        self.refs = vec[i64](capacity=module._instruction_ids)  # a `Ref` for each slot
        # The instructions that may hold values which they do not define, callees first.
        self.holders: Final[list[Instruction]] = []
        self.merges: Final = [Merge(None, (), False)]
        # The instruction and the index at which each value is defined, by its id.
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
        is_called = context is not CallContext.EMBEDDED and self._is_called(computation)
        instruction = computation._first
        while instruction is not None:
            flow = instruction._opcode.flow
            if defines_every_position(instruction) or (flow is Flow.PARAMETER and not is_called):
                self._define_all(instruction)
            else:
                self.holders.append(instruction)
                self._add_holder(instruction, flow)
            instruction = instruction._next

    def _is_called(self, computation: Computation) -> bool:
        """Return whether an analysed instruction calls `computation` as control flow."""
        for site in computation._caller_sites:
            if self._includes(site.parent) and computation in control_flow_callees(site):
                return True
        return False

    def _add_holder(self, instruction: Instruction, flow: Flow) -> None:
        """Give slots to an instruction that values flow through."""
        if flow is Flow.PARAMETER:
            self._add_called_parameter(instruction, instruction._parent in self._in_both_contexts)
        elif flow is Flow.ELEMENT:
            operand = instruction._operands[0]
            offset = operand._shape._offsets[instruction._number]
            self.first_slots[instruction._id] = self.first_slots[operand._id] + offset
        elif flow is Flow.BITCAST and self._bitcast_defines_value:
            self._define_all(instruction)
        elif flow is Flow.BITCAST or flow is Flow.FORWARD:
            self._forward(instruction, instruction._operands[0])
        elif flow is Flow.TUPLE or flow is Flow.COPY:
            self._add_tuple_or_copy(instruction, flow is Flow.COPY)
        elif flow is Flow.CALL:
            self._add_call(instruction)
        elif flow is Flow.WHILE:
            self._add_while(instruction)
        elif flow is Flow.CONDITIONAL:
            self._add_conditional(instruction)
        else:
            self._add_async(instruction)

    def _add_slot(self, ref: i64) -> None:
        self.refs = append(self.refs, ref)

    def _define_value(self, instruction: Instruction, index: Index) -> i64:
        """Create the value that is defined at a position, and return its id."""
        self.definers.append(instruction)
        self.defined_at.append(index)
        return len(self.definers) - 1

    def _define_all(self, instruction: Instruction) -> None:
        """Define a new value at every position of `instruction`."""
        self.first_slots[instruction._id] = len(self.refs)
        if instruction._shape.node_count == 1:
            self._add_slot(self._define_value(instruction, ()))
        else:
            for index in instruction._shape.indices:
                self._add_slot(self._define_value(instruction, index))

    def _forward(self, instruction: Instruction, source: Instruction) -> None:
        """Let `instruction` hold what `source` holds, by pointing it at the same slots."""
        if instruction._shape.node_count == source._shape.node_count:
            self.first_slots[instruction._id] = self.first_slots[source._id]
        else:
            # A bitcast that changes the nesting: XLA forwards the top level and nothing below it.
            self._add_merges(instruction, False)
            self.refs[self.first_slots[instruction._id]] = self.refs[self.first_slots[source._id]]

    def _add_tuple_or_copy(self, instruction: Instruction, is_copy: bool) -> None:
        """Define a new value at the top level, and forward the operands' values below it."""
        skipped: i64 = 1 if is_copy else 0
        self.first_slots[instruction._id] = len(self.refs)
        self._add_slot(self._define_value(instruction, ()))
        for operand in instruction._operands:
            start: i64 = self.first_slots[operand._id]
            for node in range(skipped, operand._shape.node_count):
                self._add_slot(self.refs[start + node])

    def _add_merges(self, instruction: Instruction, may_be_phi: bool) -> None:
        """Give each position of `instruction` a merge that has no inputs yet."""
        self.first_slots[instruction._id] = len(self.refs)
        for index in instruction._shape.indices:
            self._add_slot(~len(self.merges))
            self.merges.append(Merge(instruction, index, may_be_phi))

    def _add_called_parameter(self, parameter: Instruction, also_embedded: bool) -> None:
        """Give a parameter merges, to which the call sites add their operands later."""
        self._add_merges(parameter, False)
        if also_embedded:
            # XLA refuses such a module. Here, one more value stands for the embedded calls.
            for merge in self.merges[-parameter._shape.node_count :]:
                merge.inputs.append(self._define_value(parameter, merge.index))

    def _connect(self, target: Instruction, source: Instruction, may_be_phi: bool) -> None:
        """Add each position of `source` to the inputs of the merge at the same index of `target`.

        It does nothing if either is not analysed, or if `target` defines its own values.
        """
        into: i64 = self.first_slots[target._id]
        out_of: i64 = self.first_slots[source._id]
        if into == NO_SLOT or out_of == NO_SLOT or self.refs[into] >= 0:
            return
        may_be_phi = may_be_phi and target._parent not in self._in_both_contexts
        count: i64 = min(target._shape.node_count, source._shape.node_count)
        for node in range(count):
            merge = self.merges[~self.refs[into + node]]
            merge.inputs.append(self.refs[out_of + node])
            merge.may_be_phi = merge.may_be_phi or may_be_phi

    def _pass_argument(
        self, callee: Computation, number: int, source: Instruction, may_be_phi: bool
    ) -> None:
        if 0 <= number < len(callee._parameters):
            self._connect(callee._parameters[number], source, may_be_phi)

    def _add_call(self, call: Instruction) -> None:
        """Forward the callee's root. If it is not analysed, XLA leaves the call without values."""
        callee = call._callees[0]
        for number, operand in enumerate(call._operands):
            self._pass_argument(callee, number, operand, False)
        if self._includes(callee):
            self._forward(call, callee.root)
        elif self._sound:
            self._define_all(call)
        else:
            self._add_merges(call, False)

    def _add_while(self, loop: Instruction) -> None:
        """Merge the initial state with the body's result, at the loop and at both parameters."""
        self._add_merges(loop, True)
        for source in (loop._operands[0], loop.while_body.root):
            self._connect(loop, source, True)
            for callee in control_flow_callees(loop):
                self._pass_argument(callee, 0, source, True)

    def _add_conditional(self, conditional: Instruction) -> None:
        """Pass each branch its operand, and merge the roots of the branches."""
        self._add_merges(conditional, True)
        connected: set[Computation] = set()
        operands = conditional._operands[1:]
        for branch, operand in zip(control_flow_callees(conditional), operands, strict=True):
            self._connect(conditional, branch.root, True)
            if self._sound or branch not in connected:  # XLA skips a repeated branch
                self._pass_argument(branch, 0, operand, True)
            connected.add(branch)

    def _add_async(self, instruction: Instruction) -> None:
        """Give slots to a start, an update or a done, by the rules in `async_chains`."""
        wrapped = self._chains.wrapped_by(instruction)
        is_opaque = wrapped is not None and not self._includes(wrapped)
        if wrapped is not None:
            for number, operand in self._chains.bound_here(instruction):
                self._pass_argument(wrapped, number, operand, False)
        self.first_slots[instruction._id] = len(self.refs)
        for index in instruction._shape.indices:
            source = self._chains.source_of(instruction, index, is_opaque)
            self._add_slot(self._async_ref(instruction, index, source))

    def _async_ref(self, instruction: Instruction, index: Index, source: Position | None) -> Ref:
        """Return what one position of an async instruction holds, given what it forwards."""
        if async_chains.has_no_value(instruction, index, self._sound):
            return _EMPTY_SET
        if source is None:
            return self._define_value(instruction, index)
        origin = source.instruction
        return self.refs[self.first_slots[origin._id] + origin._shape.node_number(source.index)]
