"""Says how to transpose an argument so that its elements lie as they do in XLA's copy of it.

The copy's own shape does not tell, since a bitcast often merges dimensions after a transpose. So
the elements are followed from the argument to the copy, as a list of nested runs.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple

from hloscope.buffers.layout_copies import LayoutCopy, walk_to_argument
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BITCAST, CONDITIONAL, TRANSPOSE
from hloscope.ir.shape import Shape, array_shape, default_layout


class _Run(NamedTuple):
    """A dimension of `size` elements, which are `stride` apart if the argument is flattened."""

    size: int
    stride: int


class _UnknownOrderError(Exception):
    """The elements are in an order that no one transpose is known to give."""


def reordering_text(found: LayoutCopy) -> str:
    """Return a phrase such as `f32[2,3,4] becomes f32[3,2,4], its transpose by (1, 0, 2)`."""
    before = found.argument.shape
    try:
        runs = _cut_at_dimensions(_runs_in_memory(found), before)
    except _UnknownOrderError:
        runs = []
    stored = sorted(runs, key=lambda each: -each.stride)
    if runs == stored:
        return f"{before} becomes {found.copy.shape}"
    cut, after = (array_shape(before.element_type, [r.size for r in rs]) for rs in (stored, runs))
    reshape = "" if cut.dimensions == before.dimensions else f" after a reshape to {cut.dimensions}"
    return (
        f"{before.without_layout} becomes {after.without_layout},"
        f" its transpose by {tuple(map(stored.index, runs))}{reshape}"
    )


def _runs_in_memory(found: LayoutCopy) -> list[_Run]:
    """Return the runs of a copy, the most major first."""
    runs = [_Run(found.argument.shape.element_count, 1)]
    for position, _ in reversed(walk_to_argument(found.copy).visited):
        step = position.instruction
        if step.opcode is CONDITIONAL or (step.opcode is BITCAST and _crosses_tiles(step)):
            raise _UnknownOrderError
        if step.opcode is TRANSPOSE:
            runs = _transposed(
                runs, step.operand(0).shape.dimensions, step.attributes["dimensions"]
            )
        elif step.opcode is BITCAST:
            runs, order = _in_layout(runs, step.operand(0).shape), _major_to_minor(step.shape)
            sizes = [step.shape.dimensions[each] for each in order]
            runs = _transposed(runs, sizes, map(order.index, range(len(order))))
    return _in_layout(runs, found.copy.shape)


def _crosses_tiles(bitcast: Instruction) -> bool:
    """Whether a bitcast changes the length of tiled rows, so that the tiles reorder elements."""
    shapes = bitcast.operand(0).shape, bitcast.shape
    rows = {shape.dimensions[axis] for shape in shapes for axis in _major_to_minor(shape)[-1:]}
    return len(rows) > 1 and any(shape.layout and shape.layout.tiles for shape in shapes)


def _major_to_minor(shape: Shape) -> tuple[int, ...]:
    return (shape.layout or default_layout(shape.rank)).minor_to_major[::-1]


def _in_layout(runs: list[_Run], shape: Shape) -> list[_Run]:
    return _transposed(runs, shape.dimensions, _major_to_minor(shape))


def _transposed(runs: list[_Run], sizes: Sequence[int], permutation: Iterable[int]) -> list[_Run]:
    """Share runs out among dimensions of these sizes, and permute the dimensions."""
    order = list(permutation)
    if sorted(order) != list(range(len(sizes))) or prod(sizes) != prod(r.size for r in runs):
        raise _UnknownOrderError
    if order == sorted(order):
        return runs
    pending, dimensions = runs[::-1], []
    for size in sizes:
        taken: list[_Run] = []
        while (left := size // prod(each.size for each in taken)) > 1:
            run = pending.pop()
            if run.size % left and left % run.size:
                raise _UnknownOrderError
            if run.size > left:
                pending.append(_Run(run.size // left, run.stride))
                run = _Run(left, run.stride * run.size // left)
            taken.append(run)
        dimensions.append(taken)
    return _merged(run for axis in order for run in dimensions[axis])


def _merged(runs: Iterable[_Run]) -> list[_Run]:
    """Join the runs that are neighbours in the argument too."""
    merged: list[_Run] = []
    for size, stride in runs:
        outer = merged.pop().size if merged and merged[-1].stride == size * stride else 1
        merged.append(_Run(outer * size, stride))
    return merged


def _cut_at_dimensions(runs: list[_Run], argument: Shape) -> list[_Run]:
    """Part the runs that span several dimensions of the argument."""
    strides = {prod(argument.dimensions[axis:]) for axis in range(argument.rank)}
    parts: list[_Run] = []
    for size, stride in runs:
        inside = (each for each in strides if each % stride == 0 and size * stride % each == 0)
        cuts = sorted({size * stride, stride, *inside}, reverse=True)
        parts += (_Run(outer // inner, inner) for outer, inner in pairwise(cuts))
    return parts
