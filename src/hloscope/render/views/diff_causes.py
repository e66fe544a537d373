"""How `diff` says why two modules differ: arguments, types, lines and functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from hloscope.render.layout import Column
from hloscope.render.output import Output
from hloscope.reports.common.phrases import at, pytree_of
from hloscope.reports.common.totals import grouped
from hloscope.reports.diff.arguments import ArgumentChange
from hloscope.reports.diff.growth import Growth
from hloscope.reports.diff.modules import DiffReport
from hloscope.wording import counted, human_bytes, human_flops, listing

_ROWS = 6
_NAMES_IN_A_ROW = 3
_AMOUNTS = [Column(title, right=True) for title in ("change", "before", "after")]


def signed(change: int, format: Callable[[int], str]) -> str:
    """Format a change with its sign. No change gives no text."""
    return f"{'+' if change > 0 else '-'}{format(abs(change))}" if change else ""


def render_causes(report: DiffReport, out: Output) -> None:
    """Write a section for each kind of cause that the report has."""
    if report.arguments:
        out.heading("Arguments")
        out.table(["change", "how", "arguments"], _argument_rows(report.arguments, out.is_full))
    if report.element_types:
        out.heading("Element types")
        for each in report.element_types:
            arrays = counted(each.arrays, "array")
            out.line(f"  {arrays} went from {each.before} to {each.after}{at(each.sources, 4)}")
    flops = "Counted FLOPs" if report.before.uncounted or report.after.uncounted else "FLOPs"
    for title, format, by_source, by_function in (
        ("Peak", human_bytes, report.peak_by_source, report.peak_by_function),
        (flops, human_flops, report.flops_by_source, report.flops_by_function),
    ):
        _render_growth(title, "line", by_source, format, out)
        _render_growth(title, "function", by_function, format, out)


def _render_growth(
    title: str, noun: str, changes: tuple[Growth, ...], format: Callable[[int], str], out: Output
) -> None:
    """Write the largest changes, and the rest as one, so that the rows add up to the total."""
    if not any(each.name for each in changes):
        return
    shown = changes[: out.row_limit(_ROWS)]
    parts = [(each.before, each.after, _label(each, noun)) for each in shown]
    if rest := changes[len(shown) :]:
        label = f"{len(rest):,} more; --top N or --full shows them"
        parts.append((sum(each.before for each in rest), sum(each.after for each in rest), label))
    rows = [(signed(new - old, format), format(old), format(new), name) for old, new, name in parts]
    out.heading(f"{title} by {noun}")
    out.whole_table([*_AMOUNTS, noun], rows)


def _label(growth: Growth, noun: str) -> str:
    was, now = growth.old_source, growth.source
    if now is None:
        return f"{was} (gone)" if was else growth.name or f"no {noun}"
    if was is None:
        return f"{now} (new)"
    if str(was) == str(now):
        return str(now)
    return f"{now} (was {f'line {was.line}' if was.file == now.file else was})"


def _argument_rows(changes: tuple[ArgumentChange, ...], is_full: bool) -> Iterator[list[str]]:
    """Yield one row for all the leaves of a pytree that changed alike."""

    def row(change: ArgumentChange) -> tuple[str, str, str]:
        tree = pytree_of(change.name)
        return change.kind, _how(change), change.name if tree and is_full else tree

    for (kind, how, _), alike in grouped(changes, row).items():
        most = len(alike) if is_full else _NAMES_IN_A_ROW
        yield [kind, how, listing((each.name for each in alike), most=most)]


def _how(change: ArgumentChange) -> str:
    texts = [change.before, change.after]
    if change.kind == "retyped":
        texts = [shape.partition("[")[0] for shape in texts]
    return "" if change.before == change.after else " -> ".join(filter(None, texts))
