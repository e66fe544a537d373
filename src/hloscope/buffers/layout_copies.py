"""Finds the weights that the peak holds twice, because XLA wants them in another layout."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from heapq import nlargest
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import layout_in_any_space
from hloscope.analysis.cost.libraries.table import is_convolution
from hloscope.analysis.cost.xla_bytes import keeps_order
from hloscope.analysis.position import Position, positions_in
from hloscope.analysis.provenance import SAME_DATA, Walk, walk_back
from hloscope.analysis.target import target_of
from hloscope.buffers.footprint import Footprint
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COPY, OPCODES, TRANSPOSE
from hloscope.ir.walks import all_instructions, fused_or_itself, is_entry_parameter, operands_of

_SMALLEST_ARGUMENT = 64 << 10
_MOST_STEPS = 64
_RESHAPE = OPCODES["reshape"]


class LayoutCopy(NamedTuple):
    """A temporary that has all the elements of an argument, in another order."""

    interval: BufferInterval
    copy: Position
    argument: Position


def may_copy_layouts(analyses: Analyses) -> bool:
    """Whether any instruction reorders a whole argument. This needs no footprint."""
    sizes = _argument_sizes(analyses)
    reordered = filter(_reorders, all_instructions(analyses.module))
    return any(
        each.shape.element_count in sizes and _original(Position(each)) for each in reordered
    )


def layout_copies(found: Footprint) -> list[LayoutCopy]:
    """Return those that are held at the peak, largest first."""
    sizes, space = _argument_sizes(found.scheduled), target_of(found.scheduled).memory_space
    at_peak = sorted(found.device.live_at(found.device.peak_time), key=lambda each: -each.size)
    largest_arrays = cache(_largest_arrays)  # One step may read thousands of the copies.
    return [
        LayoutCopy(each, copy, argument)
        for each in at_peak
        if each.kind == "temporary"
        and (copy := each.values[0].defining_position).shape.element_count in sizes
        and (argument := _original(copy))
        and argument.shape.element_type == copy.shape.element_type
        and space(argument.shape.memory_space).is_main
        and _serves_as_weights(each, largest_arrays)
    ]


def _serves_as_weights(
    copy: BufferInterval, largest_arrays: Callable[[Instruction], list[tuple[int, int]]]
) -> bool:
    """Whether some step reads an array with far smaller ones, and not as a convolution's input.

    That leaves out batches and activations, and a matrix that is copied to be factorized in place.
    """
    count = copy.values[0].shape.element_count
    for step, number, _ in copy.values[0].uses:
        if all(2 * size <= count for size, at in largest_arrays(step) if at != number):
            convolved = (each.operand(0) for each in fused_or_itself(step) if is_convolution(each))
            if all(each.shape.element_count != count for each in convolved):
                return True
    return False


def _largest_arrays(step: Instruction) -> list[tuple[int, int]]:
    """Return the two largest element counts of a step, by operand number or -1 for its result."""
    sizes = (
        (max(each.shape.element_count for each in positions_in([part])), number)
        for number, part in enumerate([step, *operands_of(step)], -1)
    )
    return nlargest(2, sizes)


def _argument_sizes(analyses: Analyses) -> set[int]:
    arrays = (leaf for each in analyses.module.entry.parameters for _, leaf in each.shape.leaves())
    return {each.element_count for each in arrays if each.bytes >= _SMALLEST_ARGUMENT}


def walk_to_argument(copy: Position) -> Walk:
    """Follow the data of a copy back, by a few steps at most."""
    return walk_back(copy, follow=SAME_DATA, limit=_MOST_STEPS)


def _original(copy: Position) -> Position | None:
    """Return the argument of which an array has all the elements in another order, if any."""
    walk = walk_to_argument(copy)
    if walk.hit_limit or len(walk.ends) != 1:
        return None
    origin = walk.ends[0].position
    is_whole = origin.shape.element_count == copy.shape.element_count
    is_reordered = any(_reorders(each.position.instruction) for each in walk.visited)
    return origin if is_whole and is_reordered and is_entry_parameter(origin.instruction) else None


def _reorders(instruction: Instruction) -> bool:
    """Whether an instruction moves elements in memory. A reshape does so only between tiles."""
    opcode = instruction.opcode
    if opcode is TRANSPOSE:
        return not keeps_order(instruction)
    if opcode is not COPY and opcode is not _RESHAPE:
        return False
    before, after = instruction.operand(0).shape.layout, instruction.shape.layout
    if before is None or after is None:
        return False
    if opcode is _RESHAPE:
        return bool(after.tiles)
    return layout_in_any_space(before) != layout_in_any_space(after)
