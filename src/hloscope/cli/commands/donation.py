"""`hloscope donation`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from hloscope.analysis.sources import first_line
from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import DEFAULT_ROWS, Output
from hloscope.wording import counted, human_bytes

if TYPE_CHECKING:
    from hloscope.reports.donation import Argument, DonationReport

_FEW_ROWS = 4
_TITLES = {
    "in-vain": "Donated in vain",
    "could-donate": "Could be donated, if the caller is done with them",
    "undecided": "Donated, and not yet paired with an output",
    "reused": "Donated and reused",
    "kept": "Not donated, and no output could reuse them",
}


@click.command("donation")
@reads_source
@shows_report
def command(source: Input, out: Output) -> None:
    """Which arguments are donated, and which could be?"""
    from hloscope.reports.donation import donation

    out.show(donation(source.load()), _render)


def _render(report: DonationReport, out: Output) -> None:
    size = human_bytes(sum(report.totals.values()))
    out.heading(f"{report.module} takes {size} in {counted(len(report.arguments), 'array')}")
    for status, title in _TITLES.items():
        alike = sorted(report.with_status(status), key=lambda each: -each.bytes)
        if alike:
            out.heading(f"{title}: {human_bytes(report.totals[status])}")
            is_brief = status in ("reused", "kept") and out.limit == DEFAULT_ROWS
            rows = map(_row, alike[:_FEW_ROWS] if is_brief else alike)
            out.table(
                [">size", ">parameter?", "argument", "shape?", "why", "source"], rows, len(alike)
            )


def _row(argument: Argument) -> list[object]:
    return [
        human_bytes(argument.bytes),
        argument.parameter,
        argument.name,
        argument.shape,
        None if argument.status == "kept" else argument.reason,
        first_line(argument.sources),
    ]
