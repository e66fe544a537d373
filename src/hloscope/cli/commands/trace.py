"""`hloscope trace`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.trace import trace


@click.command("trace")
@reads_source
@click.argument("position")
@shows_report
def command(source: Input, position: str, out: Terminal) -> None:
    """Where does this value come from, and what reads it?

    POSITION is an instruction's name, or name{1,0} for an element of a tuple.
    """
    out.show(trace(source.load(), position))
