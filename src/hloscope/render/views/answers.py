"""How the answer for one module of a sweep is shown."""

from __future__ import annotations

from hloscope.render.output import WARNING, Output, Style
from hloscope.render.views import view_of
from hloscope.reports.sweep import Answer


def render(answer: Answer[object], out: Output) -> None:
    """Write which module it is, any warnings, and its report or its error."""
    out.heading(f"{answer.module} at {answer.stage}" if answer.stage else answer.module)
    for warning in answer.warnings:
        out.caveat(f"warning: {warning}", WARNING)
    if answer.error is None:
        view_of(answer.report)(answer.report, out)
    else:
        for line in f"error: {answer.error}".split("\n"):
            out.line(line, Style("red"))
