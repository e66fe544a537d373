"""`hloscope collectives`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.collectives import collectives


@click.command("collectives")
@reads_source
@shows_report
def command(source: Input, out: Terminal) -> None:
    """What do the devices send each other, and how often?

    Lists each all-reduce, all-gather and other collective, with its bytes, its groups of
    devices and its source line.
    """
    out.show(collectives(source.load()))
