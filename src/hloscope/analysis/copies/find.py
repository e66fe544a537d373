"""Finds the instructions that copy an array in memory, in one pass.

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

On a TPU, XLA also moves arrays between HBM and the memories on the chip, for speed alone.
Those moves are asynchronous, and are listed apart. Only a module that has some needs a
dataflow analysis, for `moves` to tell them from the copies that the program forces.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import Position, positions_in
from hloscope.analysis.prefetches import sliced_array
from hloscope.analysis.provenance import behind_bitcasts
from hloscope.analysis.target import Target, target_of
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COPY, COPY_START, CUSTOM_CALL, FUSION, PARAMETER, TUPLE, Flow, Phase
from hloscope.ir.shape import Index, Layout, Shape
from hloscope.ir.verify import is_well_formed
from hloscope.ir.walks import enclosing_fusion, only_site, sites_calling


class BufferCopy(NamedTuple):
    """A `copy` or `copy-start` that turns an array of the shape `before` into one of `after`.

    `source` and `result` are positions outside any fusion. `source` is `None` if a fusion
    computes the array itself, and the copy only writes it in another layout. A copy `is_plain` if
    it changes neither the layout nor, except within a TPU chip and its HBM, the memory space.
    For a sliced prefetch, `instruction` is the `ConcatBitcast`.
    """

    instruction: Instruction
    source: Position | None
    result: Position
    before: Shape
    after: Shape
    is_plain: bool

    @property
    def changes_space(self) -> bool:
        """Whether the result is in another memory space than the source."""
        return _spaces(self.before) != _spaces(self.after)

    @property
    def starts(self) -> Sequence[Instruction]:
        """The instructions that read the source: the `site`, or the start of each slice."""
        if self.instruction.opcode is CUSTOM_CALL:
            return [done.operand(0) for done in self.instruction.operands]
        return [self.site]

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


class _Found(NamedTuple):
    copies: list[BufferCopy]
    prefetches: list[BufferCopy]


def only_call(computation: Computation) -> Instruction | None:
    """Return the call or `async-start` that runs a computation, if that is its only caller."""
    site = only_site(computation)
    if site is None:
        return None
    flow = site.opcode.flow
    return site if flow is Flow.CALL or flow is Flow.ASYNC_START else None


def copies_in(analyses: Analyses) -> list[BufferCopy]:
    """Return the copies that the program forces, in the module's order."""
    return analyses.get(_find_copies).copies


def prefetches_in(analyses: Analyses) -> list[BufferCopy]:
    """Return the compiler's own prefetches and evictions, in the module's order."""
    return analyses.get(_find_copies).prefetches


def is_prefetch(analyses: Analyses, copy: BufferCopy) -> bool:
    """Whether a copy is one of `prefetches_in`."""
    return copy.result in analyses.get(prefetch_results)


def prefetch_results(analyses: Analyses) -> dict[Position, BufferCopy]:
    """Map the result of each of `prefetches_in` to it. Get this from `Analyses.get`."""
    return {each.result: each for each in prefetches_in(analyses)}


def prefetch_parts(analyses: Analyses) -> set[Instruction]:
    """Return all the instructions that make up `prefetches_in`, with the slices inside."""
    parts: set[Instruction] = set()
    for prefetch in prefetches_in(analyses):
        parts.add(prefetch.instruction)
        for start in prefetch.starts:
            parts.update([start, *start.users, *[each.root for each in start.called_computations]])
    return parts


def find_copy(analyses: Analyses, position: Position) -> BufferCopy | None:
    """Return the copy or prefetch that a position stands for, if any.

    The position may be the copy itself, the `-done` that ends it, the fusion, call or
    `async-start` that wraps it, or one of its slices.
    """
    instruction = position.instruction
    if instruction.opcode.phase is Phase.DONE:
        position = Position(instruction.operand(0))
    return analyses.get(_copies_by_position).get(position)


def _copies_by_position(analyses: Analyses) -> dict[Position, BufferCopy]:
    found: dict[Position, BufferCopy] = {}
    for copy in (*copies_in(analyses), *prefetches_in(analyses)):
        wholes = [Position(each) for each in (copy.result.instruction, *copy.starts)]
        for position in [copy.result, *wholes, *positions_in([copy.instruction])]:
            found.setdefault(position, copy)
    return found


