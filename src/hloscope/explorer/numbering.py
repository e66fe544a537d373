"""The numbers by which the page's sections refer to instructions and positions."""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.cache import Analyses
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Index
from hloscope.ir.walks import instructions_in


@final
class Numbering:
    """Numbers the computations, instructions and positions of a module from zero.

    The entry comes first, and then callers before their callees. An instruction's number is
    called its *row*. Positions follow the order of the rows, and within a shape pre-order.
    """

    def __init__(self, analyses: Analyses) -> None:
        module = analyses.module
        others = [each for each in reversed(module.post_order()) if each is not module.entry]
        self.analyses: Final = analyses
        self.module: Final = module
        self.computations: Final = [module.entry, *others]
        self.computation_numbers: Final = {each: n for n, each in enumerate(self.computations)}
        self.instructions: Final = [i for each in self.computations for i in instructions_in(each)]
        self._rows: Final = [-1] * module._instruction_ids
        self.first_positions: Final = [0]
        for row, instruction in enumerate(self.instructions):
            self._rows[instruction.id] = row
            self.first_positions.append(self.first_positions[-1] + instruction.shape.node_count)

    @property
    def position_count(self) -> int:
        """The number of positions in the whole module."""
        return self.first_positions[-1]

    def row(self, instruction: Instruction) -> int:
        """Return the number of an instruction."""
        return self._rows[instruction.id]

    def position(self, instruction: Instruction, index: Index = ()) -> int:
        """Return the number of the position at `index` in the instruction's result."""
        return self.first_positions[self.row(instruction)] + instruction.shape.node_number(index)
