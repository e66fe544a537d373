"""How the lines of HLO text are recognised among other text.

These only find where HLO starts; the parser checks it. Each pattern begins at
the start of a word and never backtracks into one, so a search takes linear time.
"""

from __future__ import annotations

import re
from collections.abc import Callable

NAME = r"[A-Za-z_][\w.-]*+"
# Groups repeat atomically, as (?>(?:...)*): Python 3.11.2 gets (?:...)*+ wrong.
STRING = r'"(?>(?:[^"\\]++|\\.)*)"?'
"""A string in double quotes. One that is never closed runs to the end of the line."""

_WORD_START = r"(?<![\w.%-])"
_SHAPE_START = r"[(\s]{0,200}?(?:(?:pred|token|opaque|bf16|[sufc]\d\w{0,15})\[|\(\)|b\()"
_INSTRUCTION = rf"(?P<root>ROOT\s++)?%?(?P<instruction>{NAME})\s++=(?(root)|{_SHAPE_START})"

WORD = re.compile(NAME)
INSTRUCTION = re.compile(_WORD_START + _INSTRUCTION)
HEADER = re.compile(
    rf"^\s*+HloModule(?=\s*+\S*+\s*+$|[^=]*+=|\s++[\w.-]++,\s*+\w*+$)"
    rf"|(?:{_WORD_START}|(?<=^-))HloModule\s++%?{NAME}"
    rf"(?=\s*+(?::?\s*+$|,\s*+(?:$|\w++=)|ENTRY\s|%?{NAME}\s*+\{{|%{NAME}\s*+\())"
)
OPENER = re.compile(
    rf"(?:{_WORD_START}|(?<=^-))(?P<entry>ENTRY\s++)?%?(?P<name>{NAME})\s*+"
    rf"(?:(?P<signature>\(\s*+(?:\)\s*+->|%?{NAME}\s*+:{_SHAPE_START}))"
    rf"|\{{\s*+(?:$|//|/\*|(?={_INSTRUCTION})))"
)
"""The first line of a computation. Without a signature, an instruction must follow it."""

TABLE_TITLE = re.compile(r"\b(?:FileNames|FunctionNames|FileLocations|StackFrames)\s*$")
TABLE_ROW = re.compile(r'(?<![\w.])\d++ (?:"|\{file_)')
ELISION = re.compile(r"^[\s\[(<#]*+(?:\.\.\.|\u2026|\. \. \.)")
FENCE = re.compile(r"```|~~~")
WARNING = re.compile(
    r"Constant folding an instruction is taking|Involuntary full rematerialization"
    r"|cudnn convolution algorithm|conv_algorithm_picker\.cc"
)
"""The warnings in which XLA may quote an instruction."""

_NOT_CODE = re.compile(rf"{STRING}|//.*|/\*.*?(?:\*/|$)")
_BRACKET = re.compile(_NOT_CODE.pattern + r"|[][(){}]")
_CLOSED_STRING = re.compile(STRING.removesuffix("?"))
_ANY_STRING = re.compile(f"({STRING})")
_COMMENT = re.compile(r"(?<!\S)//")


def without_comment(text: str) -> str:
    """Cut a line at a `//` that starts a word. The `//` inside a web address is kept."""
    return _COMMENT.split(text, 1)[0] if "//" in text else text


def outside_strings(change: Callable[[str], str], text: str) -> str:
    """Apply `change` to each part of a line that is outside its quoted strings."""
    pieces = _ANY_STRING.split(text)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def has_dots(text: str) -> bool:
    """Return whether dots outside any string stand for something that was left out."""
    code = _ANY_STRING.sub("", text) if '"' in text else text
    return "..." in code or "\u2026" in code


def ends_in_string(text: str) -> bool:
    """Return whether one line opens a string that it does not close."""
    if '"' not in text or ("\\" not in text and text.count('"') % 2 == 0):
        return False
    last = _NOT_CODE.findall(text)[-1]
    return last.startswith('"') and not _CLOSED_STRING.fullmatch(last)


def bracket_balance(text: str) -> int:
    """Return how many more brackets one line opens than it closes."""
    code = _NOT_CODE.sub("", text)
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def closing_brace(text: str, depth: int, earliest: int) -> int | None:
    """Return the position after the `}` that closes all `depth` open brackets, or `None`.

    A brace before the offset `earliest` does not count.
    """
    for token in _BRACKET.finditer(text):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
            if depth <= 0 and token[0] == "}" and token.start() >= earliest:
                return token.end()
    return None
