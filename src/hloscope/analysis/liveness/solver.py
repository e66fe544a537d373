"""The search behind `Liveness`, and the two sets of rules that it can follow.

It works backwards from the entry's result and the side effects. There are two facts: a
position is *live*, and an instruction *runs*. Each position is pushed once and pushes only
its own sources, so the time is linear even in a loop whose state is thousands of elements
wide, where a bit mask per instruction would be copied once per element. A position is an
instruction and the pre-order number of a node of its shape.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import Final, TypeAlias, final

from mypy_extensions import i64

from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.effects import SideEffects
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CallContext, Flow
from hloscope.ir.walks import reached_from

NO_CAUSE: Final = -1

Demands: TypeAlias = Callable[[Instruction], list[tuple[Instruction, bool]]]
"""What else a running instruction needs: others, each wholly (`True`) or only at `{}`."""

_Arguments: TypeAlias = list[Instruction]

# What is known about an instruction.
_LIVE: Final = 1  # at index {}, as it is whenever any index is live
_WHOLLY_LIVE: Final = 2
_RUNS: Final = 4


def followed_flow(instruction: Instruction, sound: bool) -> Flow:
    """How liveness passes through, where `COMPUTE` means that all operands are needed."""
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
        # The emitter of a custom fusion, or of a kind yet to come, may read all that it is handed.
        kind = instruction._attributes.text("kind")
        return Flow.CALL if kind in ("kLoop", "kInput", "kOutput") else Flow.COMPUTE
    return flow if flow is Flow.CONDITIONAL else Flow.COMPUTE


@final
class SearchTree:
    """The record of a breadth-first search, from which shortest chains can be read.

    Step `i` found `positions[i]` live because of the earlier step `causes[i]`, or with
    `NO_CAUSE` because it is a result or an effect.
    """

    def __init__(self) -> None:
        self.positions: Final[list[tuple[Instruction, int]]] = []
        self.causes: Final[list[int]] = []
        self.steps: Final[dict[tuple[Instruction, int], int]] = {}


@final
class Solver:
    """Solves on construction.

    It follows XLA's rules if it is given the call graph, which only those need.
    Without a trail to fill the search is depth first, which is kinder to the cache.
    """

    def __init__(
        self,
        effects: SideEffects,
        graph: CallGraph | None,
        also: Demands | None,
        trail: SearchTree | None = None,
    ) -> None:
        module = effects.module
        self._effects: Final = effects
        self._sound: Final = graph is None
        self._also: Final = also
        self._trail: Final = trail
        self._pending: Final[list[Instruction]] = []
        self._pending_nodes: Final[list[int]] = []
        self._facts: Final = bytearray(module._instruction_ids)
        self._inner: Final[dict[Instruction, bytearray]] = {}  # the live nodes of tuples
        # For each computation, what its parameters stand for at each call that counts.
        self._arguments: Final[list[list[_Arguments] | None]] = [None] * module._computation_ids
        self._graph: Final = graph
        self._woken: Final = bytearray(module._computation_ids)
        self._need_all(module.entry.root, NO_CAUSE)
        self._need_effects(effects)
        self._search()

    def runs(self, instruction: Instruction) -> bool:
        return bool(self._facts[instruction._id] & _RUNS)

    def is_wholly_live(self, instruction: Instruction) -> bool:
        """True only if every node is live. It may be false even so."""
        return bool(self._facts[instruction._id] & _WHOLLY_LIVE)

    def is_live(self, instruction: Instruction, node: i64) -> bool:
        if not node:
            return bool(self._facts[instruction._id] & _LIVE)
        inner = self._inner.get(instruction)
        return inner is not None and inner[node] != 0

    def _need_effects(self, effects: SideEffects) -> None:
        entry = effects.module.entry
        reached = {entry, *reached_from(entry)} if self._sound and effects._own else None
        for effect in effects._own:
            if reached is None or effect._parent in reached:
                self._need_all(effect, NO_CAUSE)
        if reached is not None:
            for instruction, effect in effects._of_instruction.items():
                if instruction._parent in reached:
                    self._run(instruction, followed_flow(instruction, True), self._step(effect, 0))

    def _search(self) -> None:
        while self._pending:
            self._visit(self._pending.pop(), self._pending_nodes.pop(), NO_CAUSE)
        if self._trail is not None:
            for step, (instruction, node) in enumerate(self._trail.positions):  # grows
                self._visit(instruction, node, step)

    def _visit(self, instruction: Instruction, node: i64, step: i64) -> None:
        flow = followed_flow(instruction, self._sound)
        if not node:
            self._run(instruction, flow, step)
        if flow is not Flow.COMPUTE:
            self._follow(instruction, node, flow, step)

    def _run(self, instruction: Instruction, flow: Flow, cause: i64) -> None:
        """Need what an instruction needs in order to run, whichever results are wanted."""
        facts: i64 = self._facts[instruction._id]
        if facts & _RUNS:
            return
        self._facts[instruction._id] = facts | _RUNS
        operands = instruction._operands
        if flow is Flow.COMPUTE:
            for operand in operands:
                self._need_all(operand, cause)
            for callee in instruction._callees:
                self._need_all(callee.root, cause)
        elif flow is Flow.ELEMENT:
            self._need(operands[0], 0, cause)
        elif flow is Flow.FORWARD:
            for token in operands[1:]:
                self._need_all(token, cause)
        elif flow is Flow.WHILE:
            self._need_all(instruction._callees[1].root, cause)
        elif flow is Flow.CONDITIONAL:
            self._need_all(operands[0], cause)
        if self._also is not None:
            for needed, wholly in self._also(instruction):
                if wholly:
                    self._need_all(needed, cause)
                else:
                    self._need(needed, 0, cause)
        if self._graph is not None:
            self._wake_callers_as_xla(self._graph, instruction.parent, cause)
        elif flow is Flow.CALL or flow is Flow.WHILE or flow is Flow.CONDITIONAL:
            for slot, callee in enumerate(instruction._callees):
                self._connect(callee, _arguments_at(instruction, flow, slot))

    def _follow(self, instruction: Instruction, node: i64, flow: Flow, step: i64) -> None:
        """Need the positions that one live position takes its value from."""
        operands = instruction._operands
        if flow is Flow.ELEMENT:
            self._need(operands[0], operands[0]._shape._offsets[instruction._number] + node, step)
        elif flow is Flow.PARAMETER:
            calls = self._arguments[instruction.parent._id]
            if calls is not None:
                for arguments in calls:
                    self._need(arguments[instruction._number], node, step)
        elif flow is Flow.TUPLE:
            offsets = instruction._shape._offsets
            is_flat = instruction._shape.node_count == len(offsets) + 1
            element: i64 = node - 1 if is_flat else bisect_right(offsets, node) - 1
            if node:
                self._need(operands[element], node - offsets[element], step)
        elif flow is Flow.FORWARD:
            self._need(operands[0], node, step)
        elif flow is Flow.WHILE:
            self._need(operands[0], node, step)
            self._need(instruction._callees[0].root, node, step)
        else:
            for callee in instruction._callees:
                self._need(callee.root, node, step)

    def _wake_callers_as_xla(self, graph: CallGraph, computation: Computation, cause: i64) -> None:
        """XLA's rule: anything live in pure control flow involves every caller, dead or not."""
        if self._woken[computation._id]:
            return
        self._woken[computation._id] = 1
        node = graph.node(computation)
        if node._context is not CallContext.CONTROL_FLOW:
            return
        for caller in node.caller_sites:
            site = caller.instruction
            flow = followed_flow(site, False)
            if site._opcode.flow is Flow.CONDITIONAL:
                self._need(site, 0, cause)
            elif flow is not Flow.COMPUTE:
                self._connect(computation, _arguments_at(site, flow, 0))
                if flow is Flow.WHILE:
                    self._need_all(site._callees[1].root, cause)

    def _connect(self, callee: Computation, arguments: _Arguments) -> None:
        """Pass the callee's live parameters on to a call: those found so far, and later ones."""
        calls = self._arguments[callee._id]
        if calls is None:
            self._arguments[callee._id] = [arguments]
        else:
            calls.append(arguments)
        for parameter in callee._parameters:
            if self.is_live(parameter, 0):
                for node in range(parameter._shape.node_count):
                    if self.is_live(parameter, node):
                        self._need(arguments[parameter._number], node, self._step(parameter, node))

    def _need(self, instruction: Instruction, node: i64, cause: i64) -> None:
        facts: i64 = self._facts[instruction._id]
        if facts & _WHOLLY_LIVE:
            return
        if instruction._shape.node_count == 1:
            self._need_all(instruction, cause)
            return
        if not facts & _LIVE:
            self._facts[instruction._id] = facts | _LIVE
            self._push(instruction, 0, cause)
        if node:
            self._need_inner(instruction, node, cause)

    def _need_all(self, instruction: Instruction, cause: i64) -> None:
        facts: i64 = self._facts[instruction._id]
        if facts & _WHOLLY_LIVE:
            return
        self._facts[instruction._id] = facts | _LIVE | _WHOLLY_LIVE
        if not facts & _LIVE:
            self._push(instruction, 0, cause)
        for node in range(1, instruction._shape.node_count):
            self._need_inner(instruction, node, cause)

    def _need_inner(self, instruction: Instruction, node: i64, cause: i64) -> None:
        inner = self._inner.get(instruction)
        if inner is None:
            inner = self._inner[instruction] = bytearray(instruction._shape.node_count)
        if not inner[node]:
            inner[node] = 1
            self._push(instruction, node, cause)

    def _push(self, instruction: Instruction, node: i64, cause: i64) -> None:
        trail = self._trail
        if trail is None:
            self._pending.append(instruction)
            self._pending_nodes.append(node)
        else:
            trail.steps[instruction, node] = len(trail.positions)
            trail.positions.append((instruction, node))
            trail.causes.append(cause)

    def _step(self, instruction: Instruction, node: i64) -> i64:
        return NO_CAUSE if self._trail is None else self._trail.steps[instruction, node]


def _arguments_at(site: Instruction, flow: Flow, slot: i64) -> _Arguments:
    """What the parameters of one of a site's callees stand for."""
    if flow is Flow.WHILE:
        return [site]  # the loop stands for its state, and leads on to its operand and its body
    return [site._operands[slot + 1]] if flow is Flow.CONDITIONAL else site._operands
