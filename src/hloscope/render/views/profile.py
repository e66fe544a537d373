"""How `profile` shows where the measured time goes."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.render.layout import Column
from hloscope.render.output import Output, sources_text
from hloscope.render.source_text import SourceText
from hloscope.render.views.groups import FEW_ROWS, GroupTables, render_notes, shares_text
from hloscope.reports.common.surroundings import surroundings_of
from hloscope.reports.profile import ProfileReport
from hloscope.reports.profile.model import TimedInstruction, TimeGroup, Timeline
from hloscope.wording import counted, human_count, human_seconds, listing, percent

_TIME, _COUNT = Column("time", right=True), Column("count", right=True)
_FIGURES = (
    _TIME,
    Column("share", right=True),
    Column("computes", right=True),
    Column("moves", right=True),
)


def render(report: ProfileReport, out: Output, by: str = "source") -> None:
    """Write how the time divides, the groups of one kind, and the slowest instructions."""
    devices = report.devices
    where = devices[0].name if len(devices) == 1 else f"the mean of {len(devices):,} devices"
    out.heading(
        f"{report.module} spent {human_seconds(report.seconds)} in its instructions, on {where}"
    )
    out.line(f"  {human_seconds(report.timeline.seconds)} from its first event to its last:")
    out.whole_table(("", *_FIGURES[:2], ""), _timeline_rows(report.timeline))
    directions = [(each.name, each.seconds) for each in report.by_direction]
    if any(name == "backward" for name, _ in directions):
        out.line(f"  by direction: {shares_text(directions)}")
    if report.instructions:
        text = SourceText(surroundings_of(report))
        tables = GroupTables[TimeGroup](
            _FIGURES, lambda each: _figures(each, report), lambda each: each.seconds, text
        )
        tables.render(report, by, "By {}, slowest first", out)
        out.heading("Slowest instructions")
        rows = (
            (
                *_figures(each, report),
                each.runs,
                f"%{each.name}",
                sources_text(each.sources, 2, is_inferred=each.is_source_inferred),
            )
            for each in report.instructions
        )
        columns = (*_FIGURES, Column("runs", right=True), "name", "source")
        out.table(columns, rows, len(report.instructions), default_rows=FEW_ROWS)
    if report.unmatched:
        out.heading(f"Unmatched: {human_seconds(report.unmatched_seconds)} is in no instruction")
        kernels = ((human_seconds(k.seconds), k.count, k.name[:200]) for k in report.unmatched)
        out.table((_TIME, _COUNT, "kernel"), kernels, default_rows=FEW_ROWS)
    render_notes(report.notes, [*_other_programs(report)], out)


def _timeline_rows(timeline: Timeline) -> Iterator[tuple[str, ...]]:
    """Yield the parts of the time. Of collectives and copies, those are what nothing hides."""
    parts = {
        "compute": (timeline.compute_seconds, 0.0),
        "collectives": (timeline.exposed_collective_seconds, timeline.collective_seconds),
        "copies": (timeline.exposed_copy_seconds, timeline.copy_seconds),
        "other": (timeline.other_seconds, 0.0),
        "idle": (timeline.idle_seconds, 0.0),
    }
    for name, (seconds, whole) in parts.items():
        if seconds or whole or name in ("compute", "idle"):
            overlap = f"not overlapped, of {human_seconds(whole)}" if whole else ""
            yield name, human_seconds(seconds), percent(seconds, timeline.seconds), overlap


def _figures(each: TimeGroup | TimedInstruction, report: ProfileReport) -> tuple[str, ...]:
    return (
        human_seconds(each.seconds),
        percent(each.seconds, report.seconds),
        human_count(each.flops_per_second, "FLOP/s") if each.flops_per_second else "",
        human_count(each.bytes_per_second, "B/s") if each.bytes_per_second else "",
    )


def _other_programs(report: ProfileReport) -> Iterator[str]:
    if len(report.programs) > 1:
        times = listing(f"{each.name} {human_seconds(each.seconds)}" for each in report.programs)
        yield f"{counted(len(report.programs), 'program')} ran: {times}. --module chooses one."
