"""`hloscope copies`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.copies import copies


@click.command("copies")
@reads_source
@shows_report
def command(source: Input, out: Terminal) -> None:
    """Which copies cost most, and what causes each?"""
    out.show(copies(source.load()))
