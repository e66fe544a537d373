"""`hloscope check`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from hloscope.cli.options import FAILED, PATH, Input, reads_source, shows_report
from hloscope.cli.sweeping import show_sweep, sweeps
from hloscope.cli.terminal import Terminal
from hloscope.render.views.check import render_all
from hloscope.reports.check import CheckReport, check
from hloscope.reports.check.limits import Limits


@click.command("check")
@reads_source
@click.option("--max-peak", metavar="SIZE", help="Fail above this much device memory, as 14GiB.")
@click.option(
    "--max-allocated", metavar="SIZE", help="Fail if XLA allocates more, with its fragmentation."
)
@click.option(
    "--forbid",
    metavar="NAME",
    multiple=True,
    help="Fail on this opcode, collective or custom call's target, however it is wrapped.",
)
@click.option("--fail-on", metavar="KIND", multiple=True, help="Fail on a finding of this kind.")
@click.option(
    "--max-collective-bytes", metavar="SIZE", help="Fail if collectives move more per execution."
)
@click.option("--max-flops", metavar="COUNT", help="Fail above this many per execution, as 2.5T.")
@click.option("--min-size", metavar="SIZE", help="List just the findings of at least this size.")
@click.option(
    "--baseline",
    type=PATH,
    metavar="FILE",
    help="Fail if the peak, collective bytes, copies or FLOPs are above those in this file.",
)
@click.option("--update", is_flag=True, help="Write the baseline, and compare nothing.")
@click.option(
    "--tolerance", metavar="SHARE", help="How far above the baseline is fine, as 5%. [default: 0]"
)
@sweeps
@shows_report
def command(source: Input, every: bool, jobs: int | None, out: Terminal, **asked: Any) -> None:
    """Is it valid, wasteful or over budget?

    Findings alone exit 0. An invalid module exits 1, as does a rule that is broken or
    cannot be decided. --forbid and --fail-on may be repeated, or take a list with commas.

    \b
    The kinds of finding:
      dead-loop-state  unused-argument  unusable-donation  missed-donation
      copy-in-loop     large-constant   large-temporary    tile-padding
      out-of-memory    wide-product     callback-in-loop   replicated-array
      layout-copy      useless-checkpoint
    """
    Limits.parse(**asked)  # refuses a misspelt limit before anything is read
    if every and asked["baseline"] is not None:
        raise click.UsageError(
            "a baseline is of one module, so it cannot go with --all; choose one with --module"
        )
    check_one: Callable[[object], CheckReport] = partial(check, **asked)
    if every:
        reports = list(show_sweep(source, check_one, jobs, out, render_all).values())
    else:
        reports = [check_one(source.load())]
        out.show(reports[0])
    if not all(report.ok for report in reports):
        raise SystemExit(FAILED)
