"""`Output`, to which a view writes a report's digest: headings, lines, tables and a chart.

A view says what to show, and each kind of `Output` gives that a form: text, a notebook's HTML, or
the top of a view of the explorer. So all of them say the same.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from hloscope.render.layout import Column

if TYPE_CHECKING:
    from hloscope.analysis.sources import SourceLine

DEFAULT_ROWS = 10
"""How many rows most tables show when neither `--top` nor `--full` is given."""


@dataclass(frozen=True)
class Style:
    """How a line looks. `colour` is red, green, yellow or cyan."""

    colour: str | None = None
    bold: bool = False
    dim: bool = False


PLAIN = Style()
BOLD = Style(bold=True)
DIM = Style(dim=True)
WARNING = Style("yellow")


def runs_text(runs: int | None, in_branch: bool) -> str:
    """Format how often an instruction runs. Inside a branch, the count is only an upper bound."""
    return "?" if runs is None else f"{'<=' if in_branch else ''}{runs:,}"


def sources_text(sources: Sequence[SourceLine], most: int = 1, *, is_inferred: bool = False) -> str:
    """Format the first `most` source lines as `file:line`. Without any, the text is empty."""
    text = ", ".join(map(str, sources[:most]))
    return f"near {text}" if is_inferred and text else text


class Output(ABC):
    """Takes a digest, part by part. Whatever it is given is plain text, and never markup.

    `top` is the number of rows that the user asked for, if any, and `is_full` overrides it.
    """

    def __init__(self, *, top: int | None = None, is_full: bool = False) -> None:
        self.top = top
        self.is_full = is_full

    def row_limit(self, default: int = DEFAULT_ROWS) -> int | None:
        """Return how many rows to show, or `None` for all. `default` yields to either option."""
        if self.is_full:
            return None
        return default if self.top is None else self.top

    @abstractmethod
    def heading(self, text: str) -> None:
        """Start a section."""

    @abstractmethod
    def line(self, text: str = "", style: Style = PLAIN) -> None:
        """Write one line of prose."""

    @abstractmethod
    def verbatim(self, text: str) -> None:
        """Write one line that is never wrapped or shortened, such as a command to copy."""

    @abstractmethod
    def whole_table(
        self, columns: Sequence[Column | str], rows: Iterable[Sequence[object]]
    ) -> None:
        """Write every row. Integers get thousands separators, and `None` is blank."""

    @abstractmethod
    def chart(self, levels: Sequence[int]) -> None:
        """Draw numbers of bytes over time, and mark the first of the highest."""

    def note(self, text: str) -> None:
        """Write a dimmed remark, which matters less than the answer."""
        self.line(text, DIM)

    def caveat(self, text: str, style: Style = DIM) -> None:
        """Write something without which the answer would mislead. No form may leave it out."""
        self.line(text, style)

    def more(self, hidden: int) -> None:
        """Say how many rows were left out and how to see them, if any were."""
        if hidden > 0:
            self.note(f"  ... and {hidden:,} more; --top N or --full shows them")

    def table(
        self,
        columns: Sequence[Column | str],
        rows: Iterable[Sequence[object]],
        total: int | None = None,
        *,
        default_rows: int = DEFAULT_ROWS,
    ) -> None:
        """Write the first `row_limit(default_rows)` rows, and count the others.

        If `total` gives the number of rows, those past the limit are never taken from the iterable.
        """
        remaining = iter(rows)
        shown = list(islice(remaining, self.row_limit(default_rows)))
        self.whole_table(columns, shown)
        self.more(sum(1 for _ in remaining) if total is None else total - len(shown))


def cell_text(value: object) -> str:
    """Format one cell of a table."""
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)
