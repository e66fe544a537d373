"""`hloscope memory`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.memory import memory
from hloscope.reports.memory.from_error import ErrorReport, module_or_error


@click.command("memory")
@reads_source
@click.option(
    "--by",
    type=click.Choice(["source", "function", "stack", "scope"]),
    default="source",
    show_default=True,
    help="Group the peak by source line, function, Python stack or op-name scope.",
)
@click.option(
    "--estimate", is_flag=True, help="Estimate the peak, even if XLA's buffer assignment is there."
)
@shows_report
def command(source: Input, by: str, estimate: bool, out: Terminal) -> None:
    """What fills the memory at its peak, and what would lower it?

    Shows the arrays that are in memory at the peak, and the lines of your program that made
    them. It also reads the text of an out-of-memory error.
    """
    loaded = module_or_error(source.load, estimate=estimate)
    report = loaded if isinstance(loaded, ErrorReport) else memory(loaded, estimate=estimate)
    out.show(report, by=by)
