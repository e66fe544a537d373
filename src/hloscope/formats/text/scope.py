"""A computation while it is being read: the names that its instructions can see."""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.syntax.scanner import TextError
from hloscope.wording import did_you_mean


@final
class Scope:
    """The instructions and parameters read so far in one computation.

    `depth` counts the inline computations and instructions that enclose the cursor.
    """

    def __init__(self, name: str, depth: i64) -> None:
        self.computation: Final = Computation(name)
        self.depth: i64 = depth
        self.names: Final[dict[str, Instruction]] = {}  # as written, before they are made unique
        self.parameters: Final[dict[int, Instruction]] = {}
        self.is_open = False  # an undefined operand with a shape becomes a parameter

    def undefined(self, name: str, start: i64, stop: i64) -> TextError:
        """Return the error for a use of a name that nothing has defined yet."""
        cause = f"%{name} is not defined in %{self.computation._name} before this use."
        return TextError(cause + did_you_mean(name, self.names), start, stop - start)

    def add_parameter(self, parameter: Instruction, start: i64) -> None:
        """Record a parameter under its number, which no other may have."""
        earlier = self.parameters.setdefault(parameter._number, parameter)
        if earlier is not parameter:
            raise TextError(f"%{earlier._name} is already parameter {earlier._number}", start)

    def close(self, start: i64) -> Computation:
        """Return the finished computation, whose text began at `start`."""
        computation = self.computation
        for number in range(len(self.parameters)):
            if number not in self.parameters:
                cause = f"%{computation._name} has no parameter {number}, but has later ones"
                raise TextError(cause, start)
            computation._parameters.append(self.parameters[number])
        return computation
