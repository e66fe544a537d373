"""Extracts HLO from strings: Python's `repr`, JSON, notebooks and structured logs.

The text may be one string with escaped line breaks, or a string for each line.
"""

from __future__ import annotations

import codecs
import re

from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import HEADER, INSTRUCTION

_LITERAL = r"""(?:"(?P<double>(?>(?:[^"\\]++|\\.)*))"?|'(?P<single>(?>(?:[^'\\]++|\\.)*))'?)"""
_LISTED = re.compile(rf"[\s(\[+]*+[bu]?{_LITERAL}(?P<after>[\s,)\];\\]*+)")
_KEYED = re.compile(rf"""(?<![\w"'])(?P<key>["']?\w++["']?\s?[:=]\s?){_LITERAL}""")
_ESCAPE = re.compile(
    r"""\\(?:[\\/'"abfnrtv]|[0-3]?[0-7]{1,2}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U000[\da-fA-F]{5})"""
)
_ESCAPED_BREAK = re.compile(r"\\[\\n]")
_OPENS_THEN_BREAKS = re.compile(r"\{ ?(?:\\{1,8}r)?\\{1,8}n")


def unquoted(lines: list[Line]) -> list[Line] | None:
    """Return `lines` with one level of quoting taken off, or `None` if their HLO has none."""
    candidates = [line.text for line in lines if _may_be_quoted(line.text)]
    if any(_holds_instruction(each) for text in candidates for each in _listed(text)):
        return _join_lists(lines)
    for text in candidates:
        for literal in _KEYED.finditer(text):
            if _holds_instruction(literal) and not _is_escaped_whole(text):
                return [piece for line in lines for piece in _value_of(literal["key"], line)]
    if any(map(_is_escaped_whole, candidates)):
        return [
            piece
            for line in lines
            for piece in (_unescaped(line) if _is_escaped_whole(line.text) else [line])
        ]
    return None


def string_at(text: str, position: int) -> str:
    """Return the value of the string literal that opens at `position`."""
    literal = _LISTED.match(text, position)
    return _ESCAPE.sub(_character, _inside(literal, Line(text, 1)).text) if literal else ""


def _may_be_quoted(text: str) -> bool:
    """Return whether a quote or an escape comes before the line's first instruction."""
    first = INSTRUCTION.search(text)
    lead = text[: first.start()] if first else text if "\\n" in text else ""
    return '"' in lead or "'" in lead or "\\" in lead


def _is_escaped_whole(text: str) -> bool:
    """Return whether a line holds several lines of HLO, not just an instruction with a string."""
    first = INSTRUCTION.search(text)
    if first is None:
        return "\\n" in text and HEADER.search(text.partition("\\n")[0].rstrip("\\r")) is not None
    return _OPENS_THEN_BREAKS.search(text, 0, first.start() + 1) is not None


def _holds_instruction(literal: re.Match[str]) -> bool:
    return INSTRUCTION.search(literal["double"] or literal["single"] or "") is not None


def _listed(text: str) -> list[re.Match[str]]:
    """Return the strings of a line that has nothing else but the punctuation of a list."""
    literals = []
    position = 0
    while literal := _LISTED.match(text, position):
        literals.append(literal)
        position = literal.end()
    return literals if position == len(text) else []


def _join_lists(lines: list[Line]) -> list[Line]:
    """Turn lists of strings into lines. Adjacent strings run on, and a comma ends a line."""
    rows: list[list[Line]] = []
    is_open = False
    for line in lines:
        literals = _listed(line.text)
        if not literals:
            rows.append([line])
            is_open = False
        for literal in literals:
            first, *others = _unescaped(_inside(literal, line))
            if not is_open:
                rows.append([])
            rows[-1] = _extended(rows[-1], first)
            rows.extend([other] for other in others)
            is_open = "," not in literal["after"]
    return [row[0].with_text("".join(piece.text for piece in row)) for row in rows]


def _extended(row: list[Line], piece: Line) -> list[Line]:
    # A row takes its place in the file from its first piece with any text.
    if len(row) == 1 and not row[0].text:
        return [piece]
    row.append(piece)
    return row


def _value_of(key: str, line: Line) -> list[Line]:
    for literal in _KEYED.finditer(line.text):
        if literal["key"] == key:
            pieces = _unescaped(_inside(literal, line))
            return pieces[:-1] if len(pieces) > 1 and not pieces[-1].text else pieces
    return [line]


def _inside(literal: re.Match[str], line: Line) -> Line:
    group = "double" if literal["double"] is not None else "single"
    return Line(literal[group], line.number, line.start + literal.start(group))


def _unescaped(line: Line) -> list[Line]:
    breaks = [each.start() for each in _ESCAPED_BREAK.finditer(line.text) if each[0] == "\\n"]
    starts = [0, *(position + 2 for position in breaks)]
    return [
        Line(_ESCAPE.sub(_character, line.text[start:stop]), line.number, line.start + start)
        for start, stop in zip(starts, [*breaks, len(line.text)], strict=True)
    ]


def _character(escape: re.Match[str]) -> str:
    return "/" if escape[0] == "\\/" else codecs.decode(escape[0], "unicode_escape")
