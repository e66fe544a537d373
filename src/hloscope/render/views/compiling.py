"""How `cost --compile` shows what makes a module slow to compile."""

from __future__ import annotations

from hloscope.render.layout import Column
from hloscope.render.output import Output, sources_text
from hloscope.render.views.groups import FEW_ROWS, name_cells, name_columns
from hloscope.reports.cost.model import Compiling, CostReport
from hloscope.wording import counted, human_bytes, percent


def render_compiling(report: CostReport, out: Output, by: str) -> None:
    """Write where the instructions come from, and what would compile faster."""
    compiling = report.compiling
    total = compiling.instructions
    state = "after optimization" if report.is_optimized else "to compile"
    out.heading(f"{report.module} has {counted(total, 'instruction')} {state}, with calls inlined")
    _render_repeats(compiling, out)
    _render_folds(compiling, out)
    _render_constants(compiling, out)
    if not (compiling.repeats or compiling.folds or compiling.constants):
        out.line("  No code is repeated much, and there is no large work on constants.")
    groups = compiling.by_function if by == "function" else compiling.by_source
    out.heading(f"By {by}")
    columns = (Column("instructions", right=True), Column("share", right=True), *name_columns(by))
    rows = ((g.instructions, percent(g.instructions, total), *name_cells(g, by)) for g in groups)
    out.table(columns, rows, len(groups))
    if not any(each.sources for each in compiling.by_source):
        out.note("The module has no source lines, and without them repeats cannot be found.")
    if report.is_optimized:
        out.note("Constants are folded by now. The stage before_optimizations shows that work.")


def _render_repeats(compiling: Compiling, out: Output) -> None:
    if not compiling.repeats:
        return
    out.heading("Repeated by unrolling")
    titles = ("times", "instructions", "a scan spares")
    columns = [
        *(Column(each, right=True) for each in titles),
        Column("source"),
        Column("called from"),
    ]
    rows = (
        (
            each.times,
            each.instructions,
            each.spared,
            sources_text(each.sources, 2),
            each.called_from,
        )
        for each in compiling.repeats
    )
    out.table(columns, rows, default_rows=FEW_ROWS)
    out.note(
        "  Stack what differs between the trips, and use jax.lax.scan in place of the Python loop,"
        " or jax.vmap if no trip needs another."
    )
    if not any(each.called_from for each in compiling.repeats):
        out.note(
            "  With no stacks in the dump, a line that many others call looks like a loop too."
        )


def _render_folds(compiling: Compiling, out: Output) -> None:
    if not compiling.folds:
        return
    out.heading("Work on constants, which XLA does slowly while it compiles")
    rows = (
        (each.operations, f"%{each.name}", each.opcode, each.shape, sources_text(each.sources))
        for each in compiling.folds
    )
    columns = (Column("operations", right=True), "name", "opcode", "shape", "source")
    out.table(columns, rows, default_rows=FEW_ROWS)
    out.note(
        "  Pass the array as an argument, work the result out once outside the jit, or hide the"
        " constant behind jax.lax.optimization_barrier."
    )


def _render_constants(compiling: Compiling, out: Output) -> None:
    if not compiling.constants:
        return
    out.heading("Large constants, into which work may have been folded before this stage")
    rows = (
        (human_bytes(each.bytes), f"%{each.name}", each.shape, sources_text(each.sources))
        for each in compiling.constants
    )
    out.table((Column("size", right=True), "name", "shape", "source"), rows, default_rows=FEW_ROWS)
    out.note("  Pass the arrays that the function closes over as arguments.")
