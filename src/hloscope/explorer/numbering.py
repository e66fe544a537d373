"""The numbers by which the page's sections refer to instructions and positions."""

from __future__ import annotations

from itertools import accumulate

from hloscope.analysis.cache import Analyses
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Index


class Numbering:
    """Numbers the computations, instructions and positions of a module from zero.

    The entry comes first, and then callers before their callees. An instruction's number is
    called its *row*. Positions follow the order of the rows, and within a shape pre-order.
    """

    def __init__(self, analyses: Analyses) -> None:
        self.analyses = analyses
        module = self.module = analyses.module
        callers_first = reversed(module.post_order())
        self.computations = sorted(callers_first, key=lambda each: each is not module.entry)
        self.computation_numbers = {each: n for n, each in enumerate(self.computations)}
        self.instructions = [i for each in self.computations for i in each.instructions]
        self.rows = {instruction: row for row, instruction in enumerate(self.instructions)}
        sizes = (instruction.shape.node_count for instruction in self.instructions)
        self.first_positions = list(accumulate(sizes, initial=0))

    @property
    def position_count(self) -> int:
        """The number of positions in the whole module."""
        return self.first_positions[-1]

    def position(self, instruction: Instruction, index: Index = ()) -> int:
        """Return the number of the position at `index` in the instruction's result."""
        first = self.first_positions[self.rows[instruction]]
        return first + instruction.shape.node_number(index) if index else first
