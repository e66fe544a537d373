"""Where commands write: JSON, or text for a terminal or a pipe.

All text is shown as it is: control characters are escaped, and there is no markup.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import click

from hloscope.cli.layout import Column, table_lines, with_short_paths, wrapped
from hloscope.wording import partial_warning, printable

if TYPE_CHECKING:
    from hloscope.analysis.sources import SourceLine
    from hloscope.reports.common.base import Report

DEFAULT_ROWS = 10
"""How many rows most tables show when neither `--top` nor `--full` is given."""

_R = TypeVar("_R", bound="Report")


@dataclass(frozen=True)
class Style:
    """How a line looks on a terminal. `colour` is one of the names that `click.style` takes."""

    colour: str | None = None
    bold: bool = False
    dim: bool = False

    def applied_to(self, line: str) -> str:
        """Return the line with this style's escape codes. `NO_COLOR` removes only the colour."""
        colour = None if os.environ.get("NO_COLOR") else self.colour
        if not line or not (colour or self.bold or self.dim):
            return line
        return click.style(line, fg=colour, bold=self.bold or None, dim=self.dim or None)


_PLAIN = Style()
_BOLD = Style(bold=True)
_DIM = Style(dim=True)
_WARNING = Style("yellow")


def print_to_stderr(message: str) -> None:
    """Write a message to standard error, escaping each control character but the newline."""
    click.echo("\n".join(printable(line) for line in message.split("\n")), err=True)


def runs_text(runs: int | None, in_branch: bool) -> str:
    """Format how often an instruction runs. Inside a branch, the count is only an upper bound."""
    return "?" if runs is None else f"{'<=' if in_branch else ''}{runs:,}"


def sources_text(sources: Sequence[SourceLine], most: int = 1) -> str:
    """Format the first `most` source lines as `file:line`. Without any, the text is empty."""
    return ", ".join(map(str, sources[:most]))


class Output:
    """Writes a command's answer to standard output, as `--json`, `--top` and `--full` ask.

    `top` is `None` if the option was not given, and `is_full` overrides it.
    """

    def __init__(
        self, *, as_json: bool = False, top: int | None = None, is_full: bool = False
    ) -> None:
        self.as_json = as_json
        self.top = top
        self.is_full = is_full
        self._has_written = False

    def row_limit(self, default: int = DEFAULT_ROWS) -> int | None:
        """Return how many rows to show, or `None` for all. `default` yields to either option."""
        if self.is_full:
            return None
        return default if self.top is None else self.top

    def show(self, report: _R, render: Callable[[_R, Output], None]) -> None:
        """Print a report as JSON, or have `render` write it as text, after any word of warning."""
        if self.as_json:
            click.echo(json.dumps(report.to_json()))
            return
        if report.partial_note is not None:
            self.line(partial_warning(report.partial_note), _WARNING)
        render(report, self)

    def heading(self, text: str) -> None:
        """Start a section with a bold line, after a blank one unless it is the first."""
        if self._has_written:
            self.line()
        self.line(text, _BOLD)

    def line(self, text: str = "", style: Style = _PLAIN) -> None:
        """Write one line of prose. On a terminal it is wrapped to fit."""
        text, width = printable(text), _terminal_width()
        text = text if self.is_full else with_short_paths(text)
        self._write([text] if width is None else wrapped(text, width), style)

    def verbatim(self, text: str) -> None:
        """Write one line that is never wrapped or shortened, such as a command to copy."""
        self._write([printable(text)], _PLAIN)

    def note(self, text: str) -> None:
        """Write a dimmed remark, which matters less than the answer."""
        self.line(text, _DIM)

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
        """Write the first `row_limit(default_rows)` rows, aligned, and count the others.

        Integers get thousands separators, and `None` is blank. If `total` gives the number
        of rows, those past the limit are never taken from the iterable.
        """
        remaining = iter(rows)
        shown = islice(remaining, self.row_limit(default_rows))
        cells = [[_cell(value) for value in row] for row in shown]
        hidden = sum(1 for _ in remaining) if total is None else total - len(cells)
        laid_out = table_lines(columns, cells, _terminal_width(), whole=self.is_full)
        for number, lines in enumerate(laid_out):
            if lines:
                self._write(lines, _PLAIN if number else _DIM)
        self.more(hidden)

    def _write(self, lines: list[str], style: Style) -> None:
        self._has_written = True
        if _understands_escape_codes():
            click.echo("\n".join(map(style.applied_to, lines)), color=True)
        else:
            click.echo("\n".join(lines))


def _cell(value: object) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else printable(str(value))


def _terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if _is_terminal() else None


def _is_terminal() -> bool:
    return sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))


def _understands_escape_codes() -> bool:
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    return _is_terminal() and not is_dumb and os.environ.get("TTY_COMPATIBLE") != "0"
