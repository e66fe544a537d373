"""How `memory` shows the peak, what holds it and what would lower it."""

from __future__ import annotations

from collections.abc import Sequence

from hloscope.ir.opcodes import WHILE
from hloscope.render.layout import Column
from hloscope.render.output import BOLD, DEFAULT_ROWS, WARNING, Output, sources_text
from hloscope.render.source_text import SourceText
from hloscope.render.views.buffer_rows import render_buffers
from hloscope.render.views.groups import GroupTables
from hloscope.reports.common.phrases import bare_shape, name_and_line
from hloscope.reports.common.surroundings import surroundings_of
from hloscope.reports.memory.capacity import capacity_text
from hloscope.reports.memory.model import (
    Group,
    LifetimesReport,
    MemoryBuffer,
    MemoryReport,
    Padding,
    Rematerialized,
    ScopedMemory,
    SpaceUsage,
    is_notable,
)
from hloscope.wording import counted, human_bytes, percent

_DEFAULT_MINOR_ROWS = 4
_LEAST_SHARE = 0.005
_PADDING_COLUMNS = (
    Column("size", right=True),
    Column("data", right=True),
    "buffer",
    "shape",
    "padding",
    "source",
)
_REMATERIALIZED_COLUMNS = (Column("size", right=True), "shape", "how", "source", "name")
_SCOPED_COLUMNS = (Column("size", right=True), Column("limit", right=True), "source", "name")
_GROUP_COLUMNS = tuple(Column(title, right=True) for title in ("size", "share", "buffers"))


def render(report: MemoryReport, out: Output, by: str = "source") -> None:
    """Write the whole report, with the peak grouped `by` source, function, stack or scope."""
    out.heading(report.headline)
    _render_spaces(report, out)
    out.note(f"  {report.basis}")
    for note in report.notes:
        out.caveat(f"  {note}", WARNING)
    _render_savings(report, out)
    render_groups(report, by, out)
    _render_chart(report, out)
    render_buffers("Temporaries at the peak", [b for b in report.buffers if b.kept_by], _cells, out)
    lasting = [buffer for buffer in report.buffers if buffer.kept_by is None]
    render_buffers("Held for the whole run", lasting, _cells, out, _DEFAULT_MINOR_ROWS)
    main = {space.memory_space for space in report.spaces if space.is_main}
    render_padding("Heavy tile padding", [p for p in report.padding if p.memory_space in main], out)
    _render_rematerialized(report.rematerialized, out)
    for space in _spaces_apart(report):
        _render_space_apart(report, space, out)
    _render_scoped([each for each in report.scoped_vmem if each.bytes], out)
    _render_donations(report, out)


def render_lifetimes(lifetimes: LifetimesReport, out: Output) -> None:
    """Write the report of the peak, and how many buffers there are in all."""
    render(lifetimes.report, out)
    out.heading(f"The whole run has {counted(len(lifetimes.buffers), 'buffer')}")
    out.note("  alive_at(step) lists those of one step.")


def _render_donations(report: MemoryReport, out: Output) -> None:
    """Mention lost donations. Where savings are predicted, they say if a missed one matters."""
    sizes = {"are donated in vain": report.unusable_donation_bytes}
    if report.evidence == "unscheduled":
        sizes["could be donated"] = report.missed_donation_bytes
    for fate, size in sizes.items():
        if size > report.peak_bytes // 100:
            out.line()
            out.caveat(f"{human_bytes(size)} of arguments {fate}: see `hloscope donation`", BOLD)


def _render_savings(report: MemoryReport, out: Output) -> None:
    if report.evidence == "unscheduled" and not report.partial:
        out.caveat("  savings are predicted only for a compiled module")
    shown = report.savings[: out.row_limit(_DEFAULT_MINOR_ROWS)]
    for saving in shown:
        left = human_bytes(report.peak_bytes - saving.bytes)
        out.heading(f"{saving.kind}: saves about {human_bytes(saving.bytes)}, for a peak of {left}")
        out.line(f"  {saving.message}")
    out.more(len(report.savings) - len(shown))


def _spaces_apart(report: MemoryReport) -> list[SpaceUsage]:
    return [s for s in report.spaces if not s.is_main and is_notable(s.is_host, s.bytes)]


