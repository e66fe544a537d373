"""`hloscope diff`: what changed between two modules, or from pass to pass."""

from __future__ import annotations

from contextlib import closing

import click

from hloscope.cli.diff_views import render_diff, render_history
from hloscope.cli.options import BAD_INPUT, FAILED, PATH, Input, chooses_module, shows_report
from hloscope.cli.output import Output
from hloscope.cli.sweeping import gather, takes_jobs
from hloscope.formats.files.stored import is_dump
from hloscope.reports.diff import diff
from hloscope.reports.diff.measures import measure


@click.command("diff")
@click.argument("before", type=PATH)
@click.argument("after", type=PATH, required=False)
@chooses_module
@click.option(
    "--payloads/--no-payloads",
    default=True,
    help="Whether embedded kernels and the values of large constants count. [default: they do]",
)
@takes_jobs
@shows_report
def command(
    before: str,
    after: str | None,
    module: str | None,
    stage: str | None,
    strict: bool,
    payloads: bool,
    jobs: int | None,
    out: Output,
) -> None:
    """What changed, whatever the names and numbering?

    With two sources, the exit status is 1 if they differ. With one dump folder,
    show how size, copies and collectives move from pass to pass.
    """
    first = Input(before, module, stage, strict)
    if after is None:
        _show_history(first, jobs, out)
        return
    if before == after == "-":
        raise click.UsageError("only one of the two sources can be standard input")
    report = diff(first.load(), Input(after, module, stage, strict).load(), payloads=payloads)
    out.show(report, render_diff)
    if not report.same:
        raise SystemExit(FAILED)


def _show_history(source: Input, jobs: int | None, out: Output) -> None:
    # Comparing two modules needs no process pool, which is slow to import.
    from hloscope.batch.pass_history import history_of, stage_tasks
    from hloscope.batch.sweep import run_tasks

    if not is_dump(source.path):
        raise click.UsageError(
            f"{source.path!r} is no dump folder; name a second source to compare"
        )
    if source.stage is not None:
        raise click.UsageError("with one folder every stage is shown, so --stage does not apply")
    tasks = stage_tasks(source.path, source.module)
    with closing(run_tasks(tasks, measure, jobs=jobs, strict=source.strict)) as answers:
        report = history_of(tasks, gather(answers, len(tasks)))
    out.show(report, render_history)
    if any(step.error for step in report.steps):
        raise SystemExit(BAD_INPUT)
