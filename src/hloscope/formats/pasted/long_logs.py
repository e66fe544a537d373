"""Skips the long stretches of a log in which there is nothing to read.

Repairing and classifying a line takes 10 to 30 microseconds, so millions would take a minute.
Searching chunks of them for a few signs is ten to a hundred times as fast.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby

from hloscope.errors import ParseError
from hloscope.formats.pasted.lines import Line, split_lines
from hloscope.formats.text.line_counter import line_break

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
    for piece, is_near in _pieces(text, separator, has_sign, file):
        count = piece.count(separator) + 1
        if is_near or count < _FEWEST_SKIPPED:
            kept.append((piece, first))
        elif not piece.isspace():
            kept.append((GAP, first))
        first += count
    lines = sum(_line_count(piece, separator) for piece, _ in kept)
    _check_size(lines, sum(piece.count(" = ") for piece, _ in kept), file)
    return [line for piece, number in kept for line in split_lines(piece, separator, number)]


def _pieces(
    text: str, separator: str, has_sign: Callable[[str], bool], file: str | None
) -> Iterator[tuple[str, bool]]:
    """Cut the text at line breaks, and say of each piece whether it is within a chunk of a sign.

    The search stops with an error once the chunks that have a sign are over the limit themselves.
    """
    chunks: list[tuple[int, int]] = []
    signs = [False]
    start, lines, instructions = 0, 0, text.count(" = ")
    while (stop := text.find(separator, start + _CHUNK)) >= 0:
        chunks.append((start, stop))
        signs.append(has_sign(text[start : stop + _OVERLAP]))
        if signs[-1]:
            lines += text.count(separator, start, stop)
            _check_size(lines, instructions, file)
        start = stop + 1
    signs.append(True)
    for is_near, group in groupby(range(len(chunks)), lambda n: any(signs[n : n + 3])):
        run = list(group)
        yield text[chunks[run[0]][0] : chunks[run[-1]][1]], is_near
    yield text[start:], True


def _line_count(piece: str, separator: str) -> int:
    """Count the line breaks, or those of a string or a web page if there are more of them."""
    return max(map(piece.count, (separator, "\\n", "<br")))


def _check_size(lines: int, instructions: int, file: str | None) -> None:
    if lines > MOST_LINES:
        limit = f"{MOST_LINES:,} lines for a log"
    elif lines > MOST_OTHER_LINES + 2 * instructions:
        limit = f"{MOST_OTHER_LINES:,} lines of other text among the HLO and errors of a log"
    else:
        return
    raise ParseError(f"this is over the limit of {limit}; cut out the part that you want", file)
