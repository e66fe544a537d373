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
@click.option(
    "--max-peak",
    metavar="SIZE",
    help="Fail if the peak of device memory is above this, such as 14GiB.",
)
@click.option(
    "--max-allocated",
    metavar="SIZE",
    help="Fail if XLA allocates more than this, fragmentation included.",
)
@click.option(
    "--forbid",
    metavar="NAME",
    multiple=True,
    help="Fail if the module has this opcode, collective or custom-call target.",
)
@click.option("--fail-on", metavar="KIND", multiple=True, help="Fail on a finding of this kind.")
@click.option(
    "--max-collective-bytes",
    metavar="SIZE",
    help="Fail if collectives move more than this in one run.",
)
@click.option(
    "--max-flops", metavar="COUNT", help="Fail if one run takes more FLOPs than this, such as 2.5T."
)
@click.option("--min-size", metavar="SIZE", help="List only the findings of at least this size.")
@click.option(
    "--baseline",
    type=PATH,
    metavar="FILE",
    help="Fail if the peak, collective bytes, copies or FLOPs are above those in this file.",
)
@click.option(
    "--update", is_flag=True, help="Write the file of --baseline instead of comparing with it."
)
@click.option(
    "--tolerance",
    metavar="SHARE",
    help="How far a figure may exceed the baseline, such as 5%. [default: 0]",
)
@sweeps
@shows_report
def command(source: Input, every: bool, jobs: int | None, out: Terminal, **asked: Any) -> None:
    """Is the module valid? Is it wasteful, or over a budget?

    The exit status is 1 if the module is invalid, or if a limit that you set is broken or
    cannot be checked. Signs of waste are listed as findings, which fail only with --fail-on.
    --forbid and --fail-on may be repeated, or take a list with commas.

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
