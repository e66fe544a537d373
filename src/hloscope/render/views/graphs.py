"""How `diff` shows why each graph of a source had to be compiled."""

from __future__ import annotations

from itertools import groupby

from hloscope.render.output import Output, Style
from hloscope.render.views.diff import detail_text
from hloscope.reports.common.phrases import at
from hloscope.reports.diff.graphs import GraphHistoryReport, GraphStep, ReasonKind
from hloscope.reports.diff.modules import Detail
from hloscope.wording import counted, listing

_CHANGES_PER_REASON = 3
_TITLES: dict[ReasonKind, str] = {
    "argument-count": "the number of arguments changed",
    "argument-shapes": "argument shapes changed",
    "constants": "constants changed",
    "operations": "the operations differ",
    "shapes": "shapes inside the graph changed",
    "attributes": "attributes changed",
    "header": "the header changed",
}
_ADVICE: dict[ReasonKind, str] = {
    "argument-shapes": "Each new shape compiles again. Pad inputs to one size, or to a few.",
    "constants": "A number that changes from step to step should be an argument: an array, or a"
    " tensor on the device.",
}


def render(report: GraphHistoryReport, out: Output) -> None:
    """Write the reasons for each new graph, and a line for each run of graphs that repeat."""
    steps = report.steps
    if not steps:
        out.heading("No function was compiled twice")
        return
    distinct = sum(step.same_as is None and not step.same and not step.error for step in steps)
    out.heading(f"{counted(len(steps), 'graph')}, {distinct:,} distinct")
    groups = [list(group) for _, group in groupby(steps, lambda s: _repeats(s) or s.module)]
    shown = groups[: out.row_limit()]
    for group in shown:
        _render_group(group, out)
    out.more(sum(map(len, groups[len(shown) :])))
    kinds = [step.reasons[0].kind for step in steps if step.reasons and not step.same_as]
    remarks = [advice for kind, advice in _ADVICE.items() if kind in kinds]
    if names := dict.fromkeys(f"%{name}" for step in steps for name in step.uncompared):
        remarks.append(f"Could not compare constants whose values are left out: {listing(names)}.")
    if kinds:
        remarks.append("`hloscope diff SOURCE --module A --to B` has all that differs between two.")
    if remarks:
        out.line()
    for remark in remarks:
        out.note(remark)


def _repeats(step: GraphStep) -> bool:
    return bool(step.same or step.same_as)


def _render_group(group: list[GraphStep], out: Output) -> None:
    step = group[0]
    out.heading(step.module if len(group) == 1 else f"{step.module}, and {len(group) - 1:,} more")
    if step.error:
        out.line("  could not be read", Style("red"))
    elif _repeats(step):
        earlier = dict.fromkeys(each.same_as or each.previous or "" for each in group)
        out.line(f"  identical to {listing(earlier)}")
    elif step.previous is None:
        out.line("  the first")
    else:
        _render_reasons(step, out)


def _render_reasons(step: GraphStep, out: Output) -> None:
    for reason in step.reasons:
        out.line(f"  {_TITLES[reason.kind]} since {step.previous}")
        shown = reason.changes[: out.row_limit(_CHANGES_PER_REASON)]
        for change in shown:
            text = detail_text(Detail(change.what, change.before, change.after), out)
            out.line(f"    {text}{at(change.sources)}")
        if len(shown) < len(reason.changes):
            out.note(f"    and {len(reason.changes) - len(shown):,} more")
