"""`Problem`: one thing that is wrong with a module, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hloscope.wording import counted, printable


@dataclass(frozen=True)
class Problem:
    """One reason why XLA's verifier would refuse a module.

    Attributes:
        message: A sentence that says what is wrong, and what was expected.
        instruction: The name of the instruction at fault, or `None` if the header is.
        computation: The name of that instruction's computation.
        file: The file that the module was read from, if any.
        line: The instruction's line in the HLO text, from 1. It is `None` for a module that was
            read from a proto, and for an instruction that an edit made.
    """

    message: str
    instruction: str | None = None
    computation: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        if self.line is None:
            place = self.file
        else:
            place = f"{self.file}:{self.line}" if self.file else f"line {self.line}"
        return printable(f"{place}: {self.message}" if place else self.message)


def summary(problems: Sequence[Problem]) -> str:
    """Return the first of some problems, and how many more there are."""
    more = len(problems) - 1
    return f"{problems[0]}" + f" (and {counted(more, 'more problem')})" * bool(more)
