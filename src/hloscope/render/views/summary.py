"""How `summary` shows what a module holds."""

from __future__ import annotations

import shlex
from itertools import islice

from hloscope.ir.opcodes import CONSTANT, PARAMETER
from hloscope.render.layout import Column
from hloscope.render.output import Output, sources_text
from hloscope.reports.common.surroundings import surroundings_of
from hloscope.reports.summary import (
    ArrayGroup,
    ListedModule,
    SummaryReport,
)
from hloscope.wording import counted, human_bytes

_IN_PLACE_OF_A_LINE = {PARAMETER.name: "an argument", CONSTANT.name: "a constant"}
_ARRAY_COLUMNS = (
    Column("size", right=True),
    Column("alike", right=True),
    "shape",
    "source",
    Column("made by", optional=True),
)
_MODULE_COLUMNS = (Column("file", right=True), "module", Column("stages", optional=True))
_SWEEP_COLUMNS = (
    Column("instructions", right=True),
    Column("loops", right=True),
    Column("copies", right=True),
    Column("collectives", right=True),
    Column("arguments", right=True),
    "module",
)


def _other_commands(report: SummaryReport) -> list[str]:
    is_worthwhile_here = {
        "check": True,
        "cost": True,
        "copies": report.copies,
        "collectives": report.collectives,
        "domains": report.partitions > 1 and not report.is_optimized,
        "dead": not report.is_optimized,
        "html": True,
    }
    return [name for name, is_worthwhile in is_worthwhile_here.items() if is_worthwhile]


def render(report: SummaryReport, out: Output) -> None:
    """Write the counts, the largest arrays, a dump's modules, and what to ask next."""
    traits = [
        report.stage,
        report.platform,
        "scheduled" if report.is_scheduled else "not scheduled",
        counted(report.partitions, "partition") if report.partitions > 1 else None,
        counted(report.replicas, "replica") if report.replicas > 1 else None,
    ]
    out.heading(f"{report.module} ({', '.join(filter(None, traits))})")
    out.line(
        f"  {counted(report.instructions, 'instruction')}"
        f" in {counted(report.computations, 'computation')}:"
        f" {counted(report.loops, 'loop')}, {counted(report.fusions, 'fusion')},"
        f" {counted(report.copies, 'copy', 'copies')}, {counted(report.collectives, 'collective')}"
        + (f", {counted(report.prefetches, 'prefetch', 'prefetches')}" if report.prefetches else "")
    )
    out.line(f"  {_signature(report)}")
    common = islice(report.opcodes.items(), None if out.is_full else 5)
    out.line(f"  most common: {', '.join(f'{count:,} {name}' for name, count in common)}")
    if report.largest:
        out.heading("Largest arrays")
        out.table(_ARRAY_COLUMNS, map(_array_row, report.largest))
    if report.modules:
        out.heading(f"{counted(len(report.modules), 'module')} in this dump")
        largest_first = sorted(report.modules, key=lambda each: -each.bytes)
        out.table(_MODULE_COLUMNS, map(_module_row, largest_first))
    out.line()
    for note in report.notes:
        out.caveat(note)
    words = shlex.join(surroundings_of(report).words)  # none for what only Python can name
    out.note(f"Next: hloscope memory {words}" if words else "Next: hloscope.memory(source)")
    out.note(f"Also worth asking here: {', '.join(_other_commands(report))}")


def _signature(report: SummaryReport) -> str:
    takes = f"takes {human_bytes(report.argument_bytes)} in {counted(report.arguments, 'argument')}"
    if not report.partial or report.output_bytes:
        return f"{takes}, returns {human_bytes(report.output_bytes)}"
    return f"{takes}, outputs unknown" if report.arguments else "arguments and outputs unknown"


def _array_row(group: ArrayGroup) -> list[object]:
    return [
        human_bytes(group.bytes),
        group.count if group.count > 1 else None,
        group.shape,
        sources_text(group.sources) or _IN_PLACE_OF_A_LINE.get(group.opcode),
        f"%{group.name}" + ("" if group.opcode in group.name else f" {group.opcode}"),
    ]


def _module_row(module: ListedModule) -> list[str]:
    stages = module.stages
    shown = ", ".join(stages) if len(stages) < 4 else f"{len(stages)}, up to {stages[-1]}"
    return [human_bytes(module.bytes), module.label, shown]


def render_all(reports: dict[str, SummaryReport], out: Output) -> None:
    """Write a row for each of many modules, which are given by their labels."""
    instructions = sum(report.instructions for report in reports.values())
    out.heading(f"{counted(len(reports), 'module')}, {counted(instructions, 'instruction')}")
    out.table(
        _SWEEP_COLUMNS,
        (
            [r.instructions, r.loops, r.copies, r.collectives, human_bytes(r.argument_bytes), label]
            for label, r in sorted(reports.items(), key=lambda pair: -pair[1].instructions)
        ),
    )
