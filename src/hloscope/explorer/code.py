"""The module itself as columns by row: what the code view, the graph and the search read."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import TypeVar

from hloscope.analysis.provenance import TUPLES, passes_on
from hloscope.analysis.sources import SourceLine, first_line, sources_of
from hloscope.explorer.columns import Section, interned, ragged
from hloscope.explorer.numbering import Numbering
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CallContext, Flow
from hloscope.ir.shape import Shape
from hloscope.ir.source import Frame
from hloscope.reports.domains import domains

_Answer = TypeVar("_Answer")

_LONGEST_TEXT = 4000  # a constant or a kernel's source can run to megabytes


def code_section(numbering: Numbering) -> Section:
    instructions, rows = numbering.instructions, numbering.rows
    numbers = numbering.computation_numbers
    shapes = _Shapes()
    described = [*map(_by_metadata(_described), instructions)]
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
        "fold": interned(map(_folded_as, instructions)),
        "source": interned(source for source, _, _ in described),
        "op_name": interned(op_name for _, op_name, _ in described),
        "stack": interned(stack for _, _, stack in described),
        "first_position": numbering.first_positions,
    }


def domains_section(numbering: Numbering) -> Section:
    """The sharding or other metadata of each row's domain, where it has any."""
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
        "is_embedded": [
            any(site.opcode.call_context is CallContext.EMBEDDED for site in each.call_sites)
            for each in computations
        ],
    }


class _Shapes:
    """Each distinct shape once. A tuple has `elements`, and an array `text` and `layout`."""

    def __init__(self) -> None:
        self.table: list[Section] = []
        self._numbers: dict[str, int] = {}

    def number(self, shape: Shape) -> int:
        spelling = str(shape)
        if spelling not in self._numbers:
            entry: Section = {"bytes": shape.bytes}
            if shape.is_tuple:
                entry["elements"] = [self.number(element) for element in shape.elements]
                entry["nodes"] = shape.node_count
            else:
                entry["text"] = shape.without_layout
                entry["layout"] = spelling.removeprefix(shape.without_layout)
            self._numbers[spelling] = len(self.table)
            self.table.append(entry)
        return self._numbers[spelling]


def _after_operands(instruction: Instruction) -> str:
    """The end of the instruction's line: any literal, the closing parenthesis, the attributes."""
    text = instruction.to_text(metadata=False)
    start = len(f"%{instruction.name} = {instruction.shape} {instruction.opcode.name}(")
    if instruction.operands:
        last = instruction.operands[-1].name
        start = text.index(f"%{last})", start) + len(last) + 1
    return text[start : start + _LONGEST_TEXT] + ("…" if len(text) > start + _LONGEST_TEXT else "")


def _folded_as(instruction: Instruction) -> str | None:
    """The label of the edge that can stand for a piece of tuple plumbing, if one can.

    A tuple that is taken apart again stays, or each input would seem to reach each output.
    """
    flow = instruction.opcode.flow
    if not passes_on(instruction.opcode, TUPLES) or instruction is instruction.parent.root:
        return None
    if not instruction.user_count or not instruction.operands:
        return None
    if flow is Flow.ELEMENT:
        return f"{{{instruction.tuple_index}}}"
    return None if any(user.opcode.flow is Flow.ELEMENT for user in instruction.users) else ""


def _described(instruction: Instruction) -> tuple[SourceLine | None, str, tuple[Frame, ...]]:
    """The most telling line, the op name and the Python stack."""
    source = instruction.source
    stack = () if source is None else source.stack
    return first_line(sources_of(instruction)), instruction.metadata.op_name, stack


def _by_metadata(ask: Callable[[Instruction], _Answer]) -> Callable[[Instruction], _Answer]:
    """`ask`, once per distinct metadata. A caller is always asked: its callees count too."""
    answers: dict[str, _Answer] = {}

    def remembering(instruction: Instruction) -> _Answer:
        if instruction.called_computations:
            return ask(instruction)
        if instruction._metadata not in answers:
            answers[instruction._metadata] = ask(instruction)
        return answers[instruction._metadata]

    return remembering
