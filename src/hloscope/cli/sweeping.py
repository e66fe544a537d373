"""`--all` and `--jobs`: running a report on every module of a dump, and showing the answers."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

import click

from hloscope.cli.options import BAD_INPUT, Command, Input
from hloscope.cli.terminal import Terminal, print_to_stderr
from hloscope.render.output import Style
from hloscope.wording import counted, partial_warning

if TYPE_CHECKING:
    from hloscope.ir.module import Module
    from hloscope.reports.sweep import Answer

R = TypeVar("R")

_MOST_MESSAGES = 20


def takes_jobs(command: Command) -> Command:
    """Add `--jobs`, passed on as `jobs: int | None`."""
    return click.option(
        "--jobs",
        "-j",
        type=click.IntRange(min=1),
        metavar="N",
        help="How many modules to read at once. [default: one per core]",
    )(command)


def sweeps(command: Command) -> Command:
    """Add `--all` and `--jobs`, passed on as `every: bool` and `jobs: int | None`."""
    return click.option(
        "--all", "every", is_flag=True, help="Go through every module of a folder, profile or file."
    )(takes_jobs(command))


def show_sweep(
    source: Input,
    report_function: Callable[[Module], R],
    jobs: int | None,
    out: Terminal,
    render: Callable[[dict[str, R], Terminal], None],
) -> dict[str, R]:
    """Show and return the reports by module. If any module had none, exit with status 2."""
    answers = _answers(source, report_function, jobs)
    reports = {each.module: each.report for each in answers if each.report is not None}
    unread = len(answers) - len(reports)
    if out.as_json:
        click.echo(json.dumps({"modules": [each.to_json() for each in answers]}))
    else:
        render(reports, out)
        for each in answers:
            if each.partial_note is not None:
                out.line(f"{each.module}: {partial_warning(each.partial_note)}", Style("yellow"))
        if unread:
            out.line(f"{counted(unread, 'module')} could not be read.", Style("red"))
    if unread:
        raise SystemExit(BAD_INPUT)
    return reports


def _answers(
    source: Input, report_function: Callable[[Module], R], jobs: int | None
) -> list[Answer[R]]:
    """Return the answer for each module of `source`, and print its errors and warnings."""
    from hloscope.batch.sweep import run_tasks, tasks_in  # only --all needs process pools

    if source.module is not None:
        raise click.UsageError("--all takes every module, so it cannot go with --module")
    tasks = tasks_in(source.path, source.stage, partial=source.partial)
    with closing(run_tasks(tasks, report_function, jobs=jobs, strict=source.strict)) as answers:
        return gather(answers, len(tasks))


def gather(answers: Iterator[Answer[R]], total: int) -> list[Answer[R]]:
    """Wait for all answers behind a progress bar, and then print their warnings and errors."""
    found = list(_with_progress(answers, total) if sys.stderr.isatty() else answers)
    warned: dict[str, list[str]] = {}
    for answer in found:
        for warning in answer.warnings:
            warned.setdefault(warning, []).append(answer.module)
    for warning, modules in list(warned.items())[:_MOST_MESSAGES]:
        others = f" and {len(modules) - 1:,} more" if len(modules) > 1 else ""
        print_to_stderr(f"warning: {modules[0]}{others}: {warning}")
    if len(warned) > _MOST_MESSAGES:
        print_to_stderr(f"warning: and {len(warned) - _MOST_MESSAGES:,} more warnings")
    for answer in found:
        if answer.error is not None:
            place = "" if answer.error.startswith(answer.file or "") else f"{answer.file}: "
            print_to_stderr(f"error: {place}{answer.error}")
    return found


def _with_progress(answers: Iterator[Answer[R]], total: int) -> Iterator[Answer[R]]:
    # click's bar draws without a thread of its own, which would keep workers from being forked.
    step = max(1, total // 200)
    with click.progressbar(
        answers, total, "reading", show_pos=True, file=sys.stderr, update_min_steps=step
    ) as bar:
        yield from bar
