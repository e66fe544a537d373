"""`hloscope profile`."""

from __future__ import annotations

import click

from hloscope.cli.options import PATH, groups_work, shows_report, takes_own, takes_partial
from hloscope.cli.terminal import Terminal
from hloscope.formats.loading import load
from hloscope.reports.profile.report import profile


@click.command("profile")
@click.argument("trace", type=PATH)
@click.argument("dump", type=PATH, required=False)
@click.option("--module", metavar="NAME", help="The program to show. [default: the slowest]")
@click.option("--device", metavar="NAME", help="One device, as 3 or GPU:3. [default: the mean]")
@takes_partial
@takes_own
@groups_work
@shows_report
def command(
    trace: str,
    dump: str | None,
    module: str | None,
    device: str | None,
    partial: bool,
    own: tuple[str, ...],
    by: str,
    out: Terminal,
) -> None:
    """Which lines take the measured time?

    TRACE is an .xplane.pb, or the folder that jax.profiler.trace wrote. The HLO is taken from
    it, unless DUMP is given.
    """
    hlo = load(dump, module=module, partial=True) if dump and partial else dump
    out.show(profile(trace, hlo, module=module, device=device, own=own), by=by)
