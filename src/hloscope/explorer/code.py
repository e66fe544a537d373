"""The module's instructions as a table, for the code view, the graph and the search."""

# ruff: noqa: SLF001

from __future__ import annotations

from itertools import accumulate
from typing import Final, final

from hloscope.analysis.arguments import python_name
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import TUPLES, passes_on
from hloscope.analysis.sources import cached_sources, first_line
from hloscope.explorer.columns import Ragged, Section, interned, ragged
from hloscope.explorer.numbering import Numbering
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CallContext, Flow
from hloscope.ir.printing import text_after_operands
from hloscope.ir.shape import Shape
from hloscope.ir.source import Frame
from hloscope.ir.walks import op_name_of
from hloscope.reports.domains import domains, has_domains

_LONGEST_TEXT: Final = 4000  # a constant or a kernel's source can run to megabytes


def code_section(numbering: Numbering) -> Section:
    """Return a table with one row per instruction, and tables of computations and shapes."""
    instructions = numbering.instructions
    shapes, finder = _Shapes(), cached_sources(numbering.analyses)
    return {
        "computations": _computations(numbering),
        "name": [each.name for each in instructions],
        "opcode": interned([each.opcode.name for each in instructions]),
        "shape": [shapes.number(each.shape) for each in instructions],
        "shapes": shapes.table,
        **_links(numbering),
        "rest": interned(map(_after_operands, instructions)),
        "passing": interned([_passing(each) for each in instructions]),
        "folds": [1 if _folds(each) else 0 for each in instructions],
        "arguments": _arguments(numbering),
        "source": interned([first_line(finder(each)) for each in instructions]),
        "op_name": interned(map(op_name_of, instructions)),
        "stack": interned([_stack(each) for each in instructions]),
        "first_position": numbering.first_positions,
    }


def _links(numbering: Numbering) -> Section:
    operands, users, callees = Ragged(), Ragged(), Ragged()
    for instruction in numbering.instructions:
        for operand in instruction._operands:
            operands.add(numbering.row(operand))
        for user in instruction.users:
            users.add(numbering.row(user))
        for callee in instruction.called_computations:
            callees.add(numbering.computation_numbers[callee])
        operands.end_row()
        users.end_row()
        callees.end_row()
    return {"operands": operands.section(), "users": users.section(), "callees": callees.section()}


def domains_section(numbering: Numbering) -> Section:
    """Return a label for each instruction's domain: its sharding or other metadata, if any."""
    regions = domains(numbering.analyses).regions if has_domains(numbering.module) else ()
    labels = {
        name: f"{region.kind} {region.sharding}"
        for region in regions
        if region.sharding is not None
        for name in region.instructions
    }
    return {"label": interned([labels.get(each.name) for each in numbering.instructions])}


def _computations(numbering: Numbering) -> Section:
    computations = numbering.computations
    counts = numbering.analyses.run_counts()
    return {
        "name": [each.name for each in computations],
        "first_row": [*accumulate((each.instruction_count for each in computations), initial=0)],
        "root": [numbering.row(each.root) for each in computations],
        "sites": ragged(
            [[numbering.row(site) for site in each.call_sites] for each in computations]
        ),
        "runs": [counts.runs(each) for each in computations],
        "in_branch": [counts.in_branch(each) for each in computations],
        "is_embedded": [
            any(site.opcode.call_context is CallContext.EMBEDDED for site in each.call_sites)
            for each in computations
        ],
    }


@final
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
    text = text_after_operands(instruction)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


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
    return {str(numbering.row(each)): name for each, name in names.items() if name}


def _stack(instruction: Instruction) -> tuple[Frame, ...]:
    source = instruction.source
    return () if source is None else source.stack
