"""Everything that hloscope raises or warns about on purpose."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hloscope.wording import printable

_EXCERPT_WIDTH = 100
_NOTED: ContextVar[list[str]] = ContextVar("noted warnings")


class HloError(Exception):
    """Bad input, or a question that has no answer. The base of all of hloscope's errors."""


class ParseError(HloError):
    """Input that cannot be read as HLO.

    `cause` says what is wrong, and `file` names the input if it has a name.
    `line` and `column` count from 1, and are `None` where the input has no lines.
    `excerpt` is the whole offending line, and `length` is how many characters to underline.
    """

    def __init__(
        self,
        cause: str,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        excerpt: str = "",
        length: int = 1,
    ) -> None:
        super().__init__(cause, file, line, column, excerpt, length)
        self.cause = cause
        self.file = file
        self.line = line
        self.column = column
        self.excerpt = excerpt
        self.length = length

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        headline = printable(f"{place}: {self.cause}" if place else self.cause)
        if not self.excerpt.strip() or self.column is None:
            return headline
        start = max(0, self.column - 1 - _EXCERPT_WIDTH // 2)
        shown = self.excerpt[start : start + _EXCERPT_WIDTH].replace("\t", " ")
        indent = len(printable(shown[: self.column - 1 - start]))
        carets = "^" * max(1, min(self.length, len(shown) - indent))
        return f"{headline}\n  {printable(shown)}\n  {' ' * indent}{carets}"


class EditError(HloError):
    """An edit that would break the module. The module is left as it was."""


class StaleAnalysisError(HloError):
    """An analysis was asked a question after its module had been edited."""


class HloWarning(UserWarning):
    """The answer stands, but rests on something that the user should know."""


def warn(message: str) -> None:
    """Issue an `HloWarning` at the nearest line of the user's that called into hloscope."""
    from inspect import currentframe  # slow to import, and most runs do not warn

    _NOTED.get([]).append(message)
    frame, level = currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("hloscope."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, HloWarning, stacklevel=level)


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """List this thread's warnings, which are issued as usual."""
    noted: list[str] = []
    token = _NOTED.set(noted)
    try:
        yield noted
    finally:
        _NOTED.reset(token)
