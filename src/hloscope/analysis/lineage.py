"""Which arguments an output is the next version of, as new weights are of the old.

The search goes back from the output through whatever keeps the number of elements,
and stops at products: a gradient has the shape of its weight, but is not made from
it in this way. It takes a bounded number of steps for each output.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hloscope.analysis.position import Position
from hloscope.analysis.sources import SourceLine, user_line
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONVOLUTION, CUSTOM_CALL, DOT, Flow, Phase
from hloscope.ir.shape import Index, shape_at

_MOST_STEPS = 256
_MOST_OPERANDS = 16


class Descent(NamedTuple):
    """The `arguments` behind an output, nearest first, and the nearest line of the user's."""

    arguments: tuple[Position, ...]
    sources: tuple[SourceLine, ...]


class _Place(NamedTuple):
    """A position, with the calls that were entered to get there and the operands of each."""

    instruction: Instruction
    path: Index
    calls: tuple[tuple[Instruction, int], ...]


class Lineage:
    """The descent of each output of one module, searched once."""

    def __init__(self, module: Module) -> None:
        self._entry = module.entry
        self._in_place = InPlaceRules()
        self._known: dict[Position, Descent] = {}

    def of(self, output: Position) -> Descent:
        if output not in self._known:
            self._known[output] = self._search(output)
        return self._known[output]

    def _search(self, output: Position) -> Descent:
        count = output.shape.element_count
        start = _Place(output.instruction, output.index, ())
        pending, seen = deque([start]), {start}
        arguments: list[Position] = []
        lines: tuple[SourceLine, ...] = ()
        while pending:
            place = pending.popleft()
            instruction = place.instruction
            if instruction._opcode.flow is Flow.PARAMETER and instruction.parent is self._entry:
                arguments.append(Position(instruction, place.path))
                continue
            if not lines and (line := user_line(instruction)) is not None:
                lines = (line,)
            for behind in islice(self._behind(place), _MOST_OPERANDS):
                shape = shape_at(behind.instruction._shape, behind.path)
                is_alike = shape is not None and shape.is_array and shape.element_count == count
                if is_alike and behind not in seen and len(seen) < _MOST_STEPS:
                    seen.add(behind)
                    pending.append(behind)
        return Descent(tuple(arguments), lines)

    def _behind(self, place: _Place) -> Iterator[_Place]:
        """Where the elements at a place may come from."""
        instruction, index, calls = place
        opcode, operands = instruction._opcode, instruction._operands
        flow = opcode.flow
        if flow is Flow.PARAMETER:
            site, first = calls[-1]
            number = first + instruction._number
            if number < len(site._operands):
                yield _Place(site._operands[number], index, calls[:-1])
        elif flow is Flow.TUPLE:
            yield from (_Place(operands[number], index[1:], calls) for number in index[:1])
        elif flow is Flow.ELEMENT:
            yield _Place(operands[0], (instruction._number, *index), calls)
        elif flow in (Flow.WHILE, Flow.FORWARD, Flow.COPY):
            yield _Place(operands[0], index, calls)
        elif flow in (Flow.FUSION, Flow.CALL):
            yield _Place(instruction._callees[0].root, index, (*calls, (instruction, 0)))
        elif flow is Flow.CONDITIONAL:
            for number, branch in enumerate(instruction._callees, 1):
                yield _Place(branch.root, index, (*calls, (instruction, number)))
        elif flow is Flow.ASYNC_START:
            yield _Place(instruction._callees[0].root, index[1:], (*calls, (instruction, 0)))
        elif opcode.phase is Phase.DONE and operands[0]._opcode.flow is Flow.ASYNC_START:
            yield _Place(operands[0], (1, *index), calls)
        elif opcode.phase is Phase.DONE:
            yield from (_Place(each, (), calls) for each in operands[0]._operands)
        elif opcode is CUSTOM_CALL and len(operands) > 1:  # a library's product, as a rule
            for output, number, inner in self._in_place.pairs(instruction):
                if output == index:
                    yield _Place(operands[number], inner, calls)
        elif opcode is not DOT and opcode is not CONVOLUTION:
            yield from (_Place(each, (), calls) for each in operands)
