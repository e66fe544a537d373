"""`hloscope why`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.why import why


@click.command("why")
@reads_source
@click.argument("position")
@shows_report
def command(source: Input, position: str, out: Terminal) -> None:
    """Why is this value alive, dead or copied?

    POSITION is an instruction's name, or name{1,0} for an element of a tuple.
    """
    out.show(why(source.load(), position))
