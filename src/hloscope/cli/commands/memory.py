"""`hloscope memory`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import Output
from hloscope.reports.common import human_bytes

if TYPE_CHECKING:
    from hloscope.reports.memory.model import Group, MemoryBuffer, MemoryReport, Padding, Step

_CHART_COLUMNS = 64
_CHART_ROWS = 4
_BARS = " ▁▂▃▄▅▆▇█"
_PLAIN_BARS = " ...:::##"


@click.command("memory")
@reads_source
@click.option(
    "--by",
    type=click.Choice(["source", "scope"]),
    default="source",
    show_default=True,
    help="Group the peak by source line, or by op-name scope.",
)
@shows_report
def command(source: Input, by: str, out: Output) -> None:
    """What is alive at the peak, and which line made it."""
    from hloscope.reports.memory import memory

    out.show(memory(source.load()), lambda report, out: _render(report, by, out))


def _render(report: MemoryReport, by: str, out: Output) -> None:
    about = "" if report.exact else "about "
    out.heading(
        f"{report.module} peaks at {about}{human_bytes(report.peak_bytes)} of device memory"
    )
    _split(report, out)
    out.note(f"  {report.basis}")
    for note in report.notes:
        out.line(f"  {note}", "yellow")
    if not report.buffers and not report.host_buffers:
        return
    _chart(report, out)
    out.heading("By source line" if by == "source" else "By scope")
    _groups(report.by_source if by == "source" else report.by_scope, report.peak_bytes, out)
    out.heading(f"Alive at the peak: {len(report.buffers):,} buffers")
    _buffers(report.buffers, out)
    if report.host_buffers:
        out.heading(f"In host memory, at its own peak: {human_bytes(report.host_peak_bytes)}")
        _buffers(report.host_buffers, out)
    if report.padding:
        out.heading("Heavy tile padding")
        columns = [">size", ">data", "buffer", "shape", "padding", "source"]
        out.table(columns, map(_padding_row, report.padding))


def _split(report: MemoryReport, out: Output) -> None:
    for space in report.spaces:
        kinds = ("arguments", "outputs", "constants", "temporaries")
        parts = [f"{kind} {human_bytes(size)}" for kind in kinds if (size := getattr(space, kind))]
        name = "host" if space.is_host else f"space {space.memory_space}"
        name = name if space.memory_space else "device"
        if parts:
            out.line(f"  {f'{name}: ' if len(report.spaces) > 1 else ''}{' + '.join(parts)}")
    allocated = report.allocated_bytes
    if allocated is not None and human_bytes(allocated) != human_bytes(report.peak_bytes):
        out.line(f"  XLA allocates {human_bytes(allocated)}, with alignment and fragmentation")


def _chart(report: MemoryReport, out: Output) -> None:
    timeline = report.timeline
    if min(timeline) == report.peak_bytes:
        return
    try:
        _BARS.encode(sys.stdout.encoding or "ascii")
        bars = _BARS
    except UnicodeEncodeError:
        bars = _PLAIN_BARS
    edges = [len(timeline) * column // _CHART_COLUMNS for column in range(_CHART_COLUMNS + 1)]
    columns = [max(timeline[a : max(b, a + 1)]) for a, b in zip(edges, edges[1:], strict=False)]
    heights = [round(size * 8 * _CHART_ROWS / report.peak_bytes) for size in columns]
    out.heading(f"Over time: {report.steps:,} steps, the peak at {_step(report.peak_at)}")
    labels = [human_bytes(report.peak_bytes), *[""] * (_CHART_ROWS - 2), "0"]
    for row, label in zip(reversed(range(_CHART_ROWS)), labels, strict=True):
        cells = "".join(bars[min(max(height - 8 * row, 0), 8)] for height in heights)
        out.line(f"  {label:>8} |{cells}".rstrip(), "cyan")
    out.line(f"  {'':8}  {'^':>{columns.index(report.peak_bytes) + 1}}")


def _groups(groups: tuple[Group, ...], peak: int, out: Output) -> None:
    rows = (
        [human_bytes(each.bytes), f"{each.bytes / peak:.0%}", each.count, each.name or "(unknown)"]
        for each in groups
    )
    out.table([">size", ">share", ">buffers", ""], rows, len(groups))


def _buffers(buffers: tuple[MemoryBuffer, ...], out: Output) -> None:
    columns = [">size", "shape", "what", "source", "buffer", "held"]
    out.table(columns, map(_buffer_row, buffers), len(buffers))


def _buffer_row(buffer: MemoryBuffer) -> list[object]:
    source = buffer.sources[0] if buffer.sources else None
    shape = buffer.shape if buffer.shape.startswith("(") else buffer.shape.partition("{")[0]
    return [human_bytes(buffer.bytes), shape, buffer.label, source, buffer.name, _held(buffer)]


def _held(buffer: MemoryBuffer) -> str:
    if buffer.kept_by is not None:
        return f"until {_step(buffer.kept_by)}"
    kind = "donated argument" if buffer.is_donated else buffer.kind
    return f"{kind}, lent to %{buffer.guest}" if buffer.guest else kind


def _step(step: Step) -> str:
    return f"%{step.name} ({step.sources[0]})" if step.sources else f"%{step.name}"


def _padding_row(padding: Padding) -> list[object]:
    causes = [f"dimension {d.dimension} from {d.size} to {d.padded_to}" for d in padding.dimensions]
    return [
        human_bytes(padding.bytes),
        human_bytes(padding.data_bytes),
        padding.name,
        padding.shape,
        ", ".join([f"{padding.factor}x", *causes]),
        padding.sources[0] if padding.sources else None,
    ]
