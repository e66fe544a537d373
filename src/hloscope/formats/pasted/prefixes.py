"""Recognises what a logger, a CI system, a pager or a mail program puts before each line.

No list of formats is kept. One line shows the prefix, and other lines have the
same one if they have the same punctuation, with any words and numbers between.
"""

from __future__ import annotations

import re
from functools import lru_cache

from hloscope.formats.pasted.lines import Line

_LONGEST = 500
_TOKEN = re.compile(r"\w+|\S")
_LOG_LINE = re.compile(
    r"[\s\[(]*+(?:[IWEF]\d{4} \d\d:|\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d"
    r"|(?:DEBUG|INFO|WARN|WARNING|ERROR)\b(?!\s*=))"
)

Prefix = re.Pattern[str]


def prefix_like(example: str) -> Prefix | None:
    """Return a pattern for prefixes like `example`, or `None` if it is blank or too long."""
    if len(example) > _LONGEST or not example.strip():
        return None
    return _compiled(tuple(map(_generalized, _TOKEN.findall(example))))


def _generalized(token: str) -> str:
    if token.isdecimal():
        return r"\d++"
    return r"\w++" if token[0].isalnum() or token[0] == "_" else re.escape(token)


@lru_cache(maxsize=64)
def _compiled(tokens: tuple[str, ...]) -> Prefix:
    return re.compile("".join(rf"\s*+{token}" for token in tokens))


def without(prefix: Prefix | None, line: Line) -> Line:
    """Return `line` without the prefix. It is the same object if it has none."""
    found = prefix.match(line.text) if prefix else None
    return line.tail(found.end()) if found else line


def is_log_line(text: str) -> bool:
    """Return whether a line starts as the messages of most loggers do."""
    return _LOG_LINE.match(text) is not None
