"""Where commands write: JSON, or text for a terminal or a pipe."""

from __future__ import annotations

import json
import os
import shutil
import sys
from typing import TYPE_CHECKING

import click

from hloscope.render.output import Style
from hloscope.render.text import TextOutput
from hloscope.render.views import View, render
from hloscope.wording import printable

if TYPE_CHECKING:
    from hloscope.reports.common.base import Report


def print_to_stderr(message: str) -> None:
    """Write a message to standard error, escaping each control character but the newline."""
    click.echo("\n".join(printable(line) for line in message.split("\n")), err=True)


class Terminal(TextOutput):
    """Writes a command's answer to standard output, as `--json`, `--top` and `--full` ask."""

    def __init__(
        self, *, as_json: bool = False, top: int | None = None, is_full: bool = False
    ) -> None:
        super().__init__(top=top, is_full=is_full)
        self.as_json = as_json

    def show(self, report: Report, view: View | None = None, **options: str) -> None:
        """Print a report as JSON or as text. A `view` replaces the report's usual one."""
        if self.as_json:
            click.echo(json.dumps(report.to_json()))
        else:
            render(report, self, view, **options)

    def width(self) -> int | None:
        return shutil.get_terminal_size().columns if _is_terminal() else None

    def write(self, lines: list[str], style: Style) -> None:
        if _understands_escape_codes():
            click.echo("\n".join(_styled(line, style) for line in lines), color=True)
        else:
            click.echo("\n".join(lines))


def _styled(line: str, style: Style) -> str:
    """Return the line with the style's escape codes. `NO_COLOR` removes only the colour."""
    colour = None if os.environ.get("NO_COLOR") else style.colour
    if not line or not (colour or style.bold or style.dim):
        return line
    return click.style(line, fg=colour, bold=style.bold or None, dim=style.dim or None)


def _is_terminal() -> bool:
    return sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))


def _understands_escape_codes() -> bool:
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    return _is_terminal() and not is_dumb and os.environ.get("TTY_COMPATIBLE") != "0"
