"""`Occurrences`: the positions, or the uses, of every value set, in flat tables."""

from __future__ import annotations

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from hloscope.ir.instruction import Instruction

NO_ENTRY: Final = -1
"""Ends a list of occurrences."""


@final
class Occurrences:
    """A linked list of entries for each set id, in the order in which they were added.

    An entry is an instruction, one of its operands' numbers, and a node of a shape. Keeping a
    `Position` or a `Use` for each instead makes the dataflow a quarter slower.
    """

    def __init__(self, set_count: i64, expected: i64) -> None:
        self.first: Final = vec[i64]([NO_ENTRY] * set_count)
        self._last: Final = vec[i64]([NO_ENTRY] * set_count)
        # By entry.
        self.following = vec[i64](capacity=expected)
        self.instructions: Final[list[Instruction]] = []
        self.operand_numbers = vec[i64](capacity=expected)
        self.nodes = vec[i64](capacity=expected)

    def add(self, set_id: i64, instruction: Instruction, operand_number: i64, node: i64) -> None:
        """Append an entry to the list of a set."""
        entry: i64 = len(self.following)
        last = self._last[set_id]
        if last == NO_ENTRY:
            self.first[set_id] = entry
        else:
            self.following[last] = entry
        self._last[set_id] = entry
        self.following = append(self.following, NO_ENTRY)
        self.instructions.append(instruction)
        self.operand_numbers = append(self.operand_numbers, operand_number)
        self.nodes = append(self.nodes, node)