def _render_spaces(report: MemoryReport, out: Output) -> None:
    main = [space for space in report.spaces if space.is_main]
    for space in main:
        kinds = ("arguments", "outputs", "constants", "temporaries")
        parts = [f"{kind} {human_bytes(size)}" for kind in kinds if (size := getattr(space, kind))]
        name = f"space {space.memory_space}: " if len(main) > 1 else ""
        if parts:
            out.line(f"  {name}{' + '.join(parts)}")
    allocated, capacity = report.allocated_bytes, report.capacity_bytes
    if allocated is not None:
        line = f"  XLA allocates {human_bytes(allocated)}, with alignment and fragmentation"
        if capacity is not None and report.peak_bytes <= capacity < allocated:
            out.caveat(f"{line}: {capacity_text(allocated, capacity)}", WARNING)
        elif human_bytes(allocated) != human_bytes(report.peak_bytes):
            out.line(line)
    if apart := [f"{each.name} {human_bytes(each.bytes)}" for each in _spaces_apart(report)]:
        out.line(f"  apart from that, each at its own peak: {', '.join(apart)}")


def _render_space_apart(report: MemoryReport, space: SpaceUsage, out: Output) -> None:
    number = space.memory_space
    held = [b for b in (*report.host_buffers, *report.on_chip_buffers) if b.memory_space == number]
    render_buffers(f"In {space.name}, at its own peak", held, _cells, out, _DEFAULT_MINOR_ROWS)
    padding = [each for each in report.padding if each.memory_space == number]
    render_padding(f"Padding in {space.name}", padding, out, _DEFAULT_MINOR_ROWS)


def render_padding(
    title: str, padding: Sequence[Padding], out: Output, default_rows: int = DEFAULT_ROWS
) -> None:
    """Write a table of padded buffers, if there are any."""
    if padding:
        out.heading(title)
        out.table(_PADDING_COLUMNS, map(_padding_row, padding), default_rows=default_rows)


def _render_rematerialized(arrays: Sequence[Rematerialized], out: Output) -> None:
    if arrays:
        total = human_bytes(sum(each.bytes for each in arrays))
        out.heading(f"XLA rematerializes {counted(len(arrays), 'array')} to save memory: {total}")
        rows = (
            [
                human_bytes(a.bytes),
                bare_shape(a.shape),
                a.kind,
                sources_text(a.sources),
                f"%{a.name}",
            ]
            for a in arrays
        )
        out.table(_REMATERIALIZED_COLUMNS, rows, len(arrays), default_rows=_DEFAULT_MINOR_ROWS)


def _render_scoped(kernels: Sequence[ScopedMemory], out: Output) -> None:
    if kernels:
        most = human_bytes(kernels[0].bytes or 0)
        out.heading(f"Scoped VMEM, in which a kernel works while it runs: up to {most}")
        rows = (
            [
                human_bytes(each.bytes or 0),
                each.limit_bytes and human_bytes(each.limit_bytes),
                sources_text(each.sources),
                f"%{each.name}",
            ]
            for each in kernels
        )
        out.table(_SCOPED_COLUMNS, rows, len(kernels), default_rows=_DEFAULT_MINOR_ROWS)


def _render_chart(report: MemoryReport, out: Output) -> None:
    if report.timeline and min(report.timeline) < report.peak_bytes:
        step = name_and_line(report.peak_at.name, report.peak_at.sources)
        out.heading(f"Over time: {report.steps:,} steps, the peak at {step}")
        out.chart(report.timeline)


def render_groups(report: MemoryReport, by: str, out: Output) -> None:
    """Write the table of the peak in one grouping, unless that has only one row."""

    def figures(group: Group) -> tuple[object, ...]:
        return human_bytes(group.bytes), percent(group.bytes, report.peak_bytes), group.count

    groups: tuple[Group, ...] = getattr(report, f"by_{by}")
    if len(groups) > 1:
        least = _LEAST_SHARE * groups[0].bytes
        text = SourceText(surroundings_of(report))
        tables = GroupTables(_GROUP_COLUMNS, figures, lambda group: group.bytes, text, least)
        tables.render(report, by, "The peak by {}", out)


def _cells(buffer: MemoryBuffer) -> tuple[str, str, str]:
    name = "" if buffer.kind == "argument" else f"%{buffer.name}"
    return buffer.label, _lifetime_text(buffer), name


def _lifetime_text(buffer: MemoryBuffer) -> str:
    step = buffer.kept_by
    if step is None:
        return "donated argument" if buffer.is_donated else buffer.kind
    if not step.sources:
        return f"until %{step.name}"
    line = step.sources[0]
    is_same_file = buffer.sources and buffer.sources[0].file == line.file
    place = f"line {line.line}" if is_same_file else str(line)
    place += " (backward)" if step.is_backward else ""
    return f"through loop, {place}" if step.opcode == WHILE.name else f"until {place}"


def _padding_row(padding: Padding) -> list[object]:
    return [
        human_bytes(padding.bytes),
        human_bytes(padding.data_bytes),
        padding.name,
        padding.shape,
        ", ".join([f"{padding.factor}x", *padding.causes]),
        sources_text(padding.sources),
    ]
