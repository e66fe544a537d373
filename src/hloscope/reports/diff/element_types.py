"""Which arrays changed their element type, said once for each pair of types.

A new type changes how XLA fuses, so instructions seldom match one to one. Instead, the types that
an operation on a line lost are paired with those that it gained. Scalars do not count. The time
is linear in the differences.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hloscope.analysis.diff.differences import Differences
from hloscope.analysis.position import Position
from hloscope.analysis.scratch import looks_like_scratch
from hloscope.analysis.sources import SourceFinder, SourceLine, few_lines, first_line
from hloscope.ir.element_formats import FLOAT_FORMATS
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.walks import is_entry_parameter
from hloscope.reports.common.totals import grouped
from hloscope.reports.diff.lines import operation_of


@dataclass(frozen=True)
class TypeChange:
    """The arrays that went from one element type to another, such as `bf16` to `f32`."""

    before: str
    after: str
    arrays: int
    """The number of such arrays. Scalars are not counted."""
    sources: tuple[SourceLine, ...]
    """The lines that have most of them."""


class _Array(NamedTuple):
    line: SourceLine | None
    operation: str
    dimensions: tuple[int, ...]
    element_type: str


def type_changes(
    found: Differences, finder: SourceFinder, moved: Callable[[SourceLine], SourceLine]
) -> tuple[TypeChange, ...]:
    """Return the changes, most arrays first. `moved` gives the new place of an old line."""
    olds = [*found.removed, *(was for was, _ in found.changed.values())]
    old = Counter(
        each._replace(line=each.line and moved(each.line)) for each in _arrays(olds, finder)
    )
    new = Counter(_arrays([*found.added, *found.changed], finder))
    lost, gained = (grouped(each.elements(), _place) for each in (old - new, new - old))
    lines: dict[tuple[str, str], Counter[SourceLine | None]] = defaultdict(Counter)
    for place, arrays in gained.items():
        for was, now in _pairs(lost.get(place, []), arrays):
            lines[was.element_type, now.element_type][now.line] += 1
    changes = (
        TypeChange(*types, counts.total(), few_lines(n for n, _ in counts.most_common() if n))
        for types, counts in lines.items()
    )
    return tuple(sorted(changes, key=lambda each: -each.arrays))


def _arrays(instructions: Iterable[Instruction], finder: SourceFinder) -> Iterator[_Array]:
    """Yield the arrays that the instructions make, and not those that they only pass on."""
    for each in instructions:
        if each.opcode.flow in (Flow.COMPUTE, Flow.COPY) or is_entry_parameter(each):
            for index, leaf in each.shape.leaves():
                if leaf.dimensions and not looks_like_scratch(Position(each, index)):
                    line = first_line(finder(each))
                    yield _Array(line, operation_of(each), leaf.dimensions, leaf.element_type)


def _place(array: _Array) -> Hashable:
    return str(array.line), array.operation, len(array.dimensions)


def _pairs(lost: list[_Array], gained: list[_Array]) -> Iterator[tuple[_Array, _Array]]:
    """Pair the arrays of one place by their form, or all of them if all changed alike."""
    before, after = ({each.element_type for each in side} for side in (lost, gained))
    if len(lost) == len(gained) and len(before) == len(after) == 1 and before != after:
        yield from zip(lost, gained, strict=True)
        return
    candidates = grouped(lost, _form)
    for form, alike in grouped(gained, _form).items():
        pairs = zip(candidates.get(form, ()), alike, strict=False)
        yield from (pair for pair in pairs if pair[0].element_type != pair[1].element_type)


def _form(array: _Array) -> Hashable:
    """A mask or an index that went away did not turn into the floats that came."""
    return array.dimensions, array.element_type in FLOAT_FORMATS
