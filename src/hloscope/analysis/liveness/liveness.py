"""Which positions a module needs, and why: XLA's `HloLivenessAnalysis`.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   wanted = f32[8] sine(x)
...   spare = f32[8] cosine(x)
...   pair = (f32[8], f32[8]) tuple(wanted, spare)
...   ROOT out = f32[8] get-tuple-element(pair), index=0
... }''')
>>> liveness = hloscope.Liveness(module)
>>> liveness.dead_positions()
(<Position %spare{}>, <Position %pair{1}>)
>>> [str(position) for position in liveness.why_live(module.instruction("x"))]
['x{}', 'wanted{}', 'pair{0}', 'out{}']

The time is linear in the positions and operands of the module. The rules are in `solver`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import final

from hloscope.analysis.base import Analysis, Rules, is_sound
from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.effects import SideEffects
from hloscope.analysis.liveness.chains import ChainForest, LiveChains
from hloscope.analysis.liveness.solver import Demands, Solver
from hloscope.analysis.position import Position
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.shape import Index, IndexLike, as_index
from hloscope.ir.verify import require_well_formed


@final
class Liveness(Analysis):
    """What the entry's result and the side effects depend on, index by index.

    Under the sound rules, a dead position can hold anything without changing what the module
    does. `rules="xla"` gives XLA's answers, which call some needed values dead.
    """

    def __init__(
        self,
        module: Module,
        *,
        rules: Rules = "sound",
        _demands: Demands | None = None,
        _effects: SideEffects | None = None,
        _graph: CallGraph | None = None,
    ) -> None:
        super().__init__(module)
        require_well_formed(module)
        with collector_paused():
            graph = None if is_sound(rules) else _graph or CallGraph(module)
            self._solver = Solver(_effects or SideEffects(module), graph, _demands)
        self._chains: LiveChains | None = None

    def is_live(self, inst: Instruction, index: IndexLike = ()) -> bool:
        """Return whether a position is needed. The index `{}` is live if any other index is.

        An element of a `while` is live if the loop's users, its condition or its body need it.
        """
        self._instruction_id(inst)
        return self._solver.is_live(inst, inst._shape.node_number(as_index(index)))

    def runs(self, inst: Instruction) -> bool:
        """Return whether an instruction is needed, for its result or for a side effect.

        The effect may be its own or a callee's. Only what does not run may be removed.
        """
        self._instruction_id(inst)
        return self._solver.runs(inst)

    def live_indices(self, inst: Instruction) -> tuple[Index, ...]:
        """Return the live indices of the instruction's shape, in pre-order."""
        self._instruction_id(inst)
        indices = enumerate(inst._shape.indices)
        return tuple([index for node, index in indices if self._solver.is_live(inst, node)])

    def dead_positions(self) -> tuple[Position, ...]:
        """Return every dead position, inner tuples included, in the module's order."""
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
        """Return a shortest chain from a position to the entry's result or to a side effect.

        Each position in it is needed by the next. The chain is empty for a dead position. It
        leaves a shared computation by the call that it entered by, where that call needs the
        result, even if another call would give a shorter chain. Past 10,000 steps it may leave by
        any call. The first question repeats the search, and later ones cost the length of their
        chain.
        """
        if not self.is_live(inst, index):
            return ()
        return self._live_chains().chain_from(inst, inst._shape.node_number(as_index(index)))

    def _live_chains(self) -> LiveChains:
        if self._chains is None:
            self._chains = LiveChains(self._solver)
        return self._chains

    def _add_dead(self, instruction: Instruction, dead: list[Position]) -> None:
        indices = instruction._shape.indices
        for node in range(len(indices)):
            if not self._solver.is_live(instruction, node):
                dead.append(Position(instruction, indices[node]))


def chain_forest(liveness: Liveness) -> ChainForest:
    """Return the chains of `why_live` for all live positions at once, in linear time."""
    liveness._check_fresh()
    return liveness._live_chains().forest()


def liveness_with_demands(effects: SideEffects, demands: Demands) -> Liveness:
    """Return the sound liveness in which each instruction that runs also needs its `demands`."""
    return Liveness(effects.module, _demands=demands, _effects=effects)


def liveness_from(effects: SideEffects, rules: Rules, graph: CallGraph | None) -> Liveness:
    """Build a `Liveness` on analyses that the caller already has. Only XLA's rules use `graph`."""
    return Liveness(effects.module, rules=rules, _effects=effects, _graph=graph)
