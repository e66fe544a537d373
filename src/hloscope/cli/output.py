"""Where commands write: JSON, or text for a terminal or a pipe.

All text is shown as it is: control characters are spelled out, and there is no markup.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import click

from hloscope.errors import printable

if TYPE_CHECKING:
    from hloscope.reports.common import Report

DEFAULT_ROWS = 10

_WIDEST_CELL = 72
_NARROWEST_COLUMN = 12
_GAP = "  "

_R = TypeVar("_R", bound="Report")


def tell(message: str) -> None:
    """Write to standard error."""
    click.echo("\n".join(printable(line) for line in message.split("\n")), err=True)


class Output:
    """`limit` is how many rows a table may show, or `None` for all."""

    def __init__(self, *, as_json: bool = False, limit: int | None = DEFAULT_ROWS) -> None:
        self.as_json = as_json
        self.limit = limit
        self._has_written = False

    def show(self, report: _R, render: Callable[[_R, Output], None]) -> None:
        """Print a report as JSON, or have `render` write it."""
        if self.as_json:
            click.echo(json.dumps(report.to_json()))
        else:
            render(report, self)

    def heading(self, text: str) -> None:
        """Start a section."""
        if self._has_written:
            self.line()
        self.line(text, "bold")

    def line(self, text: str = "", style: str = "") -> None:
        """One line. `style` is one of rich's, such as `"bold red"`."""
        self._has_written = True
        text = printable(text)
        if style and _is_terminal():
            # Imported here because it takes longer than reading a large module.
            from rich.console import Console
            from rich.text import Text

            Console(soft_wrap=True).print(Text(text, style))
        else:
            click.echo(text)

    def note(self, text: str) -> None:
        """A remark that matters less than the answer."""
        self.line(text, "dim")

    def more(self, hidden: int) -> None:
        """Say how to see what was left out, if anything was."""
        if hidden > 0:
            self.note(f"  ... and {hidden:,} more; --top N or --full shows them")

    def table(
        self, columns: Sequence[str], rows: Iterable[Sequence[object]], total: int | None = None
    ) -> None:
        """Aligned rows, cut to `limit`. A column whose name starts with `>` aligns right.

        Integers get thousands separators and `None` is blank. Given `total`, rows
        past the limit are never made.
        """
        remaining = iter(rows)
        cells = [[_cell(value) for value in row] for row in islice(remaining, self.limit)]
        hidden = sum(1 for _ in remaining) if total is None else total - len(cells)
        used = [n for n in range(len(columns)) if any(row[n] for row in cells)]
        titles = [columns[n] for n in used]
        lines = [[title.lstrip(">") for title in titles], *([r[n] for n in used] for r in cells)]
        widths = self._fitted([max(map(len, column)) for column in zip(*lines, strict=True)])
        for number, line in enumerate(lines):
            text = _GAP.join(map(self._aligned, line, titles, widths)).rstrip()
            if text:
                self.line(_GAP + text, "" if number else "dim")
        self.more(hidden)

    def _fitted(self, widths: list[int]) -> list[int]:
        """Narrow the widest columns until the table fits. The last may run on in a pipe."""
        if self.limit is None:
            return widths
        widths = [min(width, _WIDEST_CELL) for width in widths[:-1]] + widths[-1:]
        if _is_terminal():
            from rich.console import Console

            room = Console().width - len(_GAP) * len(widths)
            widths = [min(width, room) for width in widths]
            while sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
                widths[widths.index(max(widths))] -= 1
        return widths

    @staticmethod
    def _aligned(text: str, title: str, width: int) -> str:
        if len(text) > width:  # both ends tell: of a path, a name and a shape
            head = (width - 2) // 2
            text = f"{text[:head]}..{text[head + 2 - width :]}"
        return text.rjust(width) if title.startswith(">") else text.ljust(width)


def _cell(value: object) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else printable(str(value))


def _is_terminal() -> bool:
    return sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))
