"""Finds what has been added to a module since some moment, at the cost of what it finds."""

# ruff: noqa: SLF001

from __future__ import annotations

from itertools import islice
from typing import Final, final

from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module


@final
class Additions:
    """The parts of a module that are newer than this object.

    A module lists its parts in the order in which they came, so these are the last ones. That
    holds for as long as no older part is removed or renamed.
    """

    def __init__(self, module: Module) -> None:
        self._module: Final = module
        self._instruction_count: Final = module.instruction_count
        self._computation_count: Final = len(module._computations)
        self._first_id: Final = module._instruction_ids

    def is_new(self, instruction: Instruction) -> bool:
        """Return whether an instruction of the module is one of the additions."""
        return instruction._id >= self._first_id

    def instructions(self) -> list[Instruction]:
        """Return the new instructions, those of new computations included, newest first."""
        count = max(self._module.instruction_count - self._instruction_count, 0)
        newest = islice(reversed(self._module._instruction_names.owners.values()), count)
        return [each for each in newest if self.is_new(each)]

    def computations(self) -> list[Computation]:
        """Return the new computations, newest first."""
        count = max(len(self._module._computations) - self._computation_count, 0)
        return list(islice(reversed(self._module._computations), count))
