"""Writes what a `bitcast` computes, with operations that know nothing of layouts.

A bitcast reads its operand's memory under another shape. So the operand's elements are put in
the order in which they lie in memory, tiles and padding included, and then taken out again.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from hloscope.errors import HloError
from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import COMBINED, ELEMENT_BITS, Shape
from hloscope.jax.writer import Writer, array


class _Tiling(NamedTuple):
    """The sizes that an array goes through as one tile is applied, in order."""

    before: tuple[int, ...]
    merged: tuple[int, ...]
    padded: tuple[int, ...]
    split: tuple[int, ...]
    order: tuple[int, ...]
    after: tuple[int, ...]


def write_bitcast(out: Writer, value: Instruction, bitcast: Instruction) -> Instruction:
    """Return the result of `bitcast`, given the value of its operand."""
    source, target = bitcast.operand(0).shape, bitcast.shape
    if _has_same_order(source, target):
        return _reinterpreted(out, value, bitcast)
    value = out.transpose(value, _major_to_minor(source))
    for step in _tilings(source):
        value = _resized(out, out.reshape(value, step.merged), step.padded)
        value = out.transpose(out.reshape(value, step.split), step.order)
    value = _reinterpreted(out, out.reshape(value, [value.shape.element_count]), bitcast)
    steps, order = _tilings(target), _major_to_minor(target)
    sizes = steps[-1].after if steps else [target.dimensions[axis] for axis in order]
    value = out.reshape(_resized(out, value, (math.prod(sizes),)), sizes)
    for step in reversed(steps):
        value = out.reshape(out.transpose(value, _inverse(step.order)), step.padded)
        value = out.reshape(_resized(out, value, step.merged), step.before)
    return out.transpose(value, _inverse(order))


def _has_same_order(source: Shape, target: Shape) -> bool:
    return (
        source.dimensions == target.dimensions
        and ELEMENT_BITS[source.element_type] == ELEMENT_BITS[target.element_type]
        and _major_to_minor(source) == _major_to_minor(target)
        and _tilings(source) == _tilings(target)
    )


def _major_to_minor(shape: Shape) -> tuple[int, ...]:
    return shape.layout.minor_to_major[::-1] if shape.layout else ()


def _inverse(order: tuple[int, ...]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _tilings(shape: Shape) -> list[_Tiling]:
    steps = []
    sizes = tuple(shape.dimensions[axis] for axis in _major_to_minor(shape))
    for tile in shape.layout.tiles if shape.layout else ():
        full = (1,) * (len(tile) - len(sizes)) + sizes
        outer = full[: len(full) - len(tile)]
        merged, padded, split, size = [*outer], [*outer], [*outer], 1
        for dimension, extent in zip(full[len(outer) :], tile, strict=True):
            size *= dimension
            if extent != COMBINED:
                count = -(-size // extent)
                merged.append(size)
                padded.append(count * extent)
                split += [count, extent]
                size = 1
        first, end = len(outer), len(split)
        order = (*range(first), *range(first, end, 2), *range(first + 1, end, 2))
        after = tuple(split[axis] for axis in order)
        steps.append(_Tiling(sizes, (*merged,), (*padded,), (*split,), order, after))
        sizes = after
    return steps


def _resized(out: Writer, value: Instruction, sizes: tuple[int, ...]) -> Instruction:
    """Pad or cut the end of each dimension."""
    old, kind = value.shape.dimensions, value.shape.element_type
    if old == sizes:
        return value
    padding = "x".join(f"0_{new - size}" for size, new in zip(old, sizes, strict=True))
    return out.add("pad", array(kind, sizes), value, out.blank(array(kind)), padding=padding)


def _reinterpreted(out: Writer, value: Instruction, bitcast: Instruction) -> Instruction:
    """Return the bits of `value` as the bitcast's type. It is flat if the widths differ."""
    old, new = value.shape.element_type, bitcast.shape.element_type
    if old == new:
        return value
    narrow, wide = sorted([ELEMENT_BITS[old], ELEMENT_BITS[new]])
    if old in COMPLEX_PARTS or new in COMPLEX_PARTS or (narrow < 8 and narrow != wide):
        raise HloError(f"cannot run %{bitcast.name}: XLA takes no bitcast from {old} to {new}")
    value = out.convert(value, "u8") if old == "pred" else value
    kind, sizes, ratio = "u8" if new == "pred" else new, value.shape.dimensions, wide // narrow
    if ELEMENT_BITS[old] < wide:
        sizes = (-(-sizes[0] // ratio),)
        value = out.reshape(_resized(out, value, (sizes[0] * ratio,)), (*sizes, ratio))
    elif ratio > 1:
        sizes = (*sizes, ratio)
    value = out.add("bitcast-convert", array(kind, sizes), value)
    return out.convert(value if ratio == 1 else out.reshape(value, [math.prod(sizes)]), new)
