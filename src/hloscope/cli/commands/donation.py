"""`hloscope donation`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.reports.donation import donation


@click.command("donation")
@reads_source
@shows_report
def command(source: Input, out: Terminal) -> None:
    """Which arguments are donated, and which could be?

    XLA may reuse the memory of a donated argument for an output. In JAX, donate one with
    jax.jit(f, donate_argnums=...).
    """
    out.show(donation(source.load()))
