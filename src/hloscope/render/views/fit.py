"""How `largest_fit` shows its answer."""

from __future__ import annotations

from hloscope.render.output import Output
from hloscope.reports.fit import FitReport


def render(report: FitReport, out: Output) -> None:
    """Write the answer, each trial in order of size, and the notes."""
    out.heading(report.headline)
    trials = sorted(report.trials, key=lambda each: each.size)
    width = len(f"{trials[-1].size:,}")
    for each in trials:
        out.verbatim(f"  {each.size:>{width},}  {'fits' if each.fits else 'no  '}  {each.reason}")
    for note in report.notes:
        out.caveat(note)
