"""`hloscope domains`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.domains import domains


@click.command("domains")
@reads_source
@shows_report
def command(source: Input, out: Terminal) -> None:
    """Where does the sharding change, and what shares a domain?

    A domain is a connected part of a computation within which the sharding does not change.
    Shardings are read as they are written, and are not propagated.
    """
    out.show(domains(source.load()))
