"""Finds the instructions that copy an array in memory, in one pass and with no other analysis.

>>> module = hloscope.loads('''
... fused {
...   p = f32[8,4]{1,0} parameter(0)
...   inner = f32[8,4]{0,1} copy(p)
...   ROOT negated = f32[8,4]{0,1} negate(inner)
... }
... ENTRY main {
...   x = f32[8,4]{1,0} parameter(0)
...   y = f32[8,4]{0,1} fusion(x), kind=kLoop, calls=fused
...   ROOT outer = f32[8,4]{1,0} copy(y)
... }''')
>>> [copy.name for copy in hloscope.copies(module).copies]
['outer']

`%inner` is left out because its result never reaches memory. A copy inside a fusion
counts only if it is one of the fusion's results, and then only if the fusion would not
have written the very same bytes without it.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import EdgeKind, passes_on
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COPY, COPY_START, FUSION, PARAMETER, TUPLE, Flow, Phase
from hloscope.ir.shape import Index, Shape
from hloscope.ir.walks import enclosing_fusion, only_site, sites_calling

_BITCASTS: Final = frozenset([EdgeKind.BITCAST])


class BufferCopy(NamedTuple):
    """A `copy` or `copy-start` that turns an array of the shape `before` into one of `after`.

    `source` and `result` are positions outside any fusion. `source` is `None` if a fusion
    computes the array itself, and the copy only writes it in another layout.
    """

    instruction: Instruction
    source: Position | None
    result: Position
    before: Shape
    after: Shape

    @property
    def is_plain(self) -> bool:
        """Whether the copy changes neither the layout nor the memory space."""
        return _layouts(self.before) == _layouts(self.after)

    @property
    def site(self) -> Instruction:
        """The instruction that stands for the copy in a schedule.

        That is the copy or its fusion, or the call or `async-start` that wraps nothing else.
        """
        instruction = self.result.instruction
        computation = instruction.parent
        caller = only_call(computation)
        is_wrapped = computation.instruction_count == computation.parameter_count + 1
        return caller if caller is not None and is_wrapped else instruction


def only_call(computation: Computation) -> Instruction | None:
    """Return the call or `async-start` that runs a computation, if that is its only caller."""
    site = only_site(computation)
    if site is None:
        return None
    flow = site.opcode.flow
    return site if flow is Flow.CALL or flow is Flow.ASYNC_START else None


def copies_in(analyses: Analyses) -> list[BufferCopy]:
    """Return every copy of the module, in the order of its computations and instructions."""
    return analyses.get(_find_copies)


def find_copy(analyses: Analyses, position: Position) -> BufferCopy | None:
    """Return the copy that a position stands for, if any. Linear in the number of copies.

    The position may be the copy itself, the `-done` that ends it, or the fusion, call or
    `async-start` that wraps it.
    """
    instruction, index = position.instruction, position.index
    if instruction.opcode.phase is Phase.DONE:
        instruction, index = instruction.operand(0), ()
    for copy in copies_in(analyses):
        is_result = instruction is copy.result.instruction and index in ((), copy.result.index)
        if is_result or instruction is copy.instruction or (instruction is copy.site and not index):
            return copy
    return None


def _find_copies(analyses: Analyses) -> list[BufferCopy]:
    copies: list[BufferCopy] = []
    for computation in analyses.module.computations:
        fusions = [site for site in sites_calling(computation) if site.opcode is FUSION]
        if fusions:
            copies.extend(_fused_copies(computation, fusions))
            continue
        for each in computation.instructions:
            if each._opcode is COPY or each._opcode is COPY_START:
                operand = each.operand(0)
                is_start = each.opcode is COPY_START and bool(each.shape.elements)
                result = Position(each, (0,) if is_start else ())
                copies.append(
                    BufferCopy(each, Position(operand), result, operand.shape, result.shape)
                )
    return copies


def _fused_copies(body: Computation, fusions: list[Instruction]) -> Iterator[BufferCopy]:
    """Yield the copies among the results of a fused computation, once for each of its fusions."""
    results = _results(body)
    for instruction, index in results.items():
        if instruction.opcode is not COPY:
            continue
        effective, start = _skip_plain_copies(instruction, results)
        for fusion in filter(_reaches_memory, fusions):
            source = None
            if start in results:
                source = Position(fusion, results[start])
            elif start.opcode is PARAMETER and start._number < fusion.operand_count:
                source = Position(fusion.operand(start._number))
            before, after = effective.operand(0).shape, effective.shape
            copy = BufferCopy(instruction, source, Position(fusion, index), before, after)
            if source is not None or not copy.is_plain:
                yield copy


def _reaches_memory(fusion: Instruction) -> bool:
    """Whether a fusion writes its result. One inside another does so only if it is the root."""
    return enclosing_fusion(fusion) is None or fusion is fusion.parent.root


def _results(body: Computation) -> dict[Instruction, Index]:
    """Map the instruction that computes each result of a fusion to that result's index."""
    root = body.root
    if root.opcode is not TUPLE:
        return {_skip_bitcasts(root): ()}
    return {_skip_bitcasts(operand): (number,) for number, operand in enumerate(root._operands)}


def _skip_plain_copies(
    copy: Instruction, results: dict[Instruction, Index]
) -> tuple[Instruction, Instruction]:
    """Return the last copy of a fused chain that changes the layout, and what that one copies.

    If none changes it, this is the first copy of the chain. A chain ends at another result.
    """
    while True:
        operand = _skip_bitcasts(copy.operand(0))
        is_plain = _layouts(copy.operand(0).shape) == _layouts(copy.shape)
        if not is_plain or operand.opcode is not COPY or operand in results:
            return copy, operand
        copy = operand


def _skip_bitcasts(instruction: Instruction) -> Instruction:
    while passes_on(instruction.opcode, _BITCASTS):
        instruction = instruction.operand(0)
    return instruction


def _layouts(shape: Shape) -> list[object]:
    return [each.layout for each in shape.subshapes]
