"""Which instructions copy an array in memory, found in one pass with no analysis.

A copy inside a fusion counts only if it is one of the fusion's results, and then
only if the fusion would not have written those very bytes anyway.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import Position
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COPY, COPY_START, FUSION, Flow
from hloscope.ir.shape import Index, Shape
from hloscope.ir.walks import first_site


class BufferCopy(NamedTuple):
    """A `copy` that turns an array of the shape `before` into one of the shape `after`.

    `source` and `result` are positions outside any fusion. There is no `source`
    where a fusion computes the array and writes it in another layout.
    """

    copy: Instruction
    source: Position | None
    result: Position
    before: Shape
    after: Shape

    @property
    def is_plain(self) -> bool:
        """Whether the copy is the same bytes in the same kind of memory."""
        return _layouts(self.before) == _layouts(self.after)

    @property
    def site(self) -> Instruction:
        """What runs it: itself or its fusion, or the call or `async-start` that only wraps that."""
        maker = self.result.instruction
        computation = maker.parent
        site = inlined_at(computation)
        is_alone = computation._size == len(computation._parameters) + 1
        return site if site is not None and is_alone else maker


def inlined_at(computation: Computation) -> Instruction | None:
    """The call or `async-start` that runs a computation, if that is its only caller."""
    sites = computation._caller_sites
    site = next(iter(sites)) if len(sites) == 1 else None
    return site if site is not None and site._opcode.flow in (Flow.CALL, Flow.ASYNC_START) else None


def copies_in(analyses: Analyses) -> list[BufferCopy]:
    """Every copy of the module, in the order of its computations and instructions."""
    return analyses.get(_find_copies)


def _find_copies(analyses: Analyses) -> list[BufferCopy]:
    module = analyses.module
    moves: list[BufferCopy] = []
    for computation in module.computations:
        fusions = [site for site in computation._caller_sites if site._opcode is FUSION]
        if fusions:
            moves.extend(_fused_moves(computation, fusions))
            continue
        for each in computation.instructions:
            if each._opcode is COPY or each._opcode is COPY_START:
                operand = each._operands[0]
                is_start = each._opcode is COPY_START and bool(each._shape.elements)
                result = Position(each, (0,) if is_start else ())
                moves.append(
                    BufferCopy(each, Position(operand), result, operand._shape, result.shape)
                )
    return moves


def _fused_moves(body: Computation, fusions: list[Instruction]) -> Iterator[BufferCopy]:
    results = _results(body)
    for copy, index in results.items():
        if copy._opcode is not COPY:
            continue
        first, origin = _through_copies(copy, results)
        for fusion in filter(_reaches_memory, fusions):
            source = None
            if origin in results:
                source = Position(fusion, results[origin])
            elif origin._opcode.flow is Flow.PARAMETER and origin._number < len(fusion._operands):
                source = Position(fusion._operands[origin._number])
            before = first._operands[0]._shape
            move = BufferCopy(copy, source, Position(fusion, index), before, first._shape)
            if source is not None or not move.is_plain:
                yield move


def _reaches_memory(fusion: Instruction) -> bool:
    """A fusion inside another leaves its result in registers, unless it is the root."""
    outer = first_site(fusion.parent)
    return outer is None or outer._opcode is not FUSION or fusion is fusion.parent.root


def _results(body: Computation) -> dict[Instruction, Index]:
    """What makes each result of a fusion, and where the result is."""
    root = body.root
    if root._opcode.flow is not Flow.TUPLE:
        return {_behind_bitcasts(root): ()}
    return {_behind_bitcasts(made): (number,) for number, made in enumerate(root._operands)}


def _through_copies(
    copy: Instruction, results: dict[Instruction, Index]
) -> tuple[Instruction, Instruction]:
    """In a fused run of copies, the last that changes anything, and what the run starts from."""
    while True:
        origin = _behind_bitcasts(copy._operands[0])
        is_same = _layouts(copy._operands[0]._shape) == _layouts(copy._shape)
        if not is_same or origin._opcode is not COPY or origin in results:
            return copy, origin
        copy = origin


def _behind_bitcasts(instruction: Instruction) -> Instruction:
    while instruction._opcode.flow is Flow.BITCAST:
        instruction = instruction._operands[0]
    return instruction


def _layouts(shape: Shape) -> list[object]:
    return [each.layout for each in shape.subshapes]
