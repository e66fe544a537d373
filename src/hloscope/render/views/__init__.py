"""What is shown of each report. A *view* is a function that writes a report to an `Output`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from hloscope.collector import collector_paused
from hloscope.render.output import WARNING, Output
from hloscope.wording import partial_warning

if TYPE_CHECKING:
    from hloscope.reports.common.base import Report

View: TypeAlias = Callable[..., None]

# By name, so that showing one report imports no other.
_VIEWS = {
    "Answer": "answers.render",
    "CallsReport": "calls.render",
    "CheckReport": "check.render",
    "CollectivesReport": "collectives.render",
    "CopiesReport": "copies.render",
    "CostReport": "cost.render",
    "DeadReport": "dead.render",
    "DiffReport": "diff.render",
    "DomainsReport": "domains.render",
    "DonationReport": "donation.render",
    "ErrorReport": "error.render",
    "FitReport": "fit.render",
    "GraphHistoryReport": "graphs.render",
    "LifetimesReport": "memory.render_lifetimes",
    "MemoryReport": "memory.render",
    "PassHistoryReport": "diff.render_history",
    "ProfileReport": "profile.render",
    "ShrinkReport": "written.render_shrunk",
    "SummaryReport": "summary.render",
    "TraceReport": "trace.render",
    "WhyReport": "why.render",
    "WrittenModule": "written.render_module",
}


def view_of(report: object) -> View:
    """Return the usual view of a report. That of any other object is its `repr`."""
    for kind in type(report).__mro__:
        if kind.__module__.startswith("hloscope.") and kind.__name__ in _VIEWS:
            file, function = _VIEWS[kind.__name__].split(".")
            view: View = getattr(importlib.import_module(f"{__name__}.{file}"), function)
            return view
    return lambda other, out: out.line(repr(other))


def render(report: Report, out: Output, view: View | None = None, **options: str) -> None:
    """Write a report by its usual view or by `view`, after a warning if it is partial."""
    if report.partial_note is not None:
        out.caveat(partial_warning(report.partial_note), WARNING)
    with collector_paused():  # which halves the time of a large call tree
        (view or view_of(report))(report, out, **options)
