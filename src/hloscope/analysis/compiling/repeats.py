"""Finds the code that a Python loop has traced many times over, and a scan would hold once.

>>> from hloscope.analysis.compiling.repeats import repeats_in
>>> steps = [
...     f'x{n + 1} = f32[8] sine(x{n}), metadata={{source_file="f.py" source_line=3}}'
...     for n in range(200)
... ]
>>> module = hloscope.loads("\\n".join(["ENTRY main {", "x0 = f32[8] parameter(0)", *steps, "}"]))
>>> [(str(each.lines[0]), each.times) for each in repeats_in(hloscope.Analyses(module))]
[('f.py:3', 200)]

Each trip of such a loop leaves instructions with the same Python stack, opcode and shape. The
stacks of a computation form a tree, and a loop's body is a subtree in which every stack repeats.
The time is linear in the instructions and in the frames of the distinct stacks.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.analysis.compiling.sizes import InlinedSizes
from hloscope.analysis.sources import SourceLine, few_lines
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.source import Frame, Source
from hloscope.ir.walks import op_name_of, sites_calling

_FEWEST_TIMES = 4
_FEWEST_SPARED = 100
_MOST_GUESSES = 3
_MOST_KINDS = 0.66


class Repeat(NamedTuple):
    """Some `lines` of one function, which were traced `times` times into so many `instructions`.

    `spared` of those would go if they were traced once. `caller` is the line that calls them.
    """

    times: int
    instructions: int
    spared: int
    lines: tuple[SourceLine, ...]
    caller: SourceLine | None


class _Kind(NamedTuple):
    """What an instruction shares with its twin of another trip."""

    opcode: str
    shape: str
    operation: str
    is_backward: bool


class _Node:
    """A frame in the tree of stacks, with the sums of all that lies at it or below."""

    def __init__(self, frame: Frame | None, parent: _Node | None) -> None:
        self.frame = frame
        self.parent = parent
        self.children: dict[Frame, _Node] = {}
        self.kinds: Counter[_Kind] = Counter()  # of its own instructions
        self.instructions = 0
        self.times: set[int] = set()  # how often each stack was traced

    @property
    def line(self) -> SourceLine | None:
        return self.frame and SourceLine(self.frame.file, self.frame.line, self.frame.function)


def repeats_in(analyses: Analyses) -> list[Repeat]:
    """Return the repeats that are worth a scan, with the one that spares most first."""
    sizes = analyses.get(InlinedSizes)
    found = [
        repeat
        for computation, contexts in sizes.contexts.of.items()
        for repeat in _repeats_below(_tree_of(computation, sizes), sum(contexts.values()))
        if repeat.spared >= _FEWEST_SPARED
    ]
    return sorted(found, key=lambda each: -each.spared)


def _tree_of(computation: Computation, sizes: InlinedSizes) -> _Node:
    nodes = [_Node(None, None)]
    by_source: dict[Source, _Node] = {}
    # What has the stack of its own call is the framework's code, such as the rounds of a PRNG.
    of_calls = {site.source for site in sites_calling(computation)}
    for each in computation.instructions:
        source = each.source
        if source is None or not source.is_user or not each.operand_count or source in of_calls:
            continue
        if source not in by_source:
            by_source[source] = _node_of(source, nodes)
        node = by_source[source]
        node.kinds[_kind_of(each)] += 1
        node.instructions += sizes.of(each)
    for node in reversed(nodes):  # children first
        node.times.update(*(child.times for child in node.children.values()))
        node.times.update([_times(node)] if node.kinds else [])
        node.instructions += sum(child.instructions for child in node.children.values())
    return nodes[0]


def _kind_of(instruction: Instruction) -> _Kind:
    op_name = op_name_of(instruction)
    return _Kind(
        instruction.opcode.name,
        instruction.shape.without_layout,
        frameworks.scope_and_operation(op_name)[1],
        frameworks.is_backward(op_name),
    )


def _node_of(source: Source, nodes: list[_Node]) -> _Node:
    """Return the node of a stack's frames outside the framework, adding any that are new."""
    node = nodes[0]
    for frame in reversed(source.stack):
        if frameworks.whose_code(frame.file) is not frameworks.Code.FRAMEWORK:
            if frame not in node.children:
                node.children[frame] = _Node(frame, node)
                nodes.append(node.children[frame])
            node = node.children[frame]
    return node


def _times(node: _Node) -> int:
    """Return how often a stack was traced: the least count that divides most of its kinds'.

    One operation may give several alike, above all in the backward pass, and the first or last
    trip may have one that the others lack.
    """
    forward = [count for kind, count in node.kinds.items() if not kind.is_backward]
    counts = Counter(forward or node.kinds.values())
    guesses = sorted(each for each in {math.gcd(*counts), *counts} if each >= _FEWEST_TIMES)
    for times in guesses[:_MOST_GUESSES]:
        slack = max(times // 10, 1)
        fitting = sum(n for count, n in counts.items() if count >= times and count % times <= slack)
        if fitting >= _MOST_KINDS * counts.total():
            return times
    return 1


def _repeats_below(root: _Node, copies: int) -> Iterator[Repeat]:
    """Yield the largest subtrees that repeat throughout. Those of one loop are side by side."""
    pending = [root]
    for node in pending:  # grows
        repeated = [each for each in node.children.values() if min(each.times) >= _FEWEST_TIMES]
        pending += (each for each in node.children.values() if min(each.times) < _FEWEST_TIMES)
        seen = {times for each in repeated for times in each.times}
        loops: dict[int, list[_Node]] = {}
        for child in repeated:
            fewest = min(child.times)  # which is one short if a trip's result was never needed
            loops.setdefault(fewest + (fewest + 1 in seen), []).append(child)
        for times, body in loops.items():
            instructions = copies * sum(each.instructions for each in body)
            spared = instructions - instructions // times
            yield Repeat(times, instructions, spared, *_where(body))


def _where(body: list[_Node]) -> tuple[tuple[SourceLine, ...], SourceLine | None]:
    """Return the heaviest lines and their caller. Calls that only lead to them are passed over."""
    while len(body) == 1 and not body[0].kinds:
        body = list(body[0].children.values())
    lines = (each.line for each in sorted(body, key=lambda each: -each.instructions))
    parent = body[0].parent
    return few_lines(filter(None, lines)), parent.line if parent else None
