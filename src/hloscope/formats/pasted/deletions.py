"""Tidies up after a person who deleted the long attributes of a module, or put dots for them."""

from __future__ import annotations

import re

from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import INSTRUCTION, STRING, outside_strings

_DOTS = r"(?:\.\.\.++|\u2026)"
_ELIDED = re.compile(
    rf",\s*+(?:metadata|backend_config)=(?:{_DOTS}|\{{\s*+{_DOTS}\s*+\}}|\"{_DOTS}\")(?!\w)"
)
_IN_METADATA = re.compile(rf"(metadata=\{{(?>(?:[\w =]++|{STRING})*)){_DOTS}")
_COMMAS = re.compile(r",(?:\s*+,)++")


def without_leftovers(lines: list[Line]) -> list[Line]:
    """Return the lines without `metadata={...}` and its like, or the commas left by deleting it."""
    tidy: list[Line] = []
    is_before_statement = False
    for line in reversed(lines):
        text = _IN_METADATA.sub(r"\1", _ELIDED.sub("", line.text))
        if _COMMAS.search(text):
            text = outside_strings(lambda code: _COMMAS.sub(",", code), text)
        if is_before_statement and text.rstrip().endswith(",") and INSTRUCTION.search(text):
            text = text.rstrip()[:-1]
        tidy.append(line if text == line.text else line.with_text(text))
        if bare := text.strip():
            statement = INSTRUCTION.match(bare)
            is_before_statement = bare[0] == "}" or (statement is not None and " = " in bare)
    return tidy[::-1]
