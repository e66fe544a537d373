"""The text of `hloscope memory` for an out-of-memory error."""

from __future__ import annotations

from hloscope.cli.layout import Column
from hloscope.cli.memory_view import bare_shape, render_groups, render_padding
from hloscope.cli.output import Output, Style, sources_text
from hloscope.reports.memory.from_error import ErrorReport
from hloscope.reports.memory.model import MemoryBuffer
from hloscope.wording import human_bytes

_COLUMNS = (Column("size", right=True), "shape", "what", "source", Column("name", optional=True))


def render_error(report: ErrorReport, by: str, out: Output) -> None:
    """Write what the error states, what it cannot tell, and how to get a dump."""
    out.heading(report.headline)
    if report.stated and report.stated != {"requested": report.peak_bytes}:
        parts = (f"{name.replace('_', ' ')} {human_bytes(n)}" for name, n in report.stated.items())
        out.line(f"  {', '.join(parts)}")
    out.note(f"  {report.basis}")
    for note in report.notes:
        out.line(f"  {note}", Style("yellow"))
    render_groups(report, by, out)
    if report.buffers:
        out.heading(f"Listed by the error: {human_bytes(sum(b.bytes for b in report.buffers))}")
        out.table(_COLUMNS, map(_row, report.buffers), len(report.buffers))
    render_padding("Heavy tile padding", report.padding, out)
    out.heading("For the whole answer, get a dump. It is written even if compiling fails:")
    for command in report.dump_commands:
        out.verbatim(f"  {command}")


def _row(buffer: MemoryBuffer) -> list[object]:
    is_nameless = buffer.label == buffer.name
    return [
        human_bytes(buffer.bytes),
        bare_shape(buffer.shape),
        "argument" if is_nameless and buffer.kind == "argument" else buffer.label,
        sources_text(buffer.sources),
        buffer.name if " " in buffer.name else f"%{buffer.name}",
    ]
