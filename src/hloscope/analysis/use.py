"""`Use`: XLA's `HloUse`, one place where an instruction reads a value."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Final, final

from mypy_extensions import mypyc_attr

from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Index, index_text


@mypyc_attr(acyclic=True)
@final
class Use:
    """One place where an instruction reads a value: XLA's `HloUse`.

    It unpacks, hashes and compares like the tuple `(instruction, operand_number, operand_index)`.

    Attributes:
        instruction: The instruction that reads the value.
        operand_number: Which of its operands holds the value.
        operand_index: Where the value is in that operand's shape.
    """

    # It is not a `NamedTuple`, for the reasons that `Position` gives.
    def __init__(
        self, instruction: Instruction, operand_number: int, operand_index: Index = ()
    ) -> None:
        self.instruction: Final = instruction
        self.operand_number: Final = operand_number
        self.operand_index: Final = operand_index

    def _fields(self) -> tuple[Instruction, int, Index]:
        return self.instruction, self.operand_number, self.operand_index

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fields())

    def __eq__(self, other: object) -> bool:
        return self._fields() == (other._fields() if isinstance(other, Use) else other)

    def __hash__(self) -> int:
        return hash(self._fields())

    def __str__(self) -> str:
        index = f" {index_text(self.operand_index)}" if self.operand_index else ""
        return f"{self.instruction._name}, operand {self.operand_number}{index}"

    def __repr__(self) -> str:
        return f"<Use %{self}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Use, self._fields()
