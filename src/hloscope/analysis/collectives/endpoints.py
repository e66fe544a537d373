"""Where the data that a collective sends was computed, and where it is first needed.

The partitioner adds a collective between two lines that disagree on a sharding, and gives it
the line of either or of neither, depending on its version. Each search has a bounded length.
"""

from __future__ import annotations

from collections import deque
from functools import cache
from itertools import islice

from hloscope.analysis.arguments import python_name
from hloscope.analysis.position import Position
from hloscope.analysis.sources import SourceLine, first_line, first_sources, sources_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Flow, Opcode
from hloscope.ir.shape import Index
from hloscope.ir.walks import first_site, users_of

_MOST_STEPS = 48


class Endpoints:
    """The searches in one module."""

    def __init__(self, module: Module) -> None:
        self._entry = module.entry
        self._line = cache(_line_if_it_computes)

    def origin(self, instruction: Instruction) -> tuple[str | None, SourceLine | None]:
        """The argument that a result is a part of, or else the line that computes it."""
        index: Index = ()
        entered: set[tuple[Instruction, Index]] = set()
        for _ in range(_MOST_STEPS):
            if instruction.opcode.flow is Flow.PARAMETER and instruction.parent is self._entry:
                return python_name(Position(instruction, index)), None
            behind = _behind(instruction, index, is_again=(instruction, index) in entered)
            if behind is None:
                break
            entered.add((instruction, index))
            instruction, index = behind
        site = first_site(instruction.parent)
        fusion = [site] if site is not None and site.opcode.flow is Flow.FUSION else []
        return None, first_line(first_sources([instruction, *fusion]))

    def first_use(self, result: Instruction) -> SourceLine | None:
        """The line of the nearest user in its computation that does more than move it."""
        pending, seen = deque([result]), {result}
        while pending:
            instruction = pending.popleft()
            users = users_of(instruction)
            for user in islice(users, _MOST_STEPS - len(seen)):
                if user not in seen:
                    seen.add(user)
                    pending.append(user)
            if instruction is not result and (line := self._line(instruction)) is not None:
                return line
        return None


def _moves(opcode: Opcode) -> bool:
    return opcode.passes_on or opcode.rearranges or opcode.flow in (Flow.PARAMETER, Flow.COPY)


def _line_if_it_computes(instruction: Instruction) -> SourceLine | None:
    if instruction.opcode.flow is Flow.FUSION:  # whose scalars only work out offsets
        inside = instruction._callees[0].instructions
        arrays = [each for each in inside if each.shape.element_count > 1 or each._callees]
        computes = not arrays or not all(_moves(each.opcode) for each in arrays)
    else:
        computes = not _moves(instruction.opcode)
    return first_line(sources_of(instruction)) if computes else None


def _behind(
    instruction: Instruction, index: Index, *, is_again: bool
) -> tuple[Instruction, Index] | None:
    """Where the data at a position comes from, unless it is computed there.

    Loop state comes from the previous trip. If that leads back to it, `is_again`,
    then the loop only passes it on, and it comes from before the loop.
    """
    opcode, operands = instruction.opcode, instruction._operands
    if opcode.flow is Flow.PARAMETER:
        sites = instruction.parent._caller_sites
        site = next(iter(sites)) if len(sites) == 1 else None
        if site is None or site.opcode.flow is Flow.CONDITIONAL:
            return None
        if site.opcode.flow is Flow.WHILE and not is_again:
            return site._callees[0].root, index
        number = instruction._number
        return (site._operands[number], index) if number < len(site._operands) else None
    if opcode.flow is Flow.FUSION or opcode.flow is Flow.CALL or opcode.flow is Flow.WHILE:
        return instruction._callees[0].root, index
    if opcode.flow is Flow.TUPLE:
        return (operands[index[0]], index[1:]) if index else None
    if opcode.flow is Flow.ELEMENT:
        return operands[0], (instruction._number, *index)
    return (operands[0], index) if _moves(opcode) else None
