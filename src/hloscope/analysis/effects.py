"""Which instructions and computations have a side effect: XLA's `HasSideEffect`.

XLA expands the call tree for each question. This is one pass over the instructions
and one up the call graph.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import final

from hloscope.analysis.async_chains import continues_chain
from hloscope.analysis.base import Analysis
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Effect, Flow


@final
class SideEffects(Analysis):
    """The side effects of a module, and everything that leads to one by a call."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._own: list[Instruction] = []
        # For whatever has an effect, the nearest instruction with one of its own.
        self._of_instruction: dict[Instruction, Instruction] = {}
        self._of_computation: dict[Computation, Instruction] = {}
        for computation in module.computations:
            self._scan(computation)
        self._spread()

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """The instructions with a side effect of their own, in the module's order."""
        self._check_fresh()
        return tuple(self._own)

    def has_side_effect(self, item: Instruction | Computation) -> bool:
        """Whether `item`, or anything that it calls, has a side effect."""
        return self.nearest_effect(item) is not None

    def nearest_effect(self, item: Instruction | Computation) -> Instruction | None:
        """The instruction with an effect of its own that is the fewest calls below `item`.

        The updates and the done of an asynchronous operation share the effect of its start.
        """
        if isinstance(item, Computation):
            self._computation_id(item)
            return self._of_computation.get(item)
        self._instruction_id(item)
        return self._of_instruction.get(item)

    def _scan(self, computation: Computation) -> None:
        instruction = computation._first
        while instruction is not None:
            opcode = instruction._opcode
            suspect = opcode.effect is not Effect.NEVER or instruction._attributes._has_unknown
            if suspect and instruction.has_side_effect:
                self._own.append(instruction)
            instruction = instruction._next

    def _spread(self) -> None:
        pending = [(instruction, instruction) for instruction in self._own]
        for instruction, effect in pending:  # grows, so the search is breadth first
            if instruction in self._of_instruction:
                continue
            self._of_instruction[instruction] = effect
            if _is_unfinished(instruction):
                pending.extend([(u, effect) for u in instruction.users if continues_chain(u)])
            computation = instruction.parent
            if computation not in self._of_computation:
                self._of_computation[computation] = effect
                pending.extend([(site, effect) for site in computation.call_sites])


def _is_unfinished(instruction: Instruction) -> bool:
    flow = instruction._opcode.flow
    return flow is Flow.ASYNC_START or flow is Flow.ASYNC_UPDATE
