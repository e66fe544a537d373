"""Which instructions and computations have a side effect: XLA's `HasSideEffect`.

>>> module = hloscope.loads('''
... log {
...   message = f32[] parameter(0)
...   ready = token[] after-all()
...   ROOT sent = token[] outfeed(message, ready), outfeed_shape=f32[]
... }
... ENTRY main {
...   x = f32[] parameter(0)
...   logged = token[] call(x), to_apply=log
...   ROOT y = f32[] negate(x)
... }''')
>>> effects = hloscope.SideEffects(module)
>>> [each.name for each in module.entry.instructions if effects.has_side_effect(each)]
['logged']
>>> effects.nearest_effect(module.entry).name
'sent'

XLA searches the callees again for each question. This takes one pass over the instructions and one
up the call graph, after which each question takes constant time.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import final

from hloscope.analysis.base import Analysis
from hloscope.ir.chains import next_steps
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Effect, Flow


@final
class SideEffects(Analysis):
    """The side effects of a module, and every instruction and computation that calls one."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._direct: list[Instruction] = []  # those with a side effect of their own
        # For each instruction or computation with an effect, the nearest that is in `_direct`.
        self._of_instruction: dict[Instruction, Instruction] = {}
        self._of_computation: dict[Computation, Instruction] = {}
        for computation in module.computations:
            self._find_direct_effects(computation)
        self._propagate()

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """The instructions with a side effect of their own, in the module's order."""
        self._check_fresh()
        return tuple(self._direct)

    def has_side_effect(self, item: Instruction | Computation) -> bool:
        """Return whether `item`, or anything that it calls, has a side effect."""
        return self.nearest_effect(item) is not None

    def nearest_effect(self, item: Instruction | Computation) -> Instruction | None:
        """Return the instruction with a side effect of its own that is fewest calls below `item`.

        It is `None` if there is none. The updates and the done of an asynchronous operation share
        the effect of its start.
        """
        if isinstance(item, Computation):
            self._computation_id(item)
            return self._of_computation.get(item)
        self._instruction_id(item)
        return self._of_instruction.get(item)

    def _find_direct_effects(self, computation: Computation) -> None:
        instruction = computation._first
        while instruction is not None:
            opcode = instruction._opcode
            may_have_effect = (
                opcode.effect is not Effect.NEVER or instruction._attributes._has_unknown
            )
            if may_have_effect and instruction.has_side_effect:
                self._direct.append(instruction)
            instruction = instruction._next

    def _propagate(self) -> None:
        """Pass each direct effect up to its computation, to the callers of that, and so on."""
        pending = [(instruction, instruction) for instruction in self._direct]
        for instruction, effect in pending:  # grows, so the search is breadth first
            if instruction in self._of_instruction:
                continue
            self._of_instruction[instruction] = effect
            if _awaits_continuation(instruction):
                pending.extend([(step, effect) for step in next_steps(instruction)])
            computation = instruction.parent
            if computation not in self._of_computation:
                self._of_computation[computation] = effect
                pending.extend([(site, effect) for site in computation.call_sites])


def _awaits_continuation(instruction: Instruction) -> bool:
    """Return whether an `async-update` or `async-done` is to follow this instruction."""
    flow = instruction._opcode.flow
    return flow is Flow.ASYNC_START or flow is Flow.ASYNC_UPDATE
