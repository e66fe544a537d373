"""Everything that hloscope raises or warns about on purpose."""

from __future__ import annotations

from collections.abc import Iterable

_EXCERPT_WIDTH = 100
_MOST_NAMES_COMPARED = 20_000


class HloError(Exception):
    """Bad input, or a question that has no answer. The base of all of hloscope's errors."""


class ParseError(HloError):
    """Input that cannot be read as HLO.

    `line` and `column` count from 1, and are `None` where the input has no lines.
    `excerpt` is the whole offending line, and `length` how much of it is at fault.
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


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal cannot act on them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def did_you_mean(name: str, candidates: Iterable[str], *, prefix: str = "%") -> str:
    """A sentence that offers the nearest candidates, with a space before it; or nothing."""
    import difflib  # only errors need it

    names = list(candidates)
    if len(names) > _MOST_NAMES_COMPARED:
        alike = [other for other in names if other[:2] == name[:2] or other[-3:] == name[-3:]]
        alike.sort(key=lambda other: len(set(other) ^ set(name)) + abs(len(other) - len(name)))
        names = alike[:_MOST_NAMES_COMPARED]
    nearest = [prefix + match for match in difflib.get_close_matches(name[:200], names, n=3)]
    return f" Did you mean {listing(nearest, 'or')}?" if nearest else ""


def listing(items: Iterable[str], conjunction: str = "and", most: int = 4) -> str:
    """`a, b and c`, cut short with a count when there are more than `most`."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 operand`, `1,200 operands`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