def _find_copies(analyses: Analyses) -> _Found:
    target = target_of(analyses)
    copies: list[BufferCopy] = []
    for computation in analyses.module.computations:
        fusions = [site for site in sites_calling(computation) if site.opcode is FUSION]
        if fusions:
            copies.extend(_fused_copies(computation, fusions, target))
            continue
        for each in computation.instructions:
            operand: Instruction | None = None
            if each._opcode is COPY or each._opcode is COPY_START:
                operand = each.operand(0)
            elif each._opcode is CUSTOM_CALL:
                operand = sliced_array(each)
            if operand is not None:
                is_start = each.opcode is COPY_START and bool(each.shape.elements)
                result = Position(each, (0,) if is_start else ())
                before, after = operand.shape, result.shape
                is_plain = _is_plain(before, after, target)
                copies.append(BufferCopy(each, Position(operand), result, before, after, is_plain))
    return _set_prefetches_apart(analyses, copies)


def _set_prefetches_apart(analyses: Analyses, copies: list[BufferCopy]) -> _Found:
    moves = [c for c in copies if c.instruction.opcode is not COPY and _is_move(c, analyses)]
    if not moves:
        return _Found(copies, [])
    if is_well_formed(analyses.module):
        from hloscope.analysis.copies.moves import Move, needed_moves

        ends = [Move(c.source, c.result, c.starts) for c in moves if c.source is not None]
        needed = needed_moves(analyses, ends)
        moves = [each for each in moves if each.result not in needed]
    apart = {each.result for each in moves}
    return _Found([each for each in copies if each.result not in apart], moves)


def _is_move(copy: BufferCopy, analyses: Analyses) -> bool:
    """Whether a copy goes from one of a TPU's own memories to another."""
    return copy.changes_space and stays_on_tpu(copy.before, copy.after, target_of(analyses))


def stays_on_tpu(before: Shape, after: Shape, target: Target) -> bool:
    """Whether both shapes are in a TPU's own memories, among which XLA chooses as it likes."""
    spaces = {*_spaces(before), *_spaces(after)}
    return target.platform == "tpu" and not any(target.memory_space(n).is_host for n in spaces)


def _is_plain(before: Shape, after: Shape, target: Target) -> bool:
    if _layouts(before) != _layouts(after):
        return False
    return _spaces(before) == _spaces(after) or stays_on_tpu(before, after, target)


def _fused_copies(
    body: Computation, fusions: list[Instruction], target: Target
) -> Iterator[BufferCopy]:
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
            is_plain = _is_plain(before, after, target)
            if source is not None or not is_plain:
                result = Position(fusion, index)
                yield BufferCopy(instruction, source, result, before, after, is_plain)


def _reaches_memory(fusion: Instruction) -> bool:
    """Whether a fusion writes its result. One inside another does so only if it is the root."""
    return enclosing_fusion(fusion) is None or fusion is fusion.parent.root


def _results(body: Computation) -> dict[Instruction, Index]:
    """Map the instruction that computes each result of a fusion to that result's index."""
    root = body.root
    if root.opcode is not TUPLE:
        return {behind_bitcasts(root): ()}
    return {behind_bitcasts(operand): (number,) for number, operand in enumerate(root._operands)}


def _skip_plain_copies(
    copy: Instruction, results: dict[Instruction, Index]
) -> tuple[Instruction, Instruction]:
    """Return the last copy of a fused chain that changes the layout, and what that one copies.

    If none changes it, this is the first copy of the chain. A chain ends at another result.
    """
    while True:
        operand = behind_bitcasts(copy.operand(0))
        before, after = copy.operand(0).shape, copy.shape
        is_plain = _layouts(before) == _layouts(after) and _spaces(before) == _spaces(after)
        if not is_plain or operand.opcode is not COPY or operand in results:
            return copy, operand
        copy = operand


def _layouts(shape: Shape) -> list[object]:
    """Return the layout of each part of a shape, apart from its memory space."""
    layouts = [each.layout for each in shape.subshapes]
    return [None if layout is None else layout_in_any_space(layout) for layout in layouts]


def layout_in_any_space(layout: Layout) -> Layout:
    """Return a layout without what depends on the memory that the array is in."""
    if not layout.memory_space and not layout.splits:
        return layout
    return layout._replace(memory_space=0, splits=())


def _spaces(shape: Shape) -> list[int]:
    return [each.memory_space for each in shape.subshapes]
