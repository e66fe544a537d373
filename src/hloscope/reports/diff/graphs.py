"""Why a step compiled again: how each graph differs from the one before, as plain data.

A new argument shape changes shapes and attributes all through a graph. Those follow
from it, so they are reasons of their own only where the arguments stayed the same.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from hloscope.analysis.diff.differences import Differences
from hloscope.analysis.diff.labels import Labels
from hloscope.analysis.sources import SourceFinder, SourceLine
from hloscope.errors import warn
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, GET_TUPLE_ELEMENT, PARAMETER
from hloscope.ir.walks import all_instructions
from hloscope.reports.common.base import Report
from hloscope.reports.diff.modules import header_changes

ReasonKind: TypeAlias = Literal[
    "argument-count", "argument-shapes", "constants", "operations", "shapes", "attributes", "header"
]

_WIRING = (
    "opcode",
    "operand",
    "operands",
    "element",
    "root",
    "callees",
    "control-predecessors",
    "parameter",
)


@dataclass(frozen=True)
class Change:
    """One thing in which a graph differs from the one before it."""

    what: str
    """The thing, such as `argument 2` or `number of dot`."""
    before: str
    """Its text in the earlier graph, which is empty if that lacks it."""
    after: str
    """Its text in this graph, which is empty if this lacks it."""
    sources: tuple[SourceLine, ...] = ()


GraphChange = Change
"""The name under which `hloscope` exports this, to tell it from the change that a pass returns."""


@dataclass(frozen=True)
class Reason:
    """One kind of difference, which is enough for a graph to be compiled again."""

    kind: ReasonKind
    """What differs.

    It is one of `argument-count`, `argument-shapes`, `constants`, `operations`, `shapes`,
    `attributes` and `header`.
    """
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class GraphStep:
    """One graph of a source, compared with the one before it."""

    module: str
    """The graph's label in the source."""
    previous: str | None = None
    """The label of the graph that it was compared with, or `None` if there is none."""
    same: bool | None = None
    """Whether the two have the same structure, or `None` if it was not compared."""
    same_as: str | None = None
    """The label of the first graph with this structure, if that is an earlier one."""
    reasons: tuple[Reason, ...] = ()
    """How it differs from `previous`, the likeliest cause first."""
    uncompared: tuple[str, ...] = ()
    """The instructions that may differ unseen, such as constants whose values are left out."""
    error: str | None = None
    """Why the graph could not be read, or `None` if it was."""


@dataclass(frozen=True)
class GraphHistoryReport(Report):
    """What `graph_history` returns: why each graph of a source had to be compiled."""

    same: bool
    """Whether every graph was read, and none differs from the one before it."""
    steps: tuple[GraphStep, ...]
    """The graphs, in the source's order."""

    def __bool__(self) -> bool:
        warn("a history of graphs is always true, whatever it found; test its `.same`")
        return True


def reasons_for(old: Module, new: Module, found: Differences, labels: Labels) -> tuple[Reason, ...]:
    """Sort what `compare` found by kind, the likeliest cause first. Linear in both modules."""
    finder = SourceFinder()
    kinds: dict[ReasonKind, list[Change]] = {}
    count, shapes = _argument_changes(old, new)
    kinds["argument-count"], kinds["argument-shapes"] = count, shapes
    kinds["constants"] = []
    kinds["operations"] = counts = list(_opcode_changes(old, new, found, finder))
    is_explained = bool(count or shapes or counts)
    for now, (_, details) in found.changed.items():
        for what, before, after in details:
            kind = _kind_of(what)
            if kind == "constants" or not is_explained:
                name = f"%{now.name}" if kind == "constants" else f"{what} of %{now.name}"
                kinds.setdefault(kind, []).append(Change(name, before, after, finder(now)))
    if not is_explained:
        for instructions, is_new in ((found.removed, False), (found.added, True)):
            for each in instructions:
                text = each.literal or f"{each.shape} {each.opcode.name}"
                texts = ("", text) if is_new else (text, "")
                kind = "constants" if each.opcode is CONSTANT else "operations"
                kinds[kind].append(Change(f"%{each.name}", *texts, finder(each)))
    kinds["header"] = [
        Change(each.what, each.before, each.after)
        for each in header_changes(old, new, labels)
        if each.what != "entry_computation_layout" or not any(kinds.values())
    ]
    return tuple(Reason(kind, tuple(changes)) for kind, changes in kinds.items() if changes)


def _kind_of(detail: str) -> ReasonKind:
    if detail.partition(" ")[0] in _WIRING:
        return "operations"
    return "constants" if detail == "value" else "shapes" if detail == "shape" else "attributes"


def _argument_changes(old: Module, new: Module) -> tuple[list[Change], list[Change]]:
    """Return the change in the number of arguments, and the changes in their shapes.

    With another number, positions say nothing, so the arguments of each shape are counted.
    """
    before, after = ([str(p.shape) for p in each.entry.parameters] for each in (old, new))
    if len(before) != len(after):
        total = Change("arguments", str(len(before)), str(len(after)))
        return [total, *_count_changes(before, after)], []
    return [], [
        Change(f"argument {number}", was, now)
        for number, (was, now) in enumerate(zip(before, after, strict=True))
        if was != now
    ]


def _count_changes(before: Iterable[str], after: Iterable[str]) -> Iterator[Change]:
    old, new = Counter(before), Counter(after)
    for key in sorted({*old, *new}, key=lambda key: (-abs(old[key] - new[key]), key)):
        if old[key] != new[key]:
            yield Change(f"number of {key}", str(old[key]), str(new[key]))


def _opcode_changes(
    old: Module, new: Module, found: Differences, finder: SourceFinder
) -> Iterator[Change]:
    """Yield each opcode whose count changed, with the line of one instruction that differs."""
    examples: dict[str, Instruction] = {}
    for each in (*found.added, *found.removed, *found.changed):
        examples.setdefault(f"number of {each.opcode.name}", each)
    if not examples:  # Counts differ, too, where equal computations are shared on one side only.
        return
    for change in _count_changes(_opcodes(old), _opcodes(new)):
        sources = finder(examples[change.what]) if change.what in examples else ()
        yield Change(change.what, change.before, change.after, sources)


def _opcodes(module: Module) -> Iterator[str]:
    """Yield the opcodes of the operations. Text may leave out a `get-tuple-element`."""
    skipped = (PARAMETER, CONSTANT, GET_TUPLE_ELEMENT)
    return (each.opcode.name for each in all_instructions(module) if each.opcode not in skipped)
