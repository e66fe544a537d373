"""How `cost` shows the work of a module."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from hloscope.render.layout import Column
from hloscope.render.output import Output, sources_text
from hloscope.render.source_text import SourceText
from hloscope.render.views.groups import FEW_ROWS, GroupTables, render_notes, shares_text
from hloscope.reports.common.surroundings import surroundings_of
from hloscope.reports.common.totals import grouped
from hloscope.reports.cost.model import Caveat, Chip, CostGroup, CostReport
from hloscope.wording import (
    how_sure,
    human_bytes,
    human_count,
    human_flops,
    human_seconds,
    listing,
    percent,
)

_NOTABLE_REPEATS = 1_000  # instructions
_FIGURES = (
    Column("least time", right=True),
    "bound by",
    Column("FLOPs", right=True),
    Column("share", right=True),
    Column("backward", right=True, optional=True),
    Column("bytes", right=True),
)


def render(report: CostReport, out: Output, by: str = "source") -> None:
    """Write the totals, the groups of one kind, and what the figures rest on."""
    _render_totals(report, out)
    groups: tuple[CostGroup, ...] = getattr(report, f"by_{by}")
    text = SourceText(surroundings_of(report))
    tables = GroupTables(_FIGURES, partial(_figures, report), _weight, text)
    tables.render(
        report, by, f"By {{}}, {'slowest' if report.chip else 'most arithmetic'} first", out
    )
    by_bytes = sorted(groups, key=lambda each: -each.bytes_accessed)
    shown = groups[: out.row_limit()]
    if not report.chip and by != "stack" and any(each not in shown for each in by_bytes[:3]):
        out.heading(f"By {by}, most bytes first")
        tables.table(by_bytes, by, out, FEW_ROWS)
    _render_caveats("Not counted, so the figures are a lower bound", report.uncounted, out)
    _render_caveats("Estimated", report.estimated, out)
    render_notes(report.notes, [*_hints(report)], out)


def _render_totals(report: CostReport, out: Output) -> None:
    roughly = how_sure(report.is_lower_bound, bool(report.estimated))
    per = "per device and execution" if report.is_partitioned else "per execution"
    out.heading(
        f"{report.module} computes {roughly}{human_flops(report.flops)} and moves"
        f" {roughly}{human_bytes(report.bytes_accessed)}, {per}"
    )
    directions = [(each.name, each.flops) for each in report.by_direction]
    if any(flops and name != "other" for name, flops in directions):
        out.line(f"  by direction: {shares_text(directions)}")
    if report.flops:
        out.line(f"  by type: {shares_text((each.name, each.flops) for each in report.by_type)}")
    if report.chip and report.least_seconds:
        needs = "needs at least" if report.is_optimized else "would need, unfused,"
        needs = f"{needs} an estimated" if report.estimated else needs
        time = human_seconds(report.least_seconds)
        out.line(f"  on {report.chip.name} it {needs} {time}, mostly bound by {report.bound}")
        out.note(f"  {_rates(report.chip)}, from {report.chip.source}")


def _rates(chip: Chip) -> str:
    kind = " in bf16" if len(chip.flops_per_second) > 1 else ""
    flops = human_count(chip.flops_per_second["bf16"], "FLOP/s")
    return f"{flops}{kind} and {human_count(chip.bytes_per_second, 'B/s')}"


def _weight(group: CostGroup) -> float:
    return (
        group.flops + group.transcendentals if group.least_seconds is None else group.least_seconds
    )


def _figures(report: CostReport, group: CostGroup) -> tuple[object, ...]:
    return (
        (group.least_seconds and human_seconds(group.least_seconds)) or "",
        group.bound,
        human_flops(group.flops),
        percent(group.flops, report.flops),
        percent(group.backward_flops, group.flops) if group.backward_flops else "",
        human_bytes(group.bytes_accessed),
    )


def _render_caveats(title: str, caveats: Sequence[Caveat], out: Output) -> None:
    if caveats:
        out.heading(title)
        alike = grouped(caveats, lambda each: (each.reason, sources_text(each.sources)))
        rows = (
            (listing((f"%{each.name}" for each in members), most=2), line, reason)
            for (reason, line), members in alike.items()
        )
        out.table(("name", "source", "it is"), rows, len(alike), default_rows=FEW_ROWS)


def _hints(report: CostReport) -> Iterable[str]:
    if not report.chip:
        yield "With --chip, or two rates, it says what binds each line and the least time."
    is_unrolled = sum(each.spared for each in report.compiling.repeats) >= _NOTABLE_REPEATS
    if is_unrolled or report.compiling.folds or report.compiling.constants:
        what = "Repeated code" if is_unrolled else "Work on constants"
        yield f"{what} may slow compiling: --compile shows it."
