"""Tells the problems that an edit brought in from those that its input already had.

>>> from hloscope.ir.verifier.regressions import KnownProblems
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[3] negate(x)
... }''')
>>> known = KnownProblems(module)
>>> _ = module.entry.root.clone()
>>> known.new_in(module)
[]
>>> _ = module.entry.add("abs", "s32[8]", [module.instruction("x")], name="z")
>>> [problem.instruction for problem in known.new_in(module)]
['z']
"""

from __future__ import annotations

import re
from typing import Final

from hloscope.errors import HloError
from hloscope.ir.module import Module
from hloscope.ir.problem import Problem, summary
from hloscope.ir.verifier.annotations import NEEDS_BOUNDS
from hloscope.ir.verifier.faults import Fault, as_problem
from hloscope.ir.verifier.walk import all_faults, first_causes

_NAME: Final = re.compile(r"%[\w.-]+")
_SHAPE_OR_NUMBER: Final = re.compile(r"\w+\[[^\]]*\]?|\w*\.\.\.|[\d(){},]|\s")


class KnownProblems:
    """The problems that a module has now. Make one before the module is edited.

    Passes rename, clone and inline, so a problem is the same one if an instruction with the same
    opcode had it in the same words, names apart. Passes also drop elements from tuples, so it is
    the same too if the instruction of that name had it, with other shapes and numbers.
    """

    def __init__(self, module: Module) -> None:
        self._marks = {mark for fault in all_faults(module) for mark in _marks(fault)}

    def new_in(self, module: Module) -> list[Problem]:
        """Return the problems of an edited module, or of one made in its place, that are new."""
        new = self._new(first_causes(module))
        if not new and self._marks:  # a new one may hide behind an old one's wrong shape
            new = self._new(all_faults(module))
        return [as_problem(fault, module) for fault in new]

    def _new(self, faults: list[Fault]) -> list[Fault]:
        return [fault for fault in faults if self._marks.isdisjoint(_marks(fault))]

    def require_no_new(self, module: Module, culprit: str) -> None:
        """Raise `HloError` if there is a new problem. `culprit` names what made the edits."""
        if new := self.new_in(module):
            raise HloError(f"{culprit} made the module invalid: {summary(new)}")


def _marks(fault: Fault) -> tuple[tuple[str, ...], ...]:
    if fault.message.endswith(NEEDS_BOUNDS):  # it is laid on the first to have a `?`, which moves
        return ((NEEDS_BOUNDS,),)
    instruction = fault.instruction
    name, opcode = ("", "") if instruction is None else (instruction.name, instruction.opcode.name)
    words = _NAME.sub("%", fault.message)
    return (opcode, words), (name, opcode, _SHAPE_OR_NUMBER.sub("", words))
