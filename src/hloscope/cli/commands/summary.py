"""`hloscope summary`."""

from __future__ import annotations

import click

from hloscope.analysis.cache import Analyses
from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.sweeping import show_sweep, sweeps
from hloscope.cli.terminal import Terminal
from hloscope.render.views.summary import render_all
from hloscope.reports.summary import (
    summary,
    summary_as_asked,
    summary_without_arrays,
)


@click.command("summary")
@reads_source
@sweeps
@shows_report
def command(source: Input, every: bool, jobs: int | None, out: Terminal) -> None:
    """What is in this module, and where should I look?

    Shows the module's size, its largest arrays and its most common opcodes. For a dump, it
    also lists the modules that --module can choose.
    """
    if every:
        each_summary = summary if out.as_json else summary_without_arrays  # the table shows none
        show_sweep(source, each_summary, jobs, out, render_all)
        return
    out.show(summary_as_asked(Analyses(source.load()), source.path, source.module, source.stage))
