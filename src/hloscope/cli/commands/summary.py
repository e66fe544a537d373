"""`hloscope summary`."""

from __future__ import annotations

import shlex
from itertools import islice

import click

from hloscope.analysis.arguments import framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import user_line
from hloscope.analysis.target import Target, target_of
from hloscope.cli.layout import Column
from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import Output, sources_text
from hloscope.cli.sweeping import show_sweep, sweeps
from hloscope.frameworks import Framework
from hloscope.ir.opcodes import CONSTANT, PARAMETER
from hloscope.ir.walks import all_instructions
from hloscope.reports.summary import (
    ArrayGroup,
    ListedModule,
    SummaryReport,
    summary,
    summary_without_arrays,
    with_listing,
)
from hloscope.wording import counted, human_bytes

_IN_PLACE_OF_A_LINE = {PARAMETER.name: "an argument", CONSTANT.name: "a constant"}
_ON_PYTORCH_TEXT = (
    "PyTorch/XLA's text has only the innermost line, which is often PyTorch's own. Yours are in the"
    " .hlo.pb files that XLA_FLAGS='--xla_dump_to=FOLDER --xla_dump_hlo_as_proto' writes."
)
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


@click.command("summary")
@reads_source
@sweeps
@shows_report
def command(source: Input, every: bool, jobs: int | None, out: Output) -> None:
    """What is in here, and where should I look?"""
    if every:
        each_summary = summary if out.as_json else summary_without_arrays  # the table shows none
        show_sweep(source, each_summary, jobs, out, _render_all)
        return
    analyses = Analyses(source.load())
    report = with_listing(summary(analyses), source.path)
    out.show(report, _render)
    if not out.as_json:
        out.line()
        if note := _note_on_pytorchs_lines(analyses):
            out.note(note)
        out.note(f"Next: hloscope memory {_arguments(source)}")
        out.note(
            f"Also worth asking here: {', '.join(_other_commands(report, target_of(analyses)))}"
        )


def _note_on_pytorchs_lines(analyses: Analyses) -> str | None:
    """Say how to get the user's lines, if the module is PyTorch's and could have more of them."""
    if framework_of(analyses) is not Framework.PYTORCH:
        return None
    traced = [each for each in all_instructions(analyses.module) if each.source is not None]
    if not traced:
        return "For source lines, run PyTorch/XLA with XLA_HLO_DEBUG=1."
    lacks_stack = any(not each.metadata.stack_frame_id and not user_line(each) for each in traced)
    return _ON_PYTORCH_TEXT if lacks_stack else None


def _arguments(source: Input) -> str:
    """Return the command-line words that choose the same module again."""
    choices = {"--module": source.module, "--stage": source.stage}
    options = [word for option, value in choices.items() if value for word in (option, value)]
    return shlex.join([source.path, *options])


def _other_commands(report: SummaryReport, target: Target) -> list[str]:
    is_worthwhile_here = {
        "check": True,
        "cost": True,
        "copies": report.copies,
        "collectives": report.collectives,
        "domains": report.partitions > 1 and not target.is_optimized,
        "dead": not target.is_optimized,
        "html": True,
    }
    return [name for name, is_worthwhile in is_worthwhile_here.items() if is_worthwhile]


def _render(report: SummaryReport, out: Output) -> None:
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


def _render_all(reports: dict[str, SummaryReport], out: Output) -> None:
    instructions = sum(report.instructions for report in reports.values())
    out.heading(f"{counted(len(reports), 'module')}, {counted(instructions, 'instruction')}")
    out.table(
        _SWEEP_COLUMNS,
        (
            [r.instructions, r.loops, r.copies, r.collectives, human_bytes(r.argument_bytes), label]
            for label, r in sorted(reports.items(), key=lambda pair: -pair[1].instructions)
        ),
    )
