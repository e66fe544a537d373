"""How `diff` shows two modules side by side, and one module from pass to pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from hloscope.analysis.diff.labels import PAYLOAD
from hloscope.analysis.provenance import TUPLES, EdgeKind, passes_on
from hloscope.ir.opcodes import Flow, opcode_named
from hloscope.render.layout import Column
from hloscope.render.output import Output
from hloscope.render.views.diff_causes import render_causes, signed
from hloscope.reports.diff.measures import Measures
from hloscope.reports.diff.modules import (
    ChangedItem,
    Detail,
    DiffReport,
    Item,
    LineChanges,
    line_of,
)
from hloscope.reports.diff.passes import PassHistoryReport, PassStep
from hloscope.reports.memory import Peak
from hloscope.wording import how_sure, human_bytes, human_flops, listing

_ITEMS_PER_LINE = 3
_WIDEST_TEXT = 48
_CONTEXT = 24


class _Figure(NamedTuple):
    """A number that is compared: its title, and how to format it."""

    title: str
    format: Callable[[int], str] = "{:,}".format

    def row(self, before: int, after: int) -> tuple[str, ...]:
        return self.title, self.format(before), self.format(after), self.change(before, after)

    def change(self, before: int, after: int) -> str:
        return signed(after - before, self.format)


# The keys are fields of `Measures`.
_FIGURES = {
    "collectives": _Figure("collectives"),
    "collective_bytes": _Figure("bytes sent", human_bytes),
    "copies": _Figure("copies"),
    "copy_bytes": _Figure("bytes copied", human_bytes),
    "instructions": _Figure("instructions"),
}
_FIGURE_COLUMNS = (
    "",
    Column("before", right=True),
    Column("after", right=True),
    Column("change", right=True),
)
_HISTORY_COLUMNS: tuple[Column | str, ...] = (
    Column("step", right=True),
    "after",
    *(Column(figure.title, right=True) for figure in reversed(_FIGURES.values())),
    Column("in pipeline", optional=True),
)


def render(report: DiffReport, out: Output) -> None:
    """Write the totals of both modules, why they differ, and the instructions by source line."""
    counts = f"{len(report.added):,} added, {len(report.removed):,} removed"
    verdict = f"{counts}, {len(report.changed):,} changed"
    if report.header:
        verdict += "; the header differs"
    same = "The same in what is there" if report.partial else "Same structure"
    out.heading(same if report.same else verdict)
    out.whole_table(_FIGURE_COLUMNS, _figure_rows(report))  # they are few, and all matter
    render_causes(report, out)
    if report.header:
        out.heading("Header")
        for detail in report.header:
            out.line(f"  {detail_text(detail, out)}")
    _render_lines(report, out)
    for remark in _remarks(report):
        out.caveat(remark)


def _figure_rows(report: DiffReport) -> Iterator[tuple[str, ...]]:
    if report.peak_before and report.peak_after:
        yield from _peak_rows(report.peak_before, report.peak_after)
    yield from _flops_rows(report.before, report.after)
    for field, figure in _FIGURES.items():
        yield figure.row(getattr(report.before, field), getattr(report.after, field))
        if field == "collectives":
            before, after = _kinds(report.before), _kinds(report.after)
            for kind in sorted({*before, *after}):
                if before.get(kind) != after.get(kind):
                    yield _Figure(f"  {kind}").row(before.get(kind, 0), after.get(kind, 0))


def _peak_rows(before: Peak, after: Peak) -> Iterator[tuple[str, ...]]:
    """Yield the peak of the device's main memory, and then that of each other space."""
    quality = "" if before.exact and after.exact else " (estimate)"
    main = "HBM" if before.memory_name == after.memory_name == "HBM" else "memory"
    yield _Figure(f"peak {main}{quality}", human_bytes).row(before.peak_bytes, after.peak_bytes)
    old, new = ({s.name: s.peak_bytes for s in each.other_spaces} for each in (before, after))
    for name in old | new:
        yield _Figure(f"peak {name}{quality}", human_bytes).row(old.get(name, 0), new.get(name, 0))


def _flops_rows(before: Measures, after: Measures) -> Iterator[tuple[str, ...]]:
    """Yield the FLOPs, if known. Figures that leave different things out cannot be subtracted."""
    if before.flops is None or after.flops is None:
        return
    title, old, new, change = _Figure("FLOPs", human_flops).row(before.flops, after.flops)
    doubts = [how_sure(bool(each.uncounted), bool(each.estimated)) for each in (before, after)]
    if (before.uncounted, before.estimated) != (after.uncounted, after.estimated):
        change = "unknown"
    elif change and any(doubts):
        change += " in what is counted"
    yield title, doubts[0] + old, doubts[1] + new, change


def _kinds(measures: Measures) -> dict[str, int]:
    return {kind: total.count for kind, total in measures.collectives_by_kind.items()}


