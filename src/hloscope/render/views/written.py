"""How `rewrite`, `extract` and `shrink` show what they wrote."""

from __future__ import annotations

from collections import Counter

from hloscope.render.output import Output
from hloscope.reports.rewrite import WrittenModule
from hloscope.reports.shrink import ShrinkReport
from hloscope.wording import counted


def render_module(report: WrittenModule, out: Output) -> None:
    """Write what each pass did, and what was saved."""
    for run in report.passes:
        counts = Counter(change.action for change in run.changed)
        done = ", ".join(f"{count:,} {action}" for action, count in counts.most_common())
        out.heading(f"{run.name}: {done or 'no changes'}")
        if out.is_full:
            out.table(
                ["what", "name", "detail"], [(c.action, c.name, c.detail) for c in run.changed]
            )
        out.table(["left alone", "because"], [(skip.name, skip.reason) for skip in run.skipped])
    if report.passes:
        out.line()
    sizes = " in ".join(
        [counted(report.instructions, "instruction"), counted(report.computations, "computation")]
    )
    out.line(f"wrote {report.module} to {report.output}: {sizes}")
    if not out.is_full and any(run.changed for run in report.passes):
        out.note("--full lists every change")


def outcome_text(report: ShrinkReport) -> str:
    """Say what a search for a small module saved, and why it stopped."""
    stop = f"stopped by {report.stopped_by}; " if report.stopped_by else ""
    what = "the best result so far" if stop else report.module
    return (
        f"{stop}wrote {what} to {report.output}: {counted(report.instructions, 'instruction')} "
        f"of {report.instructions_before:,}, after {counted(report.tries, 'try', 'tries')}"
    )


def render_shrunk(report: ShrinkReport, out: Output) -> None:
    """Write the outcome of a search for a small module."""
    out.line(outcome_text(report))
