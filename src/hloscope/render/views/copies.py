"""How `copies` shows the copies and their causes."""

from __future__ import annotations

from hloscope.render.layout import Column
from hloscope.render.output import Output, runs_text, sources_text
from hloscope.reports.common.phrases import bare_shape
from hloscope.reports.copies import CopiesReport, Copy, CopyTotal
from hloscope.wording import counted, human_bytes

_MOST_EXPLAINED = 3
_TOTAL_COLUMNS = (Column("total", right=True), Column("copies", right=True), "cause")
_COLUMNS = (
    Column("total", right=True),
    Column("size", right=True, optional=True),
    Column("runs", right=True),
    "copy",
    Column("shape", optional=True),
    "cause",
    "source",
)


def render(report: CopiesReport, out: Output) -> None:
    """Write the totals by cause, the costliest copies, and why those are there."""
    if report.copies:
        count = counted(report.total.count, "copy", "copies")
        out.heading(f"{report.module}: {count}, {_amount(report.total)} per execution")
    else:
        where = " in what is there" if report.partial else ""
        out.line(f"{report.module} has no copies{where}.")
    if report.prefetches:
        total = report.prefetch_total
        out.line(
            f"  apart from that, the compiler moves {_amount(total)} between HBM and the chip,"
            f" in {counted(total.count, 'prefetch or eviction', 'prefetches and evictions')}"
        )
    if not report.is_optimized and not report.partial:
        out.caveat("This is unoptimized HLO. XLA adds nearly all copies while it compiles.")
    if report.copies:
        _render_copies(report, out)
    if report.prefetches and out.is_full:
        out.heading("Prefetches and evictions, which run beside other work")
        out.table(_COLUMNS, map(_row, report.prefetches), len(report.prefetches))


def _render_copies(report: CopiesReport, out: Output) -> None:
    rows = ([_amount(total), total.count, cause] for cause, total in report.totals.items())
    out.whole_table(_TOTAL_COLUMNS, rows)  # there are few causes, and all matter
    out.heading("Costliest first")
    out.table(_COLUMNS, map(_row, report.copies), len(report.copies))
    _explain(report, out)


def _amount(total: CopyTotal) -> str:
    return ("at least " if total.unknown_runs else "") + human_bytes(total.bytes)


def _row(copy: Copy) -> list[object]:
    return [
        human_bytes(copy.total_bytes) + ("+" if copy.runs is None else ""),
        human_bytes(copy.bytes),
        runs_text(copy.runs, copy.in_branch),
        f"%{copy.name}",
        bare_shape(copy.shape),
        copy.cause,
        sources_text(copy.sources, 2),
    ]


def _explain(report: CopiesReport, out: Output) -> None:
    """Explain the costliest copies, giving each reason and each piece of advice only once."""
    least = 0 if out.is_full else report.copies[0].total_bytes // 100
    first: dict[str, Copy] = {}
    for copy in report.copies[: out.row_limit()]:
        if copy.total_bytes >= least:
            first.setdefault(copy.reason, copy)
    out.heading("Why")
    advised = {""}
    for copy in list(first.values())[: None if out.is_full else _MOST_EXPLAINED]:
        out.line(f"  %{copy.name}: {copy.reason}")
        if copy.advice not in advised:
            advised.add(copy.advice)
            out.note(f"    {copy.advice}")
    if not out.is_full and len(report.copies) > 1:
        out.note("  `hloscope why SOURCE NAME` explains any of them, and --full all.")
