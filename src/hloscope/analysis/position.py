"""`Position`: XLA's `HloPosition`, one node of an instruction's shape."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Final, final

from mypy_extensions import mypyc_attr

from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Index, Shape, index_text


@final
@mypyc_attr(acyclic=True)
class Position:
    """An instruction and an index into its shape.

    It prints as `name{1,0}`. It unpacks, hashes and compares like the pair `(instruction, index)`.

    Attributes:
        instruction: The instruction whose result this is a part of.
        index: The element to take at each level of tuples. `()` is the whole result.
    """

    # The tuple protocol is written out because mypyc drops the methods of a `NamedTuple`, and
    # builds one several times more slowly than a native class.
    def __init__(self, instruction: Instruction, index: Index = ()) -> None:
        self.instruction: Final = instruction
        self.index: Final = index

    @property
    def shape(self) -> Shape:
        """The part of the instruction's shape that the index selects."""
        return self.instruction._shape.subshape(self.index)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.instruction, self.index))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Position):
            return self.instruction is other.instruction and self.index == other.index
        return (self.instruction, self.index) == other

    def __hash__(self) -> int:
        return hash((self.instruction, self.index))

    def __str__(self) -> str:
        return self.instruction._name + index_text(self.index)

    def __repr__(self) -> str:
        return f"<Position %{self}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Position, (self.instruction, self.index)


def positions_in(instructions: Iterable[Instruction]) -> list[Position]:
    """Return every position of the instructions, with each one's shape in pre-order."""
    return [Position(each, index) for each in instructions for index in each._shape.indices]


def position_text(position: Position) -> str:
    """Return a position as the command line takes it: `name{1,0}`, or `name` for a whole shape."""
    return str(position) if position.index else position.instruction.name
