"""Joins the lines that a terminal broke at its right edge."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import INSTRUCTION

_DIGIT = re.compile(r"\d")
_NARROWEST_TERMINAL = 40
_PREFIX_SAMPLE = 6
_PADDING = " " * 6


def unwrapped_hlo(lines: list[Line]) -> list[Line]:
    """Return `lines` joined again, if a terminal broke the instructions among them."""
    return unwrapped(lines, INSTRUCTION.search, _is_torn_hlo)


def unwrapped(
    lines: list[Line],
    is_of_interest: Callable[[str], object],
    is_torn: Callable[[list[list[str]]], bool],
) -> list[Line]:
    """Return `lines` joined again, if a terminal broke them.

    The longest line of interest gives the width. `is_torn` gets the pieces of each line that a
    terminal of that width would have broken, and says whether one did.
    """
    width = max((len(line.text) for line in lines if is_of_interest(line.text)), default=0)
    if width < _NARROWEST_TERMINAL:
        return lines
    runs = list(_runs(lines, width))
    if not is_torn([[line.text for line in run] for run in runs if len(run) > 1]):
        return lines
    return [
        Line("".join(line.text for line in run), run[0].number, run[0].start, width)
        if len(run) > 1
        else run[0]
        for run in runs
    ]


def _runs(lines: list[Line], width: int) -> Iterator[list[Line]]:
    """Yield each line with those that continue it, if the terminal has this width."""
    run = lines[:1]
    for last, line in pairwise(lines):
        is_full = len(last.text) == width and not last.text.endswith(_PADDING)
        if not is_full or _starts_afresh(line.text, run[0].text):
            yield run
            run = []
        run.append(line)
    yield run


def _starts_afresh(text: str, previous: str) -> bool:
    """Return whether a line is blank, an instruction, or has the previous line's log prefix."""
    start, previous_start = (_DIGIT.sub("0", each[:_PREFIX_SAMPLE]) for each in (text, previous))
    return not text or start == previous_start or INSTRUCTION.match(text.lstrip()) is not None


def _is_torn_hlo(runs: list[list[str]]) -> bool:
    """Return whether two of the pieces stop where no line of HLO would."""
    broken = (last for run in runs for last, text in pairwise(run) if not text[0].isspace())
    return sum(_stops_inside_brackets(each) or _stops_before_operands(each) for each in broken) >= 2


def _stops_inside_brackets(text: str) -> bool:
    return max(map(text.rfind, "([{")) > max(map(text.rfind, ")]}"))


def _stops_before_operands(text: str) -> bool:
    instruction = INSTRUCTION.search(text)
    return instruction is not None and "(" not in text[instruction.end() :]
