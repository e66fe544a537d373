"""`hloscope profile`."""

from __future__ import annotations

from collections.abc import Iterator

import click

from hloscope.cli.group_views import FEW_ROWS, GroupTables, render_notes, shares_text
from hloscope.cli.layout import Column
from hloscope.cli.options import PATH, groups_work, shows_report, takes_own, takes_partial
from hloscope.cli.output import Output, sources_text
from hloscope.cli.source_text import SourceText
from hloscope.formats.loading import load
from hloscope.reports.profile import ProfileReport
from hloscope.reports.profile.model import TimedInstruction, TimeGroup, Timeline
from hloscope.reports.profile.report import profile_with_module
from hloscope.wording import counted, human_count, human_seconds, listing, percent

_TIME, _COUNT = Column("time", right=True), Column("count", right=True)
_FIGURES = (
    _TIME,
    Column("share", right=True),
    Column("computes", right=True),
    Column("moves", right=True),
)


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
    out: Output,
) -> None:
    """Which lines take the measured time?

    TRACE is an .xplane.pb, or the folder that jax.profiler.trace wrote. The HLO is taken from
    it, unless DUMP is given.
    """
    hlo = load(dump, module=module, partial=True) if dump and partial else dump
    report, timed = profile_with_module(trace, hlo, module, device, own)
    out.show(report, lambda report, out: _render(report, by, SourceText(timed), out))


def _render(report: ProfileReport, by: str, text: SourceText, out: Output) -> None:
    devices = report.devices
    where = devices[0].name if len(devices) == 1 else f"the mean of {len(devices):,} devices"
    out.heading(
        f"{report.module} spent {human_seconds(report.seconds)} in its instructions, on {where}"
    )
    out.line(f"  {human_seconds(report.timeline.seconds)} from its first event to its last:")
    Output(is_full=True).table(("", *_FIGURES[:2], ""), _timeline_rows(report.timeline))
    directions = [(each.name, each.seconds) for each in report.by_direction]
    if any(name == "backward" for name, _ in directions):
        out.line(f"  by direction: {shares_text(directions)}")
    if report.instructions:
        tables = GroupTables[TimeGroup](
            _FIGURES, lambda each: _figures(each, report), lambda each: each.seconds, text
        )
        tables.render(report, by, "By {}, slowest first", out)
        out.heading("Slowest instructions")
        rows = (
            (*_figures(each, report), each.runs, f"%{each.name}", sources_text(each.sources, 2))
            for each in report.instructions
        )
        columns = (*_FIGURES, Column("runs", right=True), "name", "source")
        out.table(columns, rows, len(report.instructions), default_rows=FEW_ROWS)
    if report.unmatched:
        out.heading(f"Unmatched: {human_seconds(report.unmatched_seconds)} is in no instruction")
        kernels = ((human_seconds(k.seconds), k.count, k.name[:200]) for k in report.unmatched)
        out.table((_TIME, _COUNT, "kernel"), kernels, default_rows=FEW_ROWS)
    render_notes([*report.notes, *_other_programs(report)], out)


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
