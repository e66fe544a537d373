"""How `memory` shows an out-of-memory error."""

from __future__ import annotations

from hloscope.render.output import WARNING, Output
from hloscope.render.views.buffer_rows import render_buffers
from hloscope.render.views.memory import render_groups, render_padding
from hloscope.reports.memory.from_error import ErrorReport
from hloscope.reports.memory.model import MemoryBuffer
from hloscope.wording import human_bytes


def render(report: ErrorReport, out: Output, by: str = "source") -> None:
    """Write what the error states, what it cannot tell, and how to get a dump if that helps."""
    out.heading(report.headline)
    if report.stated and report.stated != {"requested": report.peak_bytes}:
        parts = (f"{name.replace('_', ' ')} {human_bytes(n)}" for name, n in report.stated.items())
        out.line(f"  {', '.join(parts)}")
    out.note(f"  {report.basis}")
    for note in report.notes:
        out.caveat(f"  {note}", WARNING)
    render_groups(report, by, out)
    render_buffers("Listed by the error", report.buffers, _cells, out)
    render_padding("Heavy tile padding", report.padding, out)
    if report.space != "VMEM":
        out.heading("For the whole answer, get a dump. It is written even if compiling fails:")
    elif report.buffers and all(each.sources for each in report.buffers):
        return
    else:
        out.heading("A dump adds only the source lines. To get one:")
    for command in report.dump_commands:
        out.verbatim(f"  {command}")


def _cells(buffer: MemoryBuffer) -> tuple[str, str, str]:
    is_nameless = buffer.label == buffer.name
    what = "argument" if is_nameless and buffer.kind == "argument" else buffer.label
    return what, "", buffer.name if " " in buffer.name else f"%{buffer.name}"
