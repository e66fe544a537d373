"""A call graph as an SVG picture for notebooks: a column for each depth, callers on the left.

It draws the few dozen boxes that are nearest the entry, and visits only their call sites.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape

from hloscope.analysis.calls.call_graph import CallGraph, CallGraphNode
from hloscope.ir.opcodes import CallContext
from hloscope.render.call_groups import grouped_callees, is_minor_call
from hloscope.wording import counted, printable

_MOST_BOXES = 60
_LONGEST_TITLE = 26
_WIDTH, _HEIGHT = 200, 40
_COLUMN, _ROW = 250, 52
_MARGIN = 8
_COLOURS = {
    CallContext.CONTROL_FLOW: "#4b8bf0",
    CallContext.EMBEDDED: "#35b37e",
    CallContext.BOTH: "#ee9238",
}


@dataclass(eq=False)
class _Box:
    """One computation, or a group of them. Only a group has the `opcode` that calls them."""

    members: list[CallGraphNode]
    opcode: str | None = None
    callers: list[_Box] = field(default_factory=list)
    x: int = 0
    y: int = 0


def call_graph_svg(graph: CallGraph) -> str:
    """Draw the graph. Its text takes the notebook's colour, so it suits light and dark themes."""
    boxes, is_whole = _boxes(graph)
    _place(boxes)
    width = max((box.x for box in boxes), default=0) + _WIDTH + _MARGIN
    height = max((box.y for box in boxes), default=0) + _HEIGHT + _MARGIN
    parts = [_edge(caller, box) for box in boxes for caller in box.callers]
    parts += map(_drawn, boxes)
    if not is_whole:
        total = counted(len(graph.nodes), "computation")
        parts.append(f'<text x="{_MARGIN}" y="{height + 12}">Only part of the {total}</text>')
        height += 20
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'fill="currentColor" font-family="sans-serif" font-size="11">{"".join(parts)}</svg>'
    )


def _boxes(graph: CallGraph) -> tuple[list[_Box], bool]:
    """Return the boxes, breadth first from the entry, and whether none had to be left out."""
    entry = graph.module.entry
    roots = [node for node in graph.nodes if not node.callers]
    roots.sort(key=lambda node: node.computation is not entry)
    boxes = [_Box([root]) for root in roots[: _MOST_BOXES // 4]]
    is_whole = len(boxes) == len(roots)
    own_box = {box.members[0]: box for box in boxes}
    for caller in boxes:  # the list grows as callees are found
        for box in _callees(graph, caller.members[0]) if not caller.opcode else ():
            if not box.opcode and box.members[0] in own_box:
                own_box[box.members[0]].callers.append(caller)
            elif len(boxes) < _MOST_BOXES:
                box.callers.append(caller)
                boxes.append(box)
                if not box.opcode:
                    own_box[box.members[0]] = box
            else:
                is_whole = False
    return boxes, is_whole


def _callees(graph: CallGraph, caller: CallGraphNode) -> list[_Box]:
    unseen = {node.computation: node for node in map(graph.node, caller.callees)}
    callees: list[tuple[CallGraphNode, str | None]] = []
    for site in caller.call_sites:
        name = site.instruction.opcode.name
        opcode = name if is_minor_call(name, site.context.value) else None
        callees += [
            (unseen.pop(each), opcode) for each in site.called_computations if each in unseen
        ]
    return [
        _Box(members, opcode if len(members) > 1 else None)
        for members, opcode in grouped_callees(callees)
    ]


def _place(boxes: list[_Box]) -> None:
    """Put each box to the right of its callers and, where there is room, level with the first."""
    columns: dict[int, list[_Box]] = {}
    for box in boxes:
        depth = box.callers[0].members[0].depth + 1 if box.opcode else box.members[0].depth
        columns.setdefault(depth, []).append(box)
    for number, depth in enumerate(sorted(columns)):
        free = _MARGIN
        for box in sorted(columns[depth], key=_height_of_caller):
            box.x, box.y = _MARGIN + number * _COLUMN, max(free, _height_of_caller(box))
            free = box.y + _ROW


def _height_of_caller(box: _Box) -> int:
    return box.callers[0].y if box.callers else 0


def _edge(caller: _Box, callee: _Box) -> str:
    x0, y0 = caller.x + _WIDTH, caller.y + _HEIGHT // 2
    x1, y1 = callee.x, callee.y + _HEIGHT // 2
    middle = (x0 + x1) // 2
    path = f"M{x0} {y0}C{middle} {y0} {middle} {y1} {x1} {y1}m-6 -3l6 3l-6 3"
    return f'<path d="{path}" fill="none" stroke="#8892a2"/>'


def _drawn(box: _Box) -> str:
    first = box.members[0]
    name = printable(f"%{first.computation.name}")
    if box.opcode:
        name = f"{len(box.members):,} by {box.opcode}"
    title = name if len(name) <= _LONGEST_TITLE else f"{name[: _LONGEST_TITLE - 9]}…{name[-8:]}"
    size = counted(sum(each.computation.instruction_count for each in box.members), "instruction")
    colour = _COLOURS[first.context]
    dashes = ' stroke-dasharray="4 3"' if box.opcode else ""
    return (
        f'<g transform="translate({box.x} {box.y})"><title>{escape(name)}</title>'
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="6" fill="{colour}" fill-opacity="0.15" '
        f'stroke="{colour}"{dashes}/>'
        f'<text x="9" y="17" font-family="monospace" font-weight="bold">{escape(title)}</text>'
        f'<text x="9" y="32">{size}, {str(first.context).replace("_", " ")}</text></g>'
    )
