"""Makes the text of one value safe to print in the middle of an instruction's line.

A grammar skips comments and line breaks, but a printed `// note` would hide the rest of its line.
"""

from __future__ import annotations

import re
from typing import Final

from hloscope.ir.syntax import grammars
from hloscope.ir.syntax.scanner import STRING_PATTERN, Scanner, TextError, quote, unquote

_COMMENT: Final = r"/\*.*?\*/|//[^\n\r]*+"
# XLA's own comments, such as /*index=5*/, stand after a comma inside brackets, and they stay.
_KEPT_OR_GAP: Final = re.compile(
    rf"({STRING_PATTERN}|, /\*index=\d+\*/)|(?:[ \t\n\r]|{_COMMENT})++", re.S
)
_STRING_OR_OTHER: Final = re.compile(r""""(?:[^"\\]|\\.)*+"|(['/])""")
_ANY_COMMENT: Final = re.compile(_COMMENT, re.S)


def is_tidy(text: str) -> bool:
    """Return whether a glance shows no comment, no line break and no misplaced space."""
    return text.isprintable() and "/" not in text and " =" not in text and text == text.strip()


def tidied(text: str) -> str:
    """Return text that means the same, on one line and without comments."""
    return text if is_tidy(text) else _KEPT_OR_GAP.sub(_tidied_piece, text).strip(" ")


def _tidied_piece(match: re.Match[str]) -> str:
    kept: str | None = match[1]
    if kept is None:  # XLA allows no space between a name and its "="
        return "" if match.string.startswith("=", match.end()) else " "
    return kept if kept.isprintable() else quote(unquote(kept))


def tidied_literal(text: str) -> str:
    """Return a literal without line comments. It keeps the lines that XLA prints a matrix on."""
    if "//" in text:
        text = _ANY_COMMENT.sub(lambda match: match[0] if match[0][1] == "*" else "", text)
    return text.strip(" \t\n\r")


def is_one_value(text: str) -> bool:
    """Return whether a reader that finds this after `key=` would take all of it, and no more."""
    try:
        return bool(text) and Scanner(text).value_end(0) == len(text)
    except TextError:
        return False


def is_plain_json(text: str) -> bool:
    """Return whether text in braces can stand without quotes, and read back the same."""
    if not (text.startswith("{") and text.isprintable() and is_one_value(text)):
        return False
    if any(_STRING_OR_OTHER.findall(text)):  # to one reader a comment or a string, to another not
        return False
    return grammars.json_or_string(Scanner(text)) == text
