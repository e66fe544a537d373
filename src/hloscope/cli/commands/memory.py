"""`hloscope memory`."""

from __future__ import annotations

import click

from hloscope.analysis.cache import Analyses
from hloscope.cli.error_view import render_error
from hloscope.cli.memory_view import render_memory
from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import Output
from hloscope.cli.source_text import SourceText
from hloscope.reports.donation import Status, donation_hints
from hloscope.reports.memory import MemoryReport, memory
from hloscope.reports.memory.from_error import ErrorReport, module_or_error
from hloscope.wording import human_bytes

_HINTS = {"in-vain": "are donated in vain", "could-donate": "could be donated"}


@click.command("memory")
@reads_source
@click.option(
    "--by",
    type=click.Choice(["source", "function", "stack", "scope"]),
    default="source",
    show_default=True,
    help="Group the peak by source line, function, Python stack or op-name scope.",
)
@click.option("--estimate", is_flag=True, help="Ignore XLA's buffer assignment, if there is one.")
@shows_report
def command(source: Input, by: str, estimate: bool, out: Output) -> None:
    """What is alive at the peak, which line made it, and what would lower it?"""
    loaded = module_or_error(source.load, estimate=estimate)
    if isinstance(loaded, ErrorReport):
        out.show(loaded, lambda report, out: render_error(report, by, out))
        return
    analyses = Analyses(loaded)
    report = memory(analyses, estimate=estimate)
    out.show(report, lambda report, out: render_memory(report, by, SourceText(loaded), out))
    if not out.as_json and not report.partial:
        _render_donation_hints(analyses, report, out)


def _render_donation_hints(analyses: Analyses, report: MemoryReport, out: Output) -> None:
    """Mention lost donations. Where savings are predicted, they say if a missed one matters."""
    for status, size in donation_hints(analyses, report.peak_bytes).items():
        if status is Status.IN_VAIN or report.evidence == "unscheduled":
            out.heading(
                f"{human_bytes(size)} of arguments {_HINTS[status]}: see `hloscope donation`"
            )
