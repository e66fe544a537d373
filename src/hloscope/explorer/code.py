"""The module's instructions as a table, for the code view, the graph and the search."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from hloscope.analysis.arguments import python_name
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import TUPLES, passes_on
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources, first_line
from hloscope.explorer.columns import Section, interned, ragged
from hloscope.explorer.numbering import Numbering
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.metadata import Metadata
from hloscope.ir.opcodes import CallContext, Flow
from hloscope.ir.shape import Shape
from hloscope.ir.source import Frame
from hloscope.reports.domains import domains

_LONGEST_TEXT = 4000  # a constant or a kernel's source can run to megabytes


def code_section(numbering: Numbering) -> Section:
    """Return a table with one row per instruction, and tables of computations and shapes."""
    instructions, rows = numbering.instructions, numbering.rows
    numbers = numbering.computation_numbers
    shapes = _Shapes()
    sources = list(_source_infos(instructions, cached_sources(numbering.analyses)))
    return {
        "computations": _computations(numbering),
        "name": [each.name for each in instructions],
        "opcode": interned(each.opcode.name for each in instructions),
        "shape": [shapes.number(each.shape) for each in instructions],
        "shapes": shapes.table,
        "operands": ragged([[rows[o] for o in each.operands] for each in instructions]),
        "users": ragged([[rows[user] for user in each.users] for each in instructions]),
        "callees": ragged([[numbers[c] for c in i.called_computations] for i in instructions]),
        "rest": interned(map(_after_operands, instructions)),
        "passing": interned(map(_passing, instructions)),
        "folds": [int(_folds(each)) for each in instructions],
        "arguments": _arguments(numbering),
        "source": interned(each.line for each in sources),
        "op_name": interned(each.op_name for each in sources),
        "stack": interned(each.stack for each in sources),
        "first_position": numbering.first_positions,
    }


def domains_section(numbering: Numbering) -> Section:
    """Return a label for each instruction's domain: its sharding or other metadata, if any."""
    regions = domains(numbering.analyses).regions
    labels = {
        name: f"{region.kind} {region.sharding}"
        for region in regions
        if region.sharding is not None
        for name in region.instructions
    }
    return {"label": interned(labels.get(each.name) for each in numbering.instructions)}


def _computations(numbering: Numbering) -> Section:
    computations, rows = numbering.computations, numbering.rows
    counts = numbering.analyses.run_counts()
    return {
        "name": [each.name for each in computations],
        "first_row": [*accumulate((each.instruction_count for each in computations), initial=0)],
        "root": [rows[each.root] for each in computations],
        "sites": ragged([[rows[site] for site in each.call_sites] for each in computations]),
        "runs": [counts.runs(each) for each in computations],
        "in_branch": [counts.in_branch(each) for each in computations],
        "is_embedded": [
            any(site.opcode.call_context is CallContext.EMBEDDED for site in each.call_sites)
            for each in computations
        ],
    }


class _Shapes:
    """A table of distinct shapes. A tuple has `elements`, and an array `text` and `layout`."""

    def __init__(self) -> None:
        self.table: list[Section] = []
        self._numbers: dict[str, int] = {}

    def number(self, shape: Shape) -> int:
        """Return the shape's place in the table, adding it after its elements if it is new."""
        text = str(shape)
        if text not in self._numbers:
            entry: Section = {"bytes": shape.bytes}
            if shape.is_tuple:
                entry["elements"] = [self.number(element) for element in shape.elements]
                entry["nodes"] = shape.node_count
            else:
                entry["text"] = shape.without_layout
                entry["layout"] = text.removeprefix(shape.without_layout)
            self._numbers[text] = len(self.table)
            self.table.append(entry)
        return self._numbers[text]


def _after_operands(instruction: Instruction) -> str:
    """Return the text after the operands: any literal, the parenthesis and the attributes."""
    text = instruction.to_text(metadata=False)
    start = len(f"%{instruction.name} = {instruction.shape} {instruction.opcode.name}(")
    if instruction.operand_count:
        last = instruction.operand(instruction.operand_count - 1).name
        start = text.index(f"%{last})", start) + len(last) + 1
    return text[start : start + _LONGEST_TEXT] + ("…" if len(text) > start + _LONGEST_TEXT else "")


def _passing(instruction: Instruction) -> int | str | None:
    """Return how a graph follows one element of a tuple through an instruction, if it can.

    A number is the element that it picks. Otherwise it "packs" its operands, or "keeps" the index.
    """
    flow = instruction.opcode.flow
    if flow is Flow.ELEMENT:
        return instruction.tuple_index
    if flow is Flow.TUPLE:
        return "packs"
    return "keeps" if flow in (Flow.WHILE, Flow.FORWARD, Flow.COPY) else None


def _folds(instruction: Instruction) -> bool:
    """Whether an edge's label can replace a `tuple` or `get-tuple-element` in a graph.

    A tuple that is taken apart again must be drawn, or each input would seem to reach each reader.
    """
    if not passes_on(instruction.opcode, TUPLES) or instruction is instruction.parent.root:
        return False
    if not instruction.user_count or not instruction.operand_count:
        return False
    is_element = instruction.opcode.flow is Flow.ELEMENT
    return is_element or not any(user.opcode.flow is Flow.ELEMENT for user in instruction.users)


def _arguments(numbering: Numbering) -> Section:
    """Return the Python name of each of the entry's parameters that has one, by its row."""
    names = {each: python_name(Position(each)) for each in numbering.module.entry.parameters}
    return {str(numbering.rows[each]): name for each, name in names.items() if name}


class _SourceInfo(NamedTuple):
    """Where an instruction comes from in the user's program."""

    line: SourceLine | None
    op_name: str
    stack: tuple[Frame, ...]


def _source_infos(
    instructions: Iterable[Instruction], sources: SourceFinder
) -> Iterator[_SourceInfo]:
    """Yield each instruction's source. Those with no callees share one if they are alike.

    The computation matters, since an instruction with no line has that of its call.
    """
    known: dict[tuple[Metadata, Computation], _SourceInfo] = {}
    for instruction in instructions:
        key = instruction.metadata, instruction.parent
        if instruction.called_computations:  # the lines inside a fusion count too
            yield _source_info(instruction, sources)
        else:
            yield known.get(key) or known.setdefault(key, _source_info(instruction, sources))


def _source_info(instruction: Instruction, sources: SourceFinder) -> _SourceInfo:
    source = instruction.source
    stack = () if source is None else source.stack
    return _SourceInfo(first_line(sources(instruction)), instruction.metadata.op_name, stack)
