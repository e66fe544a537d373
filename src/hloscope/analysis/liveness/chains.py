"""The chains that explain why positions are live, one at a time or all at once.

>>> module = hloscope.loads('''
... same { ROOT p = f32[] parameter(0) }
... ENTRY main {
...   a = f32[] parameter(0)
...   b = f32[] parameter(1)
...   near = f32[] call(a), to_apply=same
...   far = f32[] call(b), to_apply=same
...   negated = f32[] negate(far)
...   ROOT sum = f32[] add(near, negated)
... }''')
>>> [step.instruction.name for step in hloscope.Liveness(module).why_live(module.instruction("b"))]
['b', 'p', 'far', 'negated', 'sum']

A breadth-first search gives each live position one cause, so by itself it would leave `same`
by `near` for every chain. A chain here leaves a computation by the call that it entered by.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, NamedTuple, TypeAlias, final

from hloscope.analysis.liveness.solver import NO_CAUSE, SearchTree, Solver
from hloscope.analysis.position import Position
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import PARAMETER, Flow

# Where calls double at every level, so does a chain that returns from each as it entered.
_LONGEST_MATCHED_CHAIN: Final = 10_000
_LONGEST_DETOUR: Final = 200

_OpenCalls: TypeAlias = list[tuple[Instruction, int]]
"""The sites that a chain has entered and not left, each with the step of its argument."""


class ChainForest(NamedTuple):
    """The chains of all live positions. They share their ends, so the size is linear.

    Step `i` is at `positions[i]` and is followed by step `next_steps[i]`, or by `None` at a
    result or a side effect. A position's own chain starts at the first step that is at it.
    """

    positions: list[Position]
    next_steps: list[int | None]


@final
class LiveChains:
    """Repeats a finished search breadth first, and reads shortest chains from its record."""

    def __init__(self, solver: Solver) -> None:
        self._solver: Final = solver
        self._tree: Final = SearchTree()
        with collector_paused():
            Solver(solver._effects, solver._graph, solver._demands, self._tree)

    def chain_from(self, instruction: Instruction, node: int) -> tuple[Position, ...]:
        """Return the chain of a live position, given by its node number in the shape."""
        chain: list[Position] = []
        entered: _OpenCalls = []
        step = self._tree.steps[instruction, node]
        while step != NO_CAUSE:
            chain.append(self._position(step))
            is_short = len(chain) < _LONGEST_MATCHED_CHAIN
            step = self._next_step(step, entered) if is_short else self._tree.causes[step]
        return tuple(chain)

    def forest(self) -> ChainForest:
        """Return the steps of the search, then copies of those that cross a shared callee.

        The copies let each chain leave such a callee by the call that it entered by.
        """
        causes = self._tree.causes
        positions = [self._position(step) for step in range(len(causes))]
        next_steps = list(causes)
        for step, cause in enumerate(causes):
            if cause == NO_CAUSE:
                continue
            callee = positions[cause].instruction.parent
            if callee.call_site_count > 1 and callee is not positions[step].instruction.parent:
                self._reroute(step, positions, next_steps)
        return ChainForest(positions, [None if step == NO_CAUSE else step for step in next_steps])

    def _position(self, step: int) -> Position:
        instruction, node = self._tree.positions[step]
        return Position(instruction, instruction._shape.indices[node])

    def _reroute(self, start: int, positions: list[Position], next_steps: list[int]) -> None:
        """Give a step its own copy of the way through a callee, if the search took another."""
        detour = self._detour(start)
        inside = detour[:-1]
        if [self._tree.causes[step] for step in [start, *inside]] == detour:
            return
        last = start
        for step in inside:
            next_steps[last] = len(positions)
            last = len(positions)
            positions.append(positions[step])
            next_steps.append(NO_CAUSE)
        next_steps[last] = detour[-1]

    def _detour(self, step: int) -> list[int]:
        """Return the steps after this one, up to the first that is back in its computation."""
        entered: _OpenCalls = []
        steps: list[int] = []
        while not steps or (entered and step != NO_CAUSE and len(steps) < _LONGEST_DETOUR):
            step = self._next_step(step, entered)
            steps.append(step)
        return steps

    def _next_step(self, step: int, entered: _OpenCalls) -> int:
        """Return the step that follows in a chain, and update the calls that it is inside."""
        tree = self._tree
        cause = tree.causes[step]
        if cause == NO_CAUSE:
            return cause
        here = tree.positions[step][0]
        there, node = tree.positions[cause]
        if there._opcode is PARAMETER and there._parent is not here._parent:
            site = self._site_entered(here, there)
            if site is not None:
                entered.append((site, step))
        elif entered and here._parent in there._callees:
            site, argument = entered.pop()
            own = tree.steps.get((site, node), NO_CAUSE)
            # Only earlier steps are safe from leading back here.
            if here._parent in site._callees and 0 <= own < argument:
                return own
        return cause

    def _site_entered(self, argument: Instruction, parameter: Instruction) -> Instruction | None:
        """Return the call by which a chain gets from `argument` to `parameter`."""
        callee, number = parameter.parent, parameter._number
        if argument._opcode.flow is Flow.WHILE and callee in argument._callees:
            return argument
        for site in argument.users:
            if callee in site._callees and self._solver.runs(site):
                is_conditional = site._opcode.flow is Flow.CONDITIONAL
                if is_conditional or argument in site._operands[number : number + 1]:
                    return site
        return None
