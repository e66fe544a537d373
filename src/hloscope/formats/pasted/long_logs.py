"""Skips the long stretches of a log in which there is nothing to read.

Repairing and classifying a line takes 10 microseconds, so millions would take a minute.
Searching chunks of them for a few signs is ten to a hundred times as fast.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby

from hloscope.errors import ParseError
from hloscope.formats.pasted.lines import Line, line_break, split_lines

GAP = ', 0 "lines were skipped here"'
"""Stands for what was skipped. Any HLO that is open at that point takes it in, even a table."""

MOST_LINES = 5_000_000
MOST_OTHER_LINES = 500_000
_CHUNK = 4096
_OVERLAP = 256
_FEWEST_SKIPPED = 1000


def lines_near(
    text: str, file: str | None, has_sign: Callable[[str], bool], first: int = 1
) -> list[Line]:
    """Return the lines, numbered from `first`, less long stretches that are far from any sign.

    A `GAP` takes the place of each stretch, unless that is blank. The last line is always there.
    Raises `ParseError` if too many are left.
    """
    separator = line_break(text)
    kept: list[tuple[str, int]] = []
    for piece, is_near in _pieces(text, separator, has_sign):
        count = piece.count(separator) + 1
        if is_near or count < _FEWEST_SKIPPED:
            kept.append((piece, first))
        elif not piece.isspace():
            kept.append((GAP, first))
        first += count
    _check_size([piece for piece, _ in kept], separator, file)
    return [line for piece, number in kept for line in split_lines(piece, separator, number)]


def _pieces(
    text: str, separator: str, has_sign: Callable[[str], bool]
) -> Iterator[tuple[str, bool]]:
    """Cut the text at line breaks, and say of each piece whether it is within a chunk of a sign."""
    chunks: list[tuple[int, int]] = []
    start = 0
    while (stop := text.find(separator, start + _CHUNK)) >= 0:
        chunks.append((start, stop))
        start = stop + 1
    signs = [False, *(has_sign(text[begin : end + _OVERLAP]) for begin, end in chunks), True]
    for is_near, group in groupby(range(len(chunks)), lambda n: any(signs[n : n + 3])):
        run = list(group)
        yield text[chunks[run[0]][0] : chunks[run[-1]][1]], is_near
    yield text[start:], True


def _check_size(pieces: list[str], separator: str, file: str | None) -> None:
    lines = sum(max(map(piece.count, (separator, "\\n", "<br"))) for piece in pieces)
    if lines > MOST_LINES:
        limit = f"{MOST_LINES:,} lines for a log"
    elif lines > MOST_OTHER_LINES + 2 * sum(piece.count(" = ") for piece in pieces):
        limit = f"{MOST_OTHER_LINES:,} lines of other text among the HLO and errors of a log"
    else:
        return
    raise ParseError(f"this is over the limit of {limit}; cut out the part that you want", file)
