"""The search behind `Liveness`, and the two sets of rules that it can follow.

It works backwards from the entry's result and the side effects, and finds two kinds of fact:

- An instruction *runs*. Then it needs some inputs whichever of its results are wanted: an `add`
  needs its operands, a `while` its condition, and a `conditional` its selector.
- A position is *live*. Then its instruction runs, and if that only forwards the position, the
  positions that it comes from are live too.

Here a position is an instruction and a *node*, the pre-order number of an index in its shape. Each
position is pushed once and pushes only its own sources. So the time is linear even for a loop with
thousands of state elements, where a mask for each instruction would be copied for each element.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import Final, TypeAlias, final

from mypy_extensions import i64

from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.effects import SideEffects
from hloscope.analysis.liveness.twins import twin_outputs
from hloscope.analysis.prefetches import prefetches_for_next_run
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, CallContext, Flow
from hloscope.ir.partial import open_computations
from hloscope.ir.walks import reached_from

NO_CAUSE: Final = -1
"""In place of a step of the search: the position is live as a result or as a side effect."""

Demands: TypeAlias = Callable[[Instruction], list[tuple[Instruction, bool]]]
"""Lists further instructions that are live whenever the given one runs.

Each comes with `True` if all of its positions are live, and `False` if only the index `{}` is.
"""

_Arguments: TypeAlias = list[Instruction]  # what one call passes for each parameter

# The flags of an instruction. Most shapes are arrays, for which this one byte says everything.
_LIVE: Final = 1  # at index {}, as it is whenever any index is live
_WHOLLY_LIVE: Final = 2
_RUNS: Final = 4


def followed_flow(instruction: Instruction, sound: bool) -> Flow:
    """Return how liveness passes through an instruction, under the sound rules or XLA's.

    `Flow.COMPUTE` means that it is not followed index by index, so all the operands are needed.
    """
    flow = instruction._opcode.flow
    if flow is Flow.COMPUTE or flow is Flow.PARAMETER:
        return flow
    if instruction._attributes._has_unknown:
        return Flow.COMPUTE
    if flow is Flow.ELEMENT or flow is Flow.TUPLE or flow is Flow.WHILE or flow is Flow.CALL:
        return flow
    if not sound:
        return Flow.COMPUTE
    if flow is Flow.COPY or flow is Flow.FORWARD:
        return Flow.FORWARD
    if flow is Flow.FUSION:
        # The emitter of a custom fusion, or of an unknown kind, may read any of its operands.
        kind = instruction.fusion_kind
        is_followed = kind in ("kLoop", "kInput", "kOutput") and not twin_outputs(instruction)
        return Flow.CALL if is_followed else Flow.COMPUTE
    return flow if flow is Flow.CONDITIONAL else Flow.COMPUTE


@final
class SearchTree:
    """The record of a breadth-first search, from which shortest chains can be read.

    Step `i` found `positions[i]` live because of the earlier step `causes[i]`, which is `NO_CAUSE`
    for a result or a side effect. `steps` maps each position back to its step.
    """

    def __init__(self) -> None:
        self.positions: Final[list[tuple[Instruction, int]]] = []
        self.causes: Final[list[int]] = []
        self.steps: Final[dict[tuple[Instruction, int], int]] = {}


@final
class Solver:
    """Finds everything that is live, on construction.

    It follows XLA's rules if it is given the call graph, which only those need. Given a `tree` to
    fill, it searches breadth first. Otherwise it searches depth first, which stays in the cache.
    """

    def __init__(
        self,
        effects: SideEffects,
        graph: CallGraph | None,
        demands: Demands | None,
        tree: SearchTree | None = None,
    ) -> None:
        module = effects.module
        self._effects: Final = effects
        self._sound: Final = graph is None
        self._demands: Final = demands
        self._tree: Final = tree
        # The stack of positions, as two lists so that no pair is allocated for each.
        self._pending: Final[list[Instruction]] = []
        self._pending_nodes: Final[list[int]] = []
        self._flags: Final = bytearray(module._instruction_ids)
        self._live_nodes: Final[dict[Instruction, bytearray]] = {}  # for tuples only
        # By the id of a computation, the arguments of each call that its parameters make live.
        self._arguments: Final[list[list[_Arguments] | None]] = [None] * module._computation_ids
        self._graph: Final = graph
        self._callers_visited: Final = bytearray(module._computation_ids)
        self._mark_all_live(module.entry.root, NO_CAUSE)
        self._mark_effects_live(effects)
        if self._sound:
            for prefetch in prefetches_for_next_run(module.entry):
                self._mark_all_live(prefetch, NO_CAUSE)
        self._search(0)
        # What is missing from a partial module may read anything. True chains are found first.
        searched: i64 = 0 if tree is None else len(tree.positions)
        for computation in open_computations(module):
            for instruction in computation.instructions:
                self._mark_all_live(instruction, NO_CAUSE)
        self._search(searched)

    def runs(self, instruction: Instruction) -> bool:
        """Return whether the instruction is needed, for a result or for a side effect."""
        return bool(self._flags[instruction._id] & _RUNS)

    def is_wholly_live(self, instruction: Instruction) -> bool:
        """Return whether all nodes were found live at once. If not, they may still all be live."""
        return bool(self._flags[instruction._id] & _WHOLLY_LIVE)

    def is_live(self, instruction: Instruction, node: i64) -> bool:
        """Return whether the position with this pre-order number in the shape is live."""
        if not node:
            return bool(self._flags[instruction._id] & _LIVE)
        inner = self._live_nodes.get(instruction)
        return inner is not None and inner[node] != 0

    def _mark_effects_live(self, effects: SideEffects) -> None:
        """Start from the side effects.

        The sound rules take those that the entry reaches, and run every call above them. XLA's
        take all of them, and leave their callers to `_visit_callers_as_xla`.
        """
        entry = effects.module.entry
        reached = {entry, *reached_from(entry)} if self._sound and effects._direct else None
        for effect in effects._direct:
            if reached is None or effect._parent in reached:
                self._mark_all_live(effect, NO_CAUSE)
        if reached is not None:
            for instruction, effect in effects._of_instruction.items():
                if instruction._parent in reached:
                    self._mark_running(
                        instruction, followed_flow(instruction, True), self._step(effect, 0)
                    )

    def _search(self, first_step: i64) -> None:
        """Visit positions until none is left: from the stack, or in the order of the tree."""
        while self._pending:
            self._visit(self._pending.pop(), self._pending_nodes.pop(), NO_CAUSE)
        step: i64 = first_step
        while self._tree is not None and step < len(self._tree.positions):  # grows meanwhile
            instruction, node = self._tree.positions[step]
            self._visit(instruction, node, step)
            step += 1

    def _visit(self, instruction: Instruction, node: i64, step: i64) -> None:
        flow = followed_flow(instruction, self._sound)
        if not node:
            self._mark_running(instruction, flow, step)
        if flow is not Flow.COMPUTE:
            self._mark_sources_live(instruction, node, flow, step)

    def _mark_running(self, instruction: Instruction, flow: Flow, cause: i64) -> None:
        """Mark what an instruction needs in order to run, whichever of its results are wanted."""
        flags: i64 = self._flags[instruction._id]
        if flags & _RUNS:
            return
        self._flags[instruction._id] = flags | _RUNS
        operands = instruction._operands
        if flow is Flow.COMPUTE:
            for operand in operands:
                self._mark_all_live(operand, cause)
            for callee in instruction._callees:
                self._mark_all_live(callee.root, cause)
        elif flow is Flow.ELEMENT:
            self._mark_live(operands[0], 0, cause)
        elif flow is Flow.FORWARD:
            for token in operands[1:]:
                self._mark_all_live(token, cause)
        elif flow is Flow.WHILE:
            self._mark_all_live(instruction.while_condition.root, cause)
        elif flow is Flow.CONDITIONAL:
            self._mark_all_live(operands[0], cause)
        if self._demands is not None:
            for needed, wholly in self._demands(instruction):
                if wholly:
                    self._mark_all_live(needed, cause)
                else:
                    self._mark_live(needed, 0, cause)
        if self._graph is not None:
            self._visit_callers_as_xla(self._graph, instruction.parent, cause)
        elif flow is Flow.CALL or flow is Flow.WHILE or flow is Flow.CONDITIONAL:
            for number, callee in enumerate(instruction._callees):
                self._connect(callee, _arguments_at(instruction, flow, number))

    def _mark_sources_live(
        self, instruction: Instruction, node: i64, flow: Flow, step: i64
    ) -> None:
        """Mark the positions from which one live position takes its value."""
        operands = instruction._operands
        if flow is Flow.ELEMENT:
            self._mark_live(
                operands[0], operands[0]._shape._offsets[instruction._number] + node, step
            )
        elif flow is Flow.PARAMETER:
            calls = self._arguments[instruction.parent._id]
            if calls is not None:
                for arguments in calls:
                    self._mark_live(arguments[instruction._number], node, step)
        elif flow is Flow.TUPLE:
            offsets = instruction._shape._offsets
            # In a tuple of arrays, the element follows from the node without a search.
            is_flat = instruction._shape.node_count == len(offsets) + 1
            element: i64 = node - 1 if is_flat else bisect_right(offsets, node) - 1
            if node:
                self._mark_live(operands[element], node - offsets[element], step)
        elif flow is Flow.FORWARD:
            self._mark_live(operands[0], node, step)
        elif flow is Flow.WHILE:
            self._mark_live(operands[0], node, step)
            self._mark_live(instruction.while_body.root, node, step)
        else:
            for callee in instruction._callees:
                self._mark_live(callee.root, node, step)

    def _visit_callers_as_xla(self, graph: CallGraph, computation: Computation, cause: i64) -> None:
        """Apply XLA's rule that anything live in a computation involves all callers, dead or not.

        XLA applies it only to computations that are called as control flow and in no other way.
        """
        if self._callers_visited[computation._id]:
            return
        self._callers_visited[computation._id] = 1
        node = graph.node(computation)
        if node._context is not CallContext.CONTROL_FLOW:
            return
        for caller in node.caller_sites:
            site = caller.instruction
            flow = followed_flow(site, False)
            if site._opcode is CONDITIONAL:
                self._mark_live(site, 0, cause)
            elif flow is not Flow.COMPUTE:
                self._connect(computation, _arguments_at(site, flow, 0))
                if flow is Flow.WHILE:
                    self._mark_all_live(site.while_condition.root, cause)

    def _connect(self, callee: Computation, arguments: _Arguments) -> None:
        """Let the callee's live parameters, present and future, make a call's arguments live."""
        calls = self._arguments[callee._id]
        if calls is None:
            self._arguments[callee._id] = [arguments]
        else:
            calls.append(arguments)
        for parameter in callee._parameters:
            if self.is_live(parameter, 0):
                for node in range(parameter._shape.node_count):
                    if self.is_live(parameter, node):
                        self._mark_live(
                            arguments[parameter._number], node, self._step(parameter, node)
                        )

    def _mark_live(self, instruction: Instruction, node: i64, cause: i64) -> None:
        """Mark one position live, and with it the index `{}`: XLA's `MarkLiveAtIndex`."""
        flags: i64 = self._flags[instruction._id]
        if flags & _WHOLLY_LIVE:
            return
        if instruction._shape.node_count == 1:
            self._mark_all_live(instruction, cause)
            return
        if not flags & _LIVE:
            self._flags[instruction._id] = flags | _LIVE
            self._push(instruction, 0, cause)
        if node:
            self._mark_inner_live(instruction, node, cause)

    def _mark_all_live(self, instruction: Instruction, cause: i64) -> None:
        """Mark every position of an instruction live: XLA's `MarkLiveAtAllIndices`."""
        flags: i64 = self._flags[instruction._id]
        if flags & _WHOLLY_LIVE:
            return
        self._flags[instruction._id] = flags | _LIVE | _WHOLLY_LIVE
        if not flags & _LIVE:
            self._push(instruction, 0, cause)
        for node in range(1, instruction._shape.node_count):
            self._mark_inner_live(instruction, node, cause)

    def _mark_inner_live(self, instruction: Instruction, node: i64, cause: i64) -> None:
        inner = self._live_nodes.get(instruction)
        if inner is None:
            inner = self._live_nodes[instruction] = bytearray(instruction._shape.node_count)
        if not inner[node]:
            inner[node] = 1
            self._push(instruction, node, cause)

    def _push(self, instruction: Instruction, node: i64, cause: i64) -> None:
        tree = self._tree
        if tree is None:
            self._pending.append(instruction)
            self._pending_nodes.append(node)
        else:
            tree.steps[instruction, node] = len(tree.positions)
            tree.positions.append((instruction, node))
            tree.causes.append(cause)

    def _step(self, instruction: Instruction, node: i64) -> i64:
        """Return the step that found a live position, or `NO_CAUSE` if no tree is recorded."""
        return NO_CAUSE if self._tree is None else self._tree.steps[instruction, node]


def _arguments_at(site: Instruction, flow: Flow, number: i64) -> _Arguments:
    """Return what a call site passes for the parameters of its callee with this `number`."""
    if flow is Flow.WHILE:
        # The loop stands for its state, which in turn needs the loop's operand and the body's root.
        return [site]
    return [site._operands[number + 1]] if flow is Flow.CONDITIONAL else site._operands
