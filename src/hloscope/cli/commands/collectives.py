"""`hloscope collectives`: what is sent, between whom and how often."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.collectives import (
    collectives,
)


@click.command("collectives")
@reads_source
@shows_report
def command(source: Input, out: Terminal) -> None:
    """What is sent, between whom, how often?"""
    out.show(collectives(source.load()))
