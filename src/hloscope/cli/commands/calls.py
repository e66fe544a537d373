"""`hloscope calls`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.errors import warn
from hloscope.render.call_dot import dot_lines
from hloscope.reports.calls import calls
from hloscope.wording import partial_warning


@click.command("calls")
@reads_source
@click.argument("name", required=False)
@click.option("--dot", is_flag=True, help="Print the graph for Graphviz.")
@shows_report
def command(source: Input, name: str | None, dot: bool, out: Terminal) -> None:
    """Which computation calls which, and in what context?

    With the NAME of a computation, or of an instruction in it, show only its callers and
    what it calls. Fusions and reducers are grouped unless --full is given.
    """
    if dot and out.as_json:
        raise click.UsageError("choose either --dot or --json")
    report = calls(source.load(), name)
    if dot:
        if report.partial_note is not None:
            warn(partial_warning(report.partial_note))
        click.echo("\n".join(dot_lines(report, grouped=not out.is_full)))
    else:
        out.show(report)
