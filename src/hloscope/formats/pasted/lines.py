"""`Line`: repaired text that remembers its place in the file, so that errors point there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from hloscope.errors import ParseError


class Line(NamedTuple):
    """Text from line `number` of the file, beginning about `start` characters into it.

    Where a terminal had broken the line, `wrap` is the width at which it did.
    """

    text: str
    number: int
    start: int = 0
    wrap: int = 0

    @property
    def first_number(self) -> int:
        """The line of the file on which the text begins, which a terminal may have pushed down."""
        return self.number + (self.start // self.wrap if self.wrap else 0)

    def with_text(self, text: str) -> Line:
        """Return a line with other text at the same place in the file."""
        return Line(text, self.number, self.start, self.wrap)

    def tail(self, offset: int) -> Line:
        """Return the rest of the line from `offset` on."""
        return Line(self.text[offset:], self.number, self.start + offset, self.wrap)


_PADDING = Line("", 0)


def split_lines(text: str, separator: str, first: int) -> list[Line]:
    """Split text into lines, numbered from `first` as an editor numbers them."""
    pieces = enumerate(text.split(separator), first)
    return [Line(piece.rstrip("\r"), number) for number, piece in pieces]


def joined(lines: Sequence[Line]) -> str:
    """Return the text of the lines, with line breaks between them."""
    return "\n".join([line.text for line in lines])


def in_place(lines: Sequence[Line]) -> list[Line]:
    """Insert blank lines, so that each of `lines` has its old number wherever it can."""
    placed: list[Line] = []
    for line in lines:
        if line.number > len(placed) + 1:
            placed += [_PADDING] * (line.number - len(placed) - 1)
        placed.append(line)
    return placed


def line_starts(lines: Sequence[Line], last: int) -> list[tuple[int, int]]:
    """Return where each line starts in their `joined` text, and in a file of `last` lines."""
    starts, offset = [], 0
    for line in lines:
        if line is not _PADDING:
            starts.append((offset, min(line.first_number, last)))
        offset += len(line.text) + 1
    return starts


def relocated(error: ParseError, parsed: Sequence[Line], given: Sequence[Line]) -> ParseError:
    """Restate an error in the repaired lines `parsed` for the lines as they were `given`."""
    if error.line is None:
        return error
    line = parsed[min(error.line, len(parsed)) - 1]
    offset = (error.column or 1) - 1
    number, column = line.number or error.line, line.start + offset
    if line.wrap:
        number, column = min(number + column // line.wrap, len(given)), column % line.wrap
    original = given[number - 1].text
    token = line.text[offset : offset + error.length]
    if not line.wrap and not original.startswith(token, column):
        # Repairs moved the token, but it is still the same occurrence of that text.
        occurrences = re.compile(re.escape(token)).finditer(original, line.start)
        if same := next(islice(occurrences, line.text.count(token, 0, offset), None), None):
            column = same.start()
    column = min(column, len(original))
    return ParseError(error.cause, error.file, number, column + 1, original, error.length)
