"""Draws a calls report in Graphviz's DOT."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.ir.opcodes import CallContext
from hloscope.render.call_tree import Branch, CallTree, roots_of
from hloscope.reports.calls import CallsReport
from hloscope.wording import printable


def dot_lines(report: CallsReport, *, grouped: bool) -> Iterator[str]:
    """Yield the lines of a DOT file. Embedded calls are dashed, and what never runs is grey."""
    tree = CallTree(report, roots_of(report), grouped=grouped)
    ids = {each.name: f"n{i}" for i, each in enumerate(report.computations)}

    def node_id(branch: Branch, number: int) -> str:
        return ids[branch.members[0].name] if len(branch.members) == 1 else f"group{number}"

    numbers = {branch: i for i, branch in enumerate(tree.branches)}
    yield f"digraph {_quoted(report.module)} {{"
    yield "  node [shape=box];"
    for branch, number in numbers.items():
        if branch.is_repeat:
            continue
        first = branch.members[0]
        label = _quoted(branch.name, f"{branch.instructions:,} instructions")
        look = "" if first.is_reachable else ", color=gray, fontcolor=gray"
        look += ", style=bold" if first.name == (report.focus or report.entry) else ""
        look += ", shape=box3d" if len(branch.members) > 1 else ""
        yield f"  {node_id(branch, number)} [label={label}{look}];"
        for child in branch.children:
            is_embedded = child.calls[0].context == CallContext.EMBEDDED.value
            look = ", style=dashed" if is_embedded else ""
            edge = f"{node_id(branch, number)} -> {node_id(child, numbers[child])}"
            yield f"  {edge} [label={_quoted(child.called_by)}{look}];"
    yield "}"


def _quoted(*lines: str) -> str:
    """Quote lines as one DOT string, escaping the backslashes and entities that labels expand."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
