"""How `trace` shows where a value comes from and goes."""

from __future__ import annotations

from hloscope.render.output import Output, sources_text
from hloscope.reports.trace import LoopState, Origin, TraceReport
from hloscope.wording import counted, human_bytes, listing

_LONGEST_SHAPE = 80


def render(report: TraceReport, out: Output) -> None:
    """Write what makes the value, which loops carry it, and what reads it."""
    shape = report.shape
    if len(shape) > _LONGEST_SHAPE and not out.is_full:
        shape = f"{shape[:_LONGEST_SHAPE]}..."
    out.heading(
        f"%{report.position} in %{report.computation}: {shape}, {human_bytes(report.bytes)}"
    )
    out.heading("Made by")
    out.table(
        ["position", "opcode", "in", "source"],
        (
            [f"%{each.position}", each.opcode, f"%{each.computation}", _where(each)]
            for each in report.origins
        ),
    )
    if report.loops:
        out.heading("Carried by loops")
        out.table(["state", "starts as", "each round", "source"], map(_loop_row, report.loops))
    out.heading(f"Read by {counted(len(report.reads), 'instruction')}")
    out.table(
        ["name", "opcode", "operand", "in", "source"],
        (
            [
                f"%{read.name}",
                read.opcode,
                listing(map(str, read.operands)) or "its callee's result",
                f"%{read.computation}",
                sources_text(read.sources),
            ]
            for read in report.reads
        ),
    )
    if report.outputs:
        most = len(report.outputs) if out.is_full else 4
        out.line()
        out.line(f"Returned as {listing([f'%{name}' for name in report.outputs], most=most)}.")


def _loop_row(state: LoopState) -> list[object]:
    update = f"becomes {_names(state.updates)}" if state.changes else "never changes"
    lines = [line for origin in state.updates for line in origin.sources]
    return [
        f"%{state.position}",
        _names(state.initial),
        update,
        sources_text((*lines, *state.sources)),
    ]


def _names(origins: tuple[Origin, ...]) -> str:
    return listing([f"%{origin.position}" for origin in origins], "or")


def _where(origin: Origin) -> str:
    return origin.argument or sources_text(origin.sources)
