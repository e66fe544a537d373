"""Which instructions have side effects, in a module that is being edited.

`SideEffects` would take a pass over the module after each edit. This looks only at the
callees that it is asked about, and at each of them once.
"""

from __future__ import annotations

from hloscope.analysis.async_chains import continues_chain
from hloscope.ir.chains import previous_step
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import callees_first


class Effects:
    """Remembers which computations have or call a side effect."""

    def __init__(self) -> None:
        self._known: dict[Computation, bool] = {}

    def of(self, instruction: Instruction) -> bool:
        """Return whether an instruction, what it calls or what it continues has a side effect."""
        while not instruction.has_side_effect and continues_chain(instruction):
            instruction = previous_step(instruction)
        return instruction.has_side_effect or any(map(self._in, instruction.called_computations))

    def forget(self, computation: Computation) -> None:
        """Forget the answers that rest on a computation which has gained or lost an effect."""
        pending = [computation]
        while pending:
            changed = pending.pop()
            if self._known.pop(changed, None) is not None:
                pending += changed.callers

    def _in(self, start: Computation) -> bool:
        known = self._known
        for computation in callees_first([start], known):
            has_own = any(each.has_side_effect for each in computation.instructions)
            known[computation] = has_own or any(known[callee] for callee in computation.callees)
        return known[start]