def _render_lines(report: DiffReport, out: Output) -> None:
    items: dict[tuple[str, int] | None, list[tuple[str, Item]]] = {}
    for sign, kind in (("~", report.changed), ("+", report.added), ("-", report.removed)):
        for item in kind:
            items.setdefault(line_of(item), []).append((sign, item))
    limit = out.row_limit()
    shown = report.by_source[:limit]
    per_line = None if limit is None else max(_ITEMS_PER_LINE, limit // max(len(shown), 1))
    retyped = {(c.before, c.after) for c in report.element_types if c.arrays > _ITEMS_PER_LINE}
    if shown:
        out.heading("By source line")
    for line in shown:
        out.line(f"  {line.source or 'no source line'}: {_tally(line)}")
        found = items[(line.source.file, line.source.line) if line.source else None]
        if per_line is not None:
            found = [each for each in found if not _is_said(each[1], retyped)]
            found.sort(key=lambda each: _rank(each[1]))
        for sign, item in found[:per_line]:
            out.line(f"    {sign} %{item.name} {_explain(item, out)}")
    out.more(len(report.by_source) - len(shown))


def _is_said(item: Item, retyped: set[tuple[str, str]]) -> bool:
    """Whether an item changed nothing but its element type, as many others did."""
    if not isinstance(item, ChangedItem) or [each.what for each in item.details] != ["shape"]:
        return False
    was, now = item.details[0].before.partition("["), item.details[0].after.partition("[")
    return (was[0], now[0]) in retyped and was[2] == now[2]


def _rank(item: Item) -> tuple[bool, ...]:
    """Return a sort key that puts edits first, then collectives, then other work on arrays."""
    opcode = opcode_named(item.opcode)
    computes_nothing = opcode.arity == 0 or passes_on(opcode, TUPLES | {EdgeKind.BITCAST})
    is_edit = isinstance(item, ChangedItem) and opcode.flow is not Flow.PARAMETER
    return not is_edit, not opcode.collective, computes_nothing, item.shape.endswith("[]")


def _tally(line: LineChanges) -> str:
    counts = {"added": line.added, "removed": line.removed, "changed": line.changed}
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def _explain(item: Item, out: Output) -> str:
    if not isinstance(item, ChangedItem):
        return f"= {_cut(item.shape, 0, out)} {item.opcode}"
    details = [detail_text(each, out) for each in item.details[: None if out.is_full else 2]]
    if len(details) < len(item.details):
        details.append(f"{len(item.details) - len(details):,} more")
    former = "" if item.old_name == item.name else f"(was %{item.old_name}) "
    return former + "; ".join(details)


def detail_text(detail: Detail, out: Output) -> str:
    """Describe one difference. Long texts are shown from just before they start to differ."""
    if detail.what == PAYLOAD:
        return "its embedded kernel differs"
    if detail.before == detail.after:  # the modules use one name for two things
        return f"{detail.what}: now another {_cut(detail.after, 0, out)}"
    is_long = max(len(detail.before), len(detail.after)) > _WIDEST_TEXT
    shared = sum(takewhile(bool, map(eq, detail.before, detail.after)))
    start = max(0, shared - _CONTEXT) if is_long else 0
    before, after = (_cut(text, start, out) or "none" for text in (detail.before, detail.after))
    return f"{detail.what}: {before} -> {after}"


def _cut(text: str, start: int, out: Output) -> str:
    if out.is_full:
        return text
    end = start + _WIDEST_TEXT
    return f"{'..' if start else ''}{text[start:end]}{'..' if len(text) > end else ''}"


def _remarks(report: DiffReport) -> Iterator[str]:
    for side, peak in (("before", report.peak_before), ("after", report.peak_after)):
        if peak and peak.omissions:
            yield f"The peak {side} may be far too low: {listing(peak.omissions)}."
    if not (report.before.is_partitioned and report.after.is_partitioned):
        yield "Collectives are incomplete where a module is not partitioned yet."
        yield "The FLOPs of such a module are not those of one device."
    if any(each.what == PAYLOAD for item in report.changed for each in item.details):
        yield "Embedded kernels can differ over a mere file path; --no-payloads leaves them out."
    if report.rescheduled:
        yield f"The schedule differs in {listing(f'%{name}' for name in report.rescheduled)}."
    if report.uncompared:
        names = listing(f"%{name}" for name in report.uncompared)
        yield f"Could not compare the values or attributes that the text leaves out: {names}."


def render_history(report: PassHistoryReport, out: Output) -> None:
    """Write a table of the passes that changed one of the module's figures."""
    rows = list(_history_rows(report.steps))
    out.heading(f"{report.module} from pass to pass")
    # A history is of no use without its end, so it is not cut to a screenful.
    out.whole_table(_HISTORY_COLUMNS, rows)
    if len(rows) < len(report.steps):
        out.note(f"  {len(report.steps) - len(rows):,} more stages moved none of these figures.")
    if all(step.step is None for step in report.steps):
        out.note("  To see single passes, dump with --xla_dump_hlo_pass_re='.*'.")


def _history_rows(steps: tuple[PassStep, ...]) -> Iterator[tuple[object, ...]]:
    """Yield all figures of the first and last stages, and between them those that changed."""
    previous: Measures | None = None
    for step in steps:
        now = step.measures
        cells = ["unreadable", *[""] * (len(_FIGURES) - 1)]
        if now is not None:
            cells = [_cell(previous, now, field, step is steps[-1]) for field in reversed(_FIGURES)]
            previous = now
        if any(cells):
            yield step.step, step.pass_name or step.stage, *cells, step.pipeline


def _cell(previous: Measures | None, now: Measures, field: str, is_last: bool) -> str:
    figure, value = _FIGURES[field], getattr(now, field)
    change = "" if previous is None else figure.change(getattr(previous, field), value)
    if change:
        return f"{figure.format(value)} ({change})"
    return figure.format(value) if previous is None or is_last else ""
