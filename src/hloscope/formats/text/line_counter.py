"""`LineCounter`: tells the reader on which line of the user's text each instruction stands."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, TypeAlias, final

from mypy_extensions import i64

from hloscope.ir.module import Module
from hloscope.ir.walks import all_instructions

LineStarts: TypeAlias = list[tuple[int, int]]
"""For a text that was put together: the offset of each piece, and the line that it came from."""


def line_break(text: str) -> str:
    """Return the character at which the lines of a text end."""
    return "\n" if "\n" in text else "\r"


@final
class LineCounter:
    """Turns rising offsets into line numbers, with one search for each line of the text."""

    def __init__(self, text: str, starts: LineStarts | None) -> None:
        self._text: Final = text
        self._starts: Final = starts
        self._break: Final = line_break(text)
        self._passed: i64 = 0  # how many lines start before `_next`
        self._next: i64 = 0

    @property
    def line_end(self) -> i64:
        """Where the line last asked about ends, or -1 if that is not known."""
        return self._next - 1

    def line_at(self, offset: i64) -> i64:
        """Return the line, from 1, at an offset that is not before the last one asked about."""
        starts = self._starts
        if starts is not None:
            while self._passed < len(starts) and starts[self._passed][0] <= offset:
                self._passed += 1
            return starts[self._passed - 1][1]
        while self._next <= offset:
            end = self._text.find(self._break, self._next)
            self._next = (end if end >= 0 else len(self._text)) + 1
            self._passed += 1
        return self._passed


def renumber_lines(module: Module, numbers: Sequence[int]) -> None:
    """Give the instructions of a module that was cut out of a longer text their lines in that."""
    for instruction in all_instructions(module):
        if instruction._line:
            instruction._line = numbers[min(instruction._line, len(numbers)) - 1]
