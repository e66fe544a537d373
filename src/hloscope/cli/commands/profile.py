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
@click.option(
    "--device",
    metavar="NAME",
    help="The device to show, such as 3 or GPU:3. [default: the mean of all]",
)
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
    """Which lines of my program take the measured time?

    TRACE is the folder that jax.profiler.trace wrote, or an .xplane.pb file. The HLO is taken
    from it, unless you also name a DUMP of the same program.
    """
    hlo = load(dump, module=module, partial=True) if dump and partial else dump
    out.show(profile(trace, hlo, module=module, device=device, own=own), by=by)
