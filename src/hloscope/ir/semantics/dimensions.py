"""The arithmetic on dimensions and element types that the families' shape rules share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, TypeAlias

from hloscope.errors import HloError
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS
from hloscope.ir.semantics.rules import InferenceError, Inputs, shown
from hloscope.ir.shape import (
    ELEMENT_BITS,
    UNBOUNDED,
    Layout,
    Shape,
    array_shape,
    index_text,
    tuple_shape,
)
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

Extent: TypeAlias = tuple[int, bool]
"""The size of a dimension, and whether it is dynamic."""

COMPLEX_OF: Final = {part: whole for whole, part in COMPLEX_PARTS.items()}
"""The complex type whose parts have each real type."""


def extents(shape: Shape) -> list[Extent]:
    """Return the extent of each dimension of `shape`, which must be an array."""
    if not shape.is_array:
        raise InferenceError(f"{shown(shape)} is not an array")
    return [(size, shape.dynamic[axis]) for axis, size in enumerate(shape.dimensions)]


def array_of(
    element_type: str, dimensions: Sequence[Extent], layout: Layout | None = None
) -> Shape:
    """Return the array with these extents, row-major unless a layout is given."""
    sizes = [size for size, _ in dimensions]
    dynamic = [flag for _, flag in dimensions]
    try:
        return array_shape(element_type, sizes, dynamic=dynamic, layout=layout)
    except HloError as error:
        raise InferenceError(str(error)) from None


def declared_array(inputs: Inputs) -> Shape:
    """Return the instruction's own shape, where only that says what a part of the result is."""
    if not inputs.declared.is_array:
        cause = "its result cannot be inferred from its operands"
        raise InferenceError(f"{cause}, so it needs an array shape written before the opcode")
    return inputs.declared


def one_or_tuple(shapes: list[Shape]) -> Shape:
    """Return the result of a variadic operation: its only array, or else a tuple of them."""
    if not shapes:
        raise InferenceError("it has no operands")
    return shapes[0] if len(shapes) == 1 else tuple_shape(shapes)


def picked(shape: Shape, axes: Sequence[int]) -> list[Extent]:
    """Return the extents along `axes`, which must be distinct dimensions of `shape`."""
    found = extents(shape)
    if len(set(axes)) != len(axes) or any(not 0 <= axis < len(found) for axis in axes):
        if len(axes) == 1:
            raise InferenceError(f"{shown(shape)} has no dimension {axes[0]}")
        listed = index_text(tuple(axes))
        raise InferenceError(f"{listed} are not distinct dimensions of {shown(shape)}")
    return [found[axis] for axis in axes]


def without(shape: Shape, axes: Sequence[int]) -> list[Extent]:
    """Return the extents along all but `axes`, which must be distinct dimensions of `shape`."""
    picked(shape, axes)
    return [extent for axis, extent in enumerate(extents(shape)) if axis not in axes]


def merged(
    first: Sequence[Extent], second: Sequence[Extent], what: str = "dimensions"
) -> list[Extent]:
    """Return the better known of each pair of extents, which must agree."""
    if first == second:
        return list(first)
    pairs = list(zip(first, second, strict=False))
    if len(first) != len(second) or any(a != b and min(a, b) >= 0 for (a, _), (b, _) in pairs):
        both = " and ".join([sizes_text([size for size, _ in each]) for each in (first, second)])
        raise InferenceError(f"the {what} of its operands do not match: {both}")
    return [max(pair) for pair in pairs]


def sizes_text(sizes: Sequence[int]) -> str:
    """Return sizes as a shape writes them: `[8,128]`."""
    return f"[{','.join(map(str, sizes))}]"


def widest_type(shapes: list[Shape]) -> str:
    """Return the element type that XLA gives the result of an operation on mixed types."""
    return max([shape.element_type for shape in shapes], key=_width)


def _width(element_type: str) -> tuple[bool, int, int, int, bool]:
    """Rank a type as XLA does: by range, then by precision, then by size."""
    form = FLOAT_FORMATS.get(COMPLEX_PARTS.get(element_type, element_type))
    return (
        element_type in COMPLEX_PARTS,
        math.frexp(form.largest)[1] if form else 0,
        form.mantissa_bits if form else 0,
        1 if element_type == "pred" else ELEMENT_BITS.get(element_type, 0),
        element_type.startswith("s"),
    )


def require_rank(shape: Shape, count: int, what: str) -> None:
    """Raise unless `shape` has `count` dimensions, as the attribute that `what` names has."""
    if len(extents(shape)) != count:
        dimensions = counted(count, "dimension")
        raise InferenceError(f"{what} has {dimensions}, but its operand is {shown(shape)}")


def require_box(shape: Shape, sizes: Sequence[int], what: str) -> None:
    """Raise unless `sizes` are those of a box within `shape`."""
    require_rank(shape, len(sizes), what)
    pairs = zip(sizes, shape.dimensions, strict=True)
    if any(bound != UNBOUNDED and not 0 <= size <= bound for size, bound in pairs):
        raise InferenceError(f"{what} must fit in {shown(shape)}, but is {sizes_text(sizes)}")


def only_dimension(inputs: Inputs) -> int:
    """Return the one dimension of operand 0 that the attribute `dimensions` must name."""
    operand = inputs.first
    dimensions: tuple[int, ...] = inputs.attributes["dimensions"]
    if len(dimensions) != 1:  # whether that is invalid is for `check_one_dimension` to say
        raise HloError(f"it takes exactly one dimension, not {len(dimensions)}")
    picked(operand, dimensions)
    return dimensions[0]


def check_one_dimension(instruction: Instruction) -> str | None:
    """Check that the attribute `dimensions`, if it is there, names exactly one."""
    dimensions: tuple[int, ...] | None = instruction.attributes.get("dimensions")
    if dimensions is not None and len(dimensions) != 1:
        return f"takes exactly one dimension, not {len(dimensions)}"
    return None


def windowed(inputs: Inputs, dimensions: list[Extent]) -> list[Extent]:
    """Return how many places the attribute `window` takes along each of `dimensions`."""
    window = inputs.attributes.get("window", ())
    if len(window) != len(dimensions):
        raise InferenceError(f"its window must have {counted(len(dimensions), 'dimension')}")
    result: list[Extent] = []
    for (size, is_dynamic), each in zip(dimensions, window, strict=True):
        if min(each.size, each.stride, each.base_dilation, each.window_dilation) < 1:
            raise InferenceError("the sizes, strides and dilations of a window must be positive")
        dilated = _dilated(size, each.base_dilation)
        span = _dilated(each.size, each.window_dilation)
        places = (each.padding_low + dilated + each.padding_high - span) // each.stride + 1
        result.append((size if size == UNBOUNDED else max(places, 0), is_dynamic))
    return result


def require_window_fits(inputs: Inputs, dimensions: list[Extent]) -> None:
    """Raise if the negative padding of `window` removes more than one of `dimensions` holds."""
    for (size, _), each in zip(dimensions, inputs.attributes.get("window", ()), strict=False):
        if each.padding_low + _dilated(size, each.base_dilation) + each.padding_high < 0:
            padding = f"{each.padding_low}_{each.padding_high}"
            raise InferenceError(f"its window's padding {padding} removes more than all of {size}")


def _dilated(size: int, dilation: int) -> int:
    return (size - 1) * dilation + 1 if size else 0
