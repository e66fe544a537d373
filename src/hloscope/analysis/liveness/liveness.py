"""Which positions a module needs, and why: XLA's `HloLivenessAnalysis`.

The time is linear in the positions and operands of the module. The rules are in
`liveness_solver`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.base import Analysis, Rules, is_sound
from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.effects import SideEffects
from hloscope.analysis.liveness.solver import NO_CAUSE, Demands, SearchTree, Solver
from hloscope.analysis.position import Position
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import PARAMETER, Flow
from hloscope.ir.shape import Index, IndexLike, as_index
from hloscope.ir.verify import require_well_formed

# Where calls double at every level, so does a chain that returns from each as it entered.
_LONGEST_MATCHED_CHAIN: Final = 10_000


@final
class Liveness(Analysis):
    """What the entry's result and the side effects depend on, index by index.

    Under the sound rules a dead position can hold anything without changing what the
    module does. `rules="xla"` gives XLA's answers, which call some needed values dead.
    """

    def __init__(
        self,
        module: Module,
        *,
        rules: Rules = "sound",
        _also: Demands | None = None,
        _effects: SideEffects | None = None,
        _graph: CallGraph | None = None,
    ) -> None:
        super().__init__(module)
        require_well_formed(module)
        with collector_paused():
            graph = None if is_sound(rules) else _graph or CallGraph(module)
            self._solver = Solver(_effects or SideEffects(module), graph, _also)
        self._trail: SearchTree | None = None

    def is_live(self, inst: Instruction, index: IndexLike = ()) -> bool:
        """Whether the position is needed. A tuple is live if any part of it is.

        An element of a `while` is live if the loop's users, condition or body need it.
        """
        self._instruction_id(inst)
        return self._solver.is_live(inst, inst._shape.node_number(as_index(index)))

    def runs(self, inst: Instruction) -> bool:
        """Whether the instruction is needed, for its result or for a side effect below it.

        Only an instruction that does not run may be removed.
        """
        self._instruction_id(inst)
        return self._solver.runs(inst)

    def live_indices(self, inst: Instruction) -> tuple[Index, ...]:
        """The live indices of the instruction's shape, in pre-order."""
        self._instruction_id(inst)
        indices = enumerate(inst._shape.indices)
        return tuple([index for node, index in indices if self._solver.is_live(inst, node)])

    def dead_positions(self) -> tuple[Position, ...]:
        """Every dead position, inner tuples included, in the module's order."""
        self._check_fresh()
        dead: list[Position] = []
        with collector_paused():
            for computation in self._module.computations:
                instruction = computation._first
                while instruction is not None:
                    if not self._solver.is_wholly_live(instruction):
                        self._add_dead(instruction, dead)
                    instruction = instruction._next
        return tuple(dead)

    def why_live(self, inst: Instruction, index: IndexLike = ()) -> tuple[Position, ...]:
        """A shortest chain from this position to the entry's result or to a side effect.

        Each position is needed by the next. The chain is empty for a dead position. It
        leaves a shared computation by the call that it entered by, where that call needs
        the result, even if another call would give a shorter chain.
        """
        if not self.is_live(inst, index):
            return ()
        trail = self._breadth_first_trail()
        chain: list[Position] = []
        entered: list[tuple[Instruction, int]] = []  # open calls, and the steps of their arguments
        step = trail.steps[inst, inst._shape.node_number(as_index(index))]
        while step != NO_CAUSE:
            instruction, node = trail.positions[step]
            chain.append(Position(instruction, instruction._shape.indices[node]))
            is_short = len(chain) < _LONGEST_MATCHED_CHAIN
            step = self._next_step(step, entered) if is_short else trail.causes[step]
        return tuple(chain)

    def _breadth_first_trail(self) -> SearchTree:
        if self._trail is None:
            trail = SearchTree()
            with collector_paused():
                Solver(self._solver._effects, self._solver._graph, self._solver._also, trail)
            self._trail = trail
        return self._trail

    def _next_step(self, step: int, entered: list[tuple[Instruction, int]]) -> int:
        trail = self._breadth_first_trail()
        cause = trail.causes[step]
        if cause == NO_CAUSE:
            return cause
        here = trail.positions[step][0]
        there, node = trail.positions[cause]
        if there._opcode is PARAMETER and there._parent is not here._parent:
            site = self._site_entered(here, there)
            if site is not None:
                entered.append((site, step))
        elif entered and here._parent in there._callees:
            site, argument = entered.pop()
            own = trail.steps.get((site, node), NO_CAUSE)
            # Only earlier steps are safe from leading back here.
            if here._parent in site._callees and 0 <= own < argument:
                return own
        return cause

    def _site_entered(self, argument: Instruction, parameter: Instruction) -> Instruction | None:
        """The call by which a chain gets from `argument` to `parameter`."""
        callee = parameter.parent
        if argument._opcode.flow is Flow.WHILE and callee in argument._callees:
            return argument
        for site in argument.users:
            if callee in site._callees and self._solver.runs(site):
                is_conditional = site._opcode.flow is Flow.CONDITIONAL
                if (
                    is_conditional
                    or argument in site._operands[parameter._number : parameter._number + 1]
                ):
                    return site
        return None

    def _add_dead(self, instruction: Instruction, dead: list[Position]) -> None:
        indices = instruction._shape.indices
        for node in range(len(indices)):
            if not self._solver.is_live(instruction, node):
                dead.append(Position(instruction, indices[node]))


def liveness_with_demands(effects: SideEffects, demands: Demands) -> Liveness:
    """The sound liveness of the module of `effects`, where what runs also needs its `demands`."""
    return Liveness(effects.module, _also=demands, _effects=effects)


def liveness_from(effects: SideEffects, rules: Rules, graph: CallGraph | None) -> Liveness:
    """Build a `Liveness` on analyses that the caller already has. Only XLA's rules use `graph`."""
    return Liveness(effects.module, rules=rules, _effects=effects, _graph=graph)
