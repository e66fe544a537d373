"""How `dead` shows what is not needed."""

from __future__ import annotations

from hloscope.render.layout import Column
from hloscope.render.output import DEFAULT_ROWS, Output, sources_text
from hloscope.reports.dead import DeadItem, DeadReport
from hloscope.wording import counted, human_bytes

_DEFAULT_MINOR_ROWS = 3
_COLUMNS = (
    Column("Size", right=True),
    "Position",
    Column("Shape", optional=True),
    Column("In", optional=True),
    "Note",
    "Source",
)
_TITLES = {
    "unused-argument": "Arguments that nothing needs",
    "dead-loop-state": "Loop state that nothing needs",
    "unused-output": "Unused outputs of instructions that run",
    "scratch-output": "Unread bytes from custom calls, most likely their scratch space",
    "unused-result": "Instructions whose result nothing needs",
    "unused-parameter": "Parameters that their computation does not need",
    "unused-plumbing": "Unused tuples and elements, which cost nothing",
    "uncalled-computation": "Computations that nothing calls",
}


def render(report: DeadReport, out: Output) -> None:
    """Write a table for each cause."""
    if not report.groups:
        but = ", but for tuple elements that cost nothing" if report.positions else ""
        known = "known to be " if report.partial else ""
        out.line(f"Nothing is {known}dead in {report.module}{but}.")
        return
    out.heading(
        f"{report.module}: {human_bytes(report.bytes)} of arrays and "
        f"{report.dead_instructions:,} of {report.instructions:,} instructions are not needed"
    )
    if not report.is_optimized and not report.partial:
        out.caveat("This is unoptimized HLO, so XLA may still remove these.")
    for place, group in enumerate(report.groups):
        size = f", {human_bytes(group.bytes)}" if group.bytes else ""
        out.heading(f"{_TITLES[group.cause]} ({len(group.items):,}{size})")
        is_minor = place > 0 and (place > 1 or not group.bytes)
        default_rows = _DEFAULT_MINOR_ROWS if is_minor else DEFAULT_ROWS
        out.table(_COLUMNS, map(_row, group.items), len(group.items), default_rows=default_rows)
    out.line()
    out.note(f"`hloscope why SOURCE '{report.groups[0].items[0].position}'` explains one.")


def _row(item: DeadItem) -> list[object]:
    size = human_bytes(item.bytes) if item.bytes else None
    sources = sources_text(item.sources, 2)
    return [size, f"%{item.position}", item.shape, f"%{item.computation}", _note(item), sources]


def _note(item: DeadItem) -> str:
    notes = []
    if item.parameter is not None:
        name = f" ({item.argument_name})" if item.argument_name else ""
        notes.append(f"parameter {item.parameter}{name}")
    if item.loops:
        verb = "written" if item.is_updated else "unchanged"
        notes.append(f"{verb} in {counted(len(item.loops), 'loop')}")
    if item.same_array_as:
        notes.append(f"counted as %{item.same_array_as}")
    if item.instructions > 1:
        notes.append(counted(item.instructions, "instruction"))
    if item.largest:
        notes.append(f"largest %{item.largest}")
    return ", ".join(notes)
