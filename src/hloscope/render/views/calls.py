"""How `calls` shows who calls what."""

from __future__ import annotations

from collections import Counter

from hloscope.render.call_tree import Branch, CallTree, roots_of
from hloscope.render.layout import Column
from hloscope.render.output import Output, sources_text
from hloscope.reports.calls import CallsReport
from hloscope.wording import counted

_DEFAULT_TREE_ROWS = 20
_TREE_COLUMNS = (
    "Computation",
    "Called by",
    Column("Context", optional=True),
    Column("Instructions", right=True, optional=True),
    Column("With callees", right=True, optional=True),
    "Source",
)


def render(report: CallsReport, out: Output) -> None:
    """Write the call tree or, if the report has a focus, its callers and what lies below it."""
    (_render_all if report.focus is None else _render_one)(report, out)


def render_counts(report: CallsReport, out: Output) -> None:
    """Write how many computations and calls the whole graph has, and whether it is flat."""
    computations = report.computations
    out.heading(
        f"{report.module}: {counted(len(computations), 'computation')}, "
        f"{counted(len(report.calls), 'call')}, {max(each.depth for each in computations):,} deep"
    )
    contexts = Counter(each.context.replace("_", " ") for each in computations)
    facts = [f"{count:,} {context}" for context, count in contexts.items()]
    unreachable = sum(not each.is_reachable for each in computations)
    facts += [f"{unreachable:,} never called from the entry"] if unreachable else []
    flat = "flat" if report.is_flattened else "not flat: some control flow is shared"
    out.note(f"{', '.join(facts)}. The graph is {flat}.")


def _render_all(report: CallsReport, out: Output) -> None:
    render_counts(report, out)
    out.line()
    _render_tree(report, roots_of(report), out)


def _render_one(report: CallsReport, out: Output) -> None:
    focus = next(each for each in report.computations if each.name == report.focus)
    out.heading(
        f"%{focus.name}: {counted(focus.instructions, 'instruction')}, context "
        f"{focus.context.replace('_', ' ')}, depth {focus.depth:,}, thread {focus.thread}"
    )
    callers = [call for call in report.calls if call.callee == focus.name]
    if focus.name == report.entry:
        out.line("This is the entry.")
    elif not focus.is_reachable:
        out.line("The entry never calls it.")
    elif focus.depth > 1:
        out.line("Reached by " + " > ".join(_path_to(report, focus.name, out.row_limit())))
    if callers:
        out.heading(f"Callers ({len(callers):,})")
        rows = (
            [f"%{c.instruction}", f"{c.opcode} {c.role}", f"%{c.caller}", sources_text(c.sources)]
            for c in callers
        )
        out.table(["By", "As", "In", "Source"], rows, len(callers))
    if any(call.caller == focus.name for call in report.calls):
        out.heading("Calls")
        _render_tree(report, [focus.name], out)


def _path_to(report: CallsReport, name: str, most: int | None) -> list[str]:
    """Return one chain of calls from the entry, without its middle if it is longer than `most`."""
    reachable = {each.name for each in report.computations if each.is_reachable}
    callers = {c.callee: c.caller for c in reversed(report.calls) if c.caller in reachable}
    path = [name]
    while path[-1] in callers:
        path.append(callers[path[-1]])
    names = [f"%{each}" for each in reversed(path)]
    return names if most is None or len(names) <= most else [names[0], "...", *names[-most:]]


def _render_tree(report: CallsReport, roots: list[str], out: Output) -> None:
    tree = CallTree(report, roots, grouped=not out.is_full)
    most = out.row_limit(_DEFAULT_TREE_ROWS)
    rows = (_row(indent, branch, report.entry) for indent, branch in tree.rows(most))
    out.table(_TREE_COLUMNS, rows, len(tree.branches), default_rows=_DEFAULT_TREE_ROWS)


def _row(indent: str, branch: Branch, entry: str) -> list[object]:
    first = branch.members[0]
    is_single = len(branch.members) == 1
    sources = next((call.sources for call in branch.calls if call.sources), ())
    uncalled = "entry" if first.name == entry else "" if first.depth else "nothing"
    return [
        indent + branch.name + (" (again)" if branch.is_repeat else ""),
        branch.called_by or uncalled,
        first.context.replace("_", " "),
        branch.instructions,
        branch.weight if branch.children else None,
        sources_text(sources) if is_single else None,
    ]
