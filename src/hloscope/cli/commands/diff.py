"""`hloscope diff`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from hloscope.cli.options import (
    BAD_INPUT,
    FAILED,
    PATH,
    Input,
    chooses_module,
    shows_report,
    takes_own,
    takes_partial,
)
from hloscope.cli.sweeping import gather, takes_jobs
from hloscope.cli.terminal import Terminal, print_to_stderr
from hloscope.formats.files.stored import is_dump
from hloscope.reports.diff import diff
from hloscope.reports.diff.measures import measure

if TYPE_CHECKING:
    from hloscope.formats.dump.listing import Dump
    from hloscope.ir.module import Module


@click.command("diff")
@click.argument("before", type=PATH)
@click.argument("after", type=PATH, required=False)
@chooses_module
@takes_partial
@takes_own
@click.option(
    "--to",
    metavar="NAME",
    help="The second module, if it is not the same as --module. One dump may hold both.",
)
@click.option(
    "--all", "every", is_flag=True, help="Compare the compilations of each function in a dump."
)
@click.option(
    "--payloads/--no-payloads",
    default=True,
    help="Compare embedded kernels and the values of large constants too. [default: yes]",
)
@takes_jobs
@shows_report
def command(
    before: str,
    after: str | None,
    module: str | None,
    stage: str | None,
    strict: bool,
    partial: bool,
    own: tuple[str, ...],
    to: str | None,
    every: bool,
    payloads: bool,
    jobs: int | None,
    out: Terminal,
) -> None:
    """What changed, apart from names and numbering?

    BEFORE and AFTER are files, dump folders or archives. The exit status is 1 if they differ.

    Given only a file of several graphs, it compares each with the one before, to show why a
    step compiled again. The exit status is then 1 if any differs.

    Given only a dump folder, it shows how the size, the copies and the collectives of one
    module change from pass to pass.
    """
    first = Input(before, module, stage, strict, partial, own)
    if own and after is None and to is None:
        raise click.UsageError("--own is for comparing two modules")
    if every and (after is not None or to is not None):
        raise click.UsageError("--all takes one source, and cannot go with --to")
    if before == after == "-":
        raise click.UsageError("only one of the two sources can be standard input")
    if after is not None:
        second = replace(first, path=after, module=module if to is None else to)
        _show_diff(first.load(), second.load(), payloads, out)
    elif to is not None:
        _show_diff(*_two_of(first, to), payloads, out)
    elif dump := None if every else _dump_with_stages(before):
        _show_history(dump, first, jobs, out)
    else:
        _show_graphs(first, payloads, out)


def _dump_with_stages(path: str) -> Dump | None:
    """List a dump folder or an archive. A profile has one stage, as a text has."""
    from hloscope.formats.folder import list_dump

    dump = list_dump(path) if is_dump(path) else None
    return None if dump is None or dump.modules[0].stages[0].is_from_profile else dump


def _show_diff(before: Module, after: Module, payloads: bool, out: Terminal) -> None:
    report = diff(before, after, payloads=payloads)
    out.show(report)
    if not report.same:
        raise SystemExit(FAILED)


def _two_of(source: Input, other: str) -> tuple[Module, Module]:
    """Load two modules of one source, which is read once."""
    from hloscope.formats.folder import list_dump
    from hloscope.formats.loading import load

    if source.module is None:
        raise click.UsageError("with one source, --to needs --module to name the first module")
    dump = list_dump(source.path)
    before, after = (
        dump.choose(each, source.stage).load(strict=source.strict, partial=source.partial)
        for each in (source.module, other)
    )
    return load(before, own=source.own), load(after, own=source.own)


def _show_graphs(source: Input, payloads: bool, out: Terminal) -> None:
    from hloscope.batch.graph_history import graph_history

    report = graph_history(
        source.path,
        module=source.module,
        stage=source.stage,
        payloads=payloads,
        strict=source.strict,
        partial=source.partial,
    )
    errors = [step.error for step in report.steps if step.error]
    for error in errors:
        print_to_stderr(f"error: {error}")
    if len(report.steps) == 1 and not errors:
        raise click.UsageError(
            f"{source.path!r} is no dump folder, and has only one such graph;"
            " name a second source to compare, or a second module with --to"
        )
    if len(report.steps) != 1:
        out.show(report)
    if not report.same:
        raise SystemExit(BAD_INPUT if errors else FAILED)


def _show_history(dump: Dump, source: Input, jobs: int | None, out: Terminal) -> None:
    # Comparing two modules needs no process pool, which is slow to import.
    from hloscope.batch.pass_history import history_of, stage_tasks
    from hloscope.batch.sweep import run_tasks

    if source.stage is not None:
        raise click.UsageError("with one folder every stage is shown, so --stage does not apply")
    tasks = stage_tasks(dump, source.module, partial=source.partial)
    with closing(run_tasks(tasks, measure, jobs=jobs, strict=source.strict)) as answers:
        report = history_of(tasks, gather(answers, len(tasks)))
    out.show(report)
    if any(step.error for step in report.steps):
        raise SystemExit(BAD_INPUT)
