"""How `hloscope cost` shows the work of a module, and what makes it slow to compile."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol

from hloscope.analysis.sources import SourceLine
from hloscope.cli.layout import Column
from hloscope.cli.output import Output, sources_text
from hloscope.reports.common.totals import grouped
from hloscope.reports.cost.model import Caveat, Chip, Compiling, CostGroup, CostReport
from hloscope.wording import (
    counted,
    human_bytes,
    human_count,
    human_flops,
    human_seconds,
    listing,
    percent,
)

_FEW_ROWS = 5
_NOTABLE_REPEATS = 1_000  # instructions
_NAMELESS = {"source": "(no line)", "function": "(no line)", "scope": "(no scope)"}
_FIGURES = (
    Column("least time", right=True),
    "bound by",
    Column("FLOPs", right=True),
    Column("share", right=True),
    Column("backward", right=True, optional=True),
    Column("bytes", right=True),
)


class Named(Protocol):
    """A group of any report."""

    @property
    def name(self) -> str: ...
    @property
    def sources(self) -> tuple[SourceLine, ...]: ...


def name_columns(by: str) -> tuple[Column | str, ...]:
    """Return the columns that say which group a row is."""
    return by, Column("function" if by == "source" else "mostly at", optional=True)


def name_cells(group: Named, by: str) -> tuple[str, str]:
    """Return the cells for `name_columns`."""
    function = group.sources[0].function if group.sources else ""
    beside = function if by == "source" else sources_text(group.sources)
    return group.name or _NAMELESS.get(by, "(none)"), beside


def shares_text(parts: Iterable[tuple[str, float]]) -> str:
    """Format named figures as their shares of the sum, largest first, leaving out any of 0."""
    found = sorted(((name, part) for name, part in parts if part), key=lambda each: -each[1])
    whole = sum(part for _, part in found)
    return listing((f"{percent(part, whole)} {name}" for name, part in found), most=5)


def render_cost(report: CostReport, by: str, out: Output) -> None:
    """Write the totals, the groups of one kind, and what the figures rest on."""
    _render_totals(report, out)
    groups: tuple[CostGroup, ...] = getattr(report, f"by_{by}")
    out.heading(f"By {by}, {'slowest' if report.chip else 'most arithmetic'} first")
    _render_groups(report, groups, by, out, default_rows=10)
    by_bytes = sorted(groups, key=lambda each: -each.bytes_accessed)
    shown = groups[: out.row_limit()]
    if not report.chip and any(each not in shown for each in by_bytes[:3]):
        out.heading(f"By {by}, most bytes first")
        _render_groups(report, by_bytes, by, out, default_rows=_FEW_ROWS)
    _render_caveats("Not counted, so the figures are a lower bound", report.uncounted, out)
    _render_caveats("Estimated", report.estimated, out)
    notes = [*report.notes, *_hints(report)]
    if notes:
        out.line()
    for note in notes:
        out.note(note)


def _render_totals(report: CostReport, out: Output) -> None:
    at_least = "at least " if report.is_lower_bound else ""
    per = "per device and execution" if report.is_partitioned else "per execution"
    out.heading(
        f"{report.module} computes {at_least}{human_flops(report.flops)} and moves"
        f" {at_least}{human_bytes(report.bytes_accessed)}, {per}"
    )
    directions = [(each.name, each.flops) for each in report.by_direction]
    if any(flops and name != "other" for name, flops in directions):
        out.line(f"  by direction: {shares_text(directions)}")
    if report.flops:
        out.line(f"  by type: {shares_text((each.name, each.flops) for each in report.by_type)}")
    if report.chip and report.least_seconds:
        needs = "needs at least" if report.is_optimized else "would need, unfused,"
        time = human_seconds(report.least_seconds)
        out.line(f"  on {report.chip.name} it {needs} {time}, mostly bound by {report.bound}")
        out.note(f"  {_rates(report.chip)}, from {report.chip.source}")


def _rates(chip: Chip) -> str:
    kind = " in bf16" if len(chip.flops_per_second) > 1 else ""
    flops = human_count(chip.flops_per_second["bf16"], "FLOP/s")
    return f"{flops}{kind} and {human_count(chip.bytes_per_second, 'B/s')}"


def _render_groups(
    report: CostReport, groups: Sequence[CostGroup], by: str, out: Output, default_rows: int
) -> None:
    rows = (
        (
            (each.least_seconds and human_seconds(each.least_seconds)) or "",
            each.bound,
            human_flops(each.flops),
            percent(each.flops, report.flops),
            percent(each.backward_flops, each.flops) if each.backward_flops else "",
            human_bytes(each.bytes_accessed),
            *name_cells(each, by),
        )
        for each in groups
    )
    out.table((*_FIGURES, *name_columns(by)), rows, len(groups), default_rows=default_rows)


def _render_caveats(title: str, caveats: Sequence[Caveat], out: Output) -> None:
    if caveats:
        out.heading(title)
        alike = grouped(caveats, lambda each: (each.reason, sources_text(each.sources)))
        rows = (
            (listing((f"%{each.name}" for each in members), most=2), line, reason)
            for (reason, line), members in alike.items()
        )
        out.table(("name", "source", "it is"), rows, len(alike), default_rows=_FEW_ROWS)


def _hints(report: CostReport) -> Iterable[str]:
    if not report.chip:
        yield "With --chip, or two rates, it says what binds each line and the least time."
    is_unrolled = sum(each.spared for each in report.compiling.repeats) >= _NOTABLE_REPEATS
    if is_unrolled or report.compiling.folds:
        what = "repeated code" if is_unrolled else "work on constants"
        yield f"There is {what} that slows compiling: --compile shows it."


def render_compiling(report: CostReport, by: str, out: Output) -> None:
    """Write where the instructions come from, and what would compile faster."""
    compiling = report.compiling
    total = compiling.instructions
    state = "after optimization" if report.is_optimized else "to compile"
    out.heading(f"{report.module} has {counted(total, 'instruction')} {state}, with calls inlined")
    _render_repeats(compiling, out)
    _render_folds(compiling, out)
    if not compiling.repeats and not compiling.folds:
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
    out.table(columns, rows, default_rows=_FEW_ROWS)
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
    out.table(columns, rows, default_rows=_FEW_ROWS)
    out.note(
        "  Pass the array as an argument, work the result out once outside the jit, or hide the"
        " constant behind jax.lax.optimization_barrier."
    )
