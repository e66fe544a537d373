"""`hloscope cost`."""

from __future__ import annotations

from dataclasses import replace

import click

from hloscope.cli.options import Input, groups_work, reads_source, shows_report, takes_chip
from hloscope.cli.terminal import Terminal
from hloscope.formats.files.stored import is_dump
from hloscope.ir.origin import FIRST_STAGE
from hloscope.render.views.compiling import render_compiling
from hloscope.reports.cost import cost
from hloscope.reports.cost.chips import chosen_chip


@click.command("cost")
@reads_source
@groups_work
@takes_chip
@click.option(
    "--compile",
    "compiles",
    is_flag=True,
    help="Show why compiling is slow, not why running is.",
)
@shows_report
def command(
    source: Input,
    by: str,
    chip: str | None,
    flops_per_second: str | None,
    bytes_per_second: str | None,
    compiles: bool,
    out: Terminal,
) -> None:
    """Where do the FLOPs, the bytes and the compile time go?

    The figures are counted from the HLO, and nothing is run. For measured times, use
    hloscope profile. With --compile, the default stage of a dump is before_optimizations.
    """
    chosen_chip(chip, flops_per_second, bytes_per_second)  # refuses a mistake before any reading
    if compiles and by not in ("source", "function"):
        raise click.UsageError("--compile groups by source or by function")
    module = (_unoptimized(source) if compiles else source).load()
    report = cost(
        module, chip=chip, flops_per_second=flops_per_second, bytes_per_second=bytes_per_second
    )
    out.show(report, render_compiling if compiles else None, by=by)


def _unoptimized(source: Input) -> Input:
    """Return the source at its first stage, if it is a dump that has that and none was chosen."""
    if source.stage is not None or not is_dump(source.path):
        return source
    from hloscope.formats.folder import list_dump  # a single file need not pay for it

    stages = {stage.name for each in list_dump(source.path).modules for stage in each.stages}
    if FIRST_STAGE not in stages or len(stages) == 1:
        return source
    return replace(source, stage=FIRST_STAGE, defaulted=("stage",))
