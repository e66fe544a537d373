"""Where commands write: JSON, or text for a terminal or a pipe.

All text is shown as it is: control characters are spelled out, and there is no markup.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import click

from hloscope.cli.layout import table_lines, with_short_paths, wrapped
from hloscope.wording import printable

if TYPE_CHECKING:
    from hloscope.reports.common.base import Report

DEFAULT_ROWS = 10

_R = TypeVar("_R", bound="Report")


def tell(message: str) -> None:
    """Write to standard error."""
    click.echo("\n".join(printable(line) for line in message.split("\n")), err=True)


def runs_text(runs: int | None, in_branch: bool) -> str:
    """How often something runs, for a table. In a branch that is only an upper bound."""
    return "?" if runs is None else f"{'<=' if in_branch else ''}{runs:,}"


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
        """One line, wrapped on a terminal. `style` is one of rich's, such as `"bold red"`."""
        text, room = printable(text), _room()
        text = text if self.limit is None else with_short_paths(text)
        self._write([text] if room is None else wrapped(text, room), style)

    def _write(self, lines: list[str], style: str) -> None:
        self._has_written = True
        text = "\n".join(lines)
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

        One whose name ends with `?` is left out of a narrow terminal. Integers get thousands
        separators and `None` is blank. Given `total`, rows past the limit are never made.
        """
        remaining = iter(rows)
        cells = [[_cell(value) for value in row] for row in islice(remaining, self.limit)]
        hidden = sum(1 for _ in remaining) if total is None else total - len(cells)
        laid_out = table_lines(columns, cells, _room(), whole=self.limit is None)
        for number, lines in enumerate(laid_out):
            if lines:
                self._write(lines, "" if number else "dim")
        self.more(hidden)


def _cell(value: object) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else printable(str(value))


def _room() -> int | None:
    return shutil.get_terminal_size().columns if _is_terminal() else None


def _is_terminal() -> bool:
    return sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))
