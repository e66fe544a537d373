"""Showing the answers for a whole dump, as `--all` does."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import click

from hloscope.cli.options import BAD_INPUT, Input
from hloscope.cli.output import Output
from hloscope.cli.sweeping import sweep_input
from hloscope.errors import counted

if TYPE_CHECKING:
    from hloscope.ir.module import Module

R = TypeVar("R")


def show_sweep(
    source: Input,
    report_function: Callable[[Module], R],
    jobs: int | None,
    out: Output,
    render: Callable[[dict[str, R], Output], None],
) -> dict[str, R]:
    """Show and return the reports by module. If any module had none, exit with status 2."""
    answers = sweep_input(source, report_function, jobs)
    reports = {each.module: each.report for each in answers if each.report is not None}
    unread = len(answers) - len(reports)
    if out.as_json:
        click.echo(json.dumps({"modules": [each.to_json() for each in answers]}))
    else:
        render(reports, out)
        if unread:
            out.line(f"{counted(unread, 'module')} could not be read.", "red")
    if unread:
        raise SystemExit(BAD_INPUT)
    return reports
