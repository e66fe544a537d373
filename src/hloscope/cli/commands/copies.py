"""`hloscope copies`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import Output, runs_text
from hloscope.wording import counted, human_bytes

if TYPE_CHECKING:
    from hloscope.reports.copies import CopiesReport, Copy, CopyTotal

_EXPLAINED = 3


@click.command("copies")
@reads_source
@shows_report
def command(source: Input, out: Output) -> None:
    """Which copies cost most, and what causes each?"""
    from hloscope.reports.copies import copies

    out.show(copies(source.load()), _render)


def _render(report: CopiesReport, out: Output) -> None:
    if report.copies:
        count = counted(report.total.count, "copy", "copies")
        out.heading(f"{report.module}: {count}, {_amount(report.total)} per execution")
    else:
        out.line(f"{report.module} has no copies.")
    if not report.is_optimized:
        out.note("This is unoptimized HLO. XLA adds nearly all copies while it compiles.")
    if not report.copies:
        return
    rows = ([_amount(total), total.count, cause] for cause, total in report.totals.items())
    Output(limit=None).table([">total", ">copies", "cause"], rows)
    out.heading("Costliest first")
    columns = [">total", ">size?", ">runs", "copy", "shape?", "cause", "source"]
    out.table(columns, map(_row, report.copies), len(report.copies))
    _explain(report, out)


def _amount(total: CopyTotal) -> str:
    return ("at least " if total.unknown_runs else "") + human_bytes(total.bytes)


def _row(copy: Copy) -> list[object]:
    return [
        human_bytes(copy.total_bytes) + ("+" if copy.runs is None else ""),
        human_bytes(copy.bytes),
        runs_text(copy.runs, copy.in_branch),
        f"%{copy.name}",
        copy.shape.partition("{")[0],
        copy.cause,
        ", ".join(map(str, copy.sources[:2])),
    ]


def _explain(report: CopiesReport, out: Output) -> None:
    """The reasons of the costliest copies, each reason and each piece of advice once."""
    least = 0 if out.limit is None else report.copies[0].total_bytes // 100
    first: dict[str, Copy] = {}
    for copy in report.copies[: out.limit]:
        if copy.total_bytes >= least:
            first.setdefault(copy.reason, copy)
    out.heading("Why")
    advised = {""}
    for copy in list(first.values())[: out.limit and _EXPLAINED]:
        out.line(f"  %{copy.name}: {copy.reason}")
        if copy.advice not in advised:
            advised.add(copy.advice)
            out.note(f"    {copy.advice}")
    if out.limit is not None and len(report.copies) > 1:
        out.note("  `hloscope why SOURCE NAME` explains any of them, and --full all.")
