"""How `donation` shows what becomes of each argument's buffer."""

from __future__ import annotations

from hloscope.render.layout import Column
from hloscope.render.output import DEFAULT_ROWS, Output, sources_text
from hloscope.reports.donation import Argument, DonationReport
from hloscope.wording import counted, human_bytes

_DEFAULT_MINOR_ROWS = 4
_COLUMNS = (
    Column("size", right=True),
    Column("parameter", right=True, optional=True),
    "argument",
    Column("shape", optional=True),
    "why",
    "source",
)
_TITLES = {
    "in-vain": "Donated in vain",
    "could-donate": "Could be donated, if the caller is done with them",
    "undecided": "Donated, and not yet paired with an output",
    "reused": "Donated and reused",
    "kept": "Not donated, and no output could reuse them",
}


def render(report: DonationReport, out: Output) -> None:
    """Write a table of the arguments for each status."""
    if report.partial and not report.arguments:
        out.line(f"The arguments of {report.module} are not in the text.")
        return
    size = human_bytes(sum(report.totals.values()))
    out.heading(f"{report.module} takes {size} in {counted(len(report.arguments), 'array')}")
    for status, title in _TITLES.items():
        alike = sorted(report.with_status(status), key=lambda each: -each.bytes)
        if alike:
            is_unknown = report.partial and status == "undecided"
            out.heading(
                f"{'Not known' if is_unknown else title}: {human_bytes(report.totals[status])}"
            )
            default_rows = _DEFAULT_MINOR_ROWS if status in ("reused", "kept") else DEFAULT_ROWS
            out.table(_COLUMNS, map(_row, alike), len(alike), default_rows=default_rows)


def _row(argument: Argument) -> list[object]:
    return [
        human_bytes(argument.bytes),
        argument.parameter,
        argument.name,
        argument.shape,
        None if argument.status == "kept" else argument.reason,
        sources_text(argument.sources),
    ]
