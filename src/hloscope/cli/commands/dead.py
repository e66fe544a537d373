"""`hloscope dead`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.dead import dead


@click.command("dead")
@reads_source
@shows_report
def command(source: Input, out: Terminal) -> None:
    """Which instructions, loop state and arguments are not needed?"""
    out.show(dead(source.load()))
