"""The result shapes of operations that rearrange or contract arrays, for `inference`.

Each rule takes the operation's `Inputs` and raises `HloError` where they do not fit together.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Final, NamedTuple, TypeAlias

from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS
from hloscope.ir.shape import (
    ELEMENT_BITS,
    UNBOUNDED,
    Layout,
    Shape,
    array_shape,
    index_text,
    tuple_shape,
)

Extent: TypeAlias = tuple[int, bool]
"""The size of a dimension, and whether it is dynamic."""

COMPLEX_OF: Final = {part: whole for whole, part in COMPLEX_PARTS.items()}


class Inputs(NamedTuple):
    """What a shape is inferred from. `results` are the shapes that the callees return."""

    operands: list[Shape]
    attributes: Attributes
    results: list[Shape]


def extents(shape: Shape) -> list[Extent]:
    if not shape.is_array:
        raise HloError(f"{shape} is not an array")
    return list(zip(shape.dimensions, shape.dynamic, strict=True))


def array_of(
    element_type: str, dimensions: Sequence[Extent], layout: Layout | None = None
) -> Shape:
    sizes = [size for size, _ in dimensions]
    return array_shape(element_type, sizes, dynamic=[flag for _, flag in dimensions], layout=layout)


def one_or_tuple(shapes: list[Shape]) -> Shape:
    return shapes[0] if len(shapes) == 1 else tuple_shape(shapes)


def picked(shape: Shape, axes: Sequence[int]) -> list[Extent]:
    """The extents along `axes`, which must be distinct dimensions of `shape`."""
    found = extents(shape)
    if len(set(axes)) != len(axes) or any(not 0 <= axis < len(found) for axis in axes):
        raise HloError(f"{index_text(tuple(axes))} are not distinct dimensions of {shape}")
    return [found[axis] for axis in axes]


def without(shape: Shape, axes: Sequence[int]) -> list[Extent]:
    picked(shape, axes)
    return [extent for axis, extent in enumerate(extents(shape)) if axis not in axes]


def merged(first: Sequence[Extent], second: Sequence[Extent]) -> list[Extent]:
    """Extents that must agree, each as the better known of the two."""
    pairs = list(zip(first, second, strict=False))
    if len(first) != len(second) or any(a != b and min(a, b) >= 0 for (a, _), (b, _) in pairs):
        raise HloError("the dimensions of its operands do not match")
    return [max(a, b) for a, b in pairs]


def widest_type(shapes: list[Shape]) -> str:
    return max([shape.element_type for shape in shapes], key=_width)


def _width(element_type: str) -> tuple[bool, int, int, int, bool]:
    """XLA ranks types by range, then by precision, then by size."""
    form = FLOAT_FORMATS.get(COMPLEX_PARTS.get(element_type, element_type))
    return (
        element_type in COMPLEX_PARTS,
        math.frexp(form.largest)[1] if form else 0,
        form.mantissa_bits if form else 0,
        1 if element_type == "pred" else ELEMENT_BITS.get(element_type, 0),
        element_type.startswith("s"),
    )


def _one_per_dimension(shape: Shape, count: int, what: str) -> None:
    if len(extents(shape)) != count:
        raise HloError(f"{what} has {count} dimensions, but its operand is {shape}")


def _only_dimension(inputs: Inputs) -> int:
    dimensions: tuple[int, ...] = inputs.attributes["dimensions"]
    if len(dimensions) != 1:
        raise HloError(f"it takes exactly one dimension, not {len(dimensions)}")
    picked(inputs.operands[0], dimensions)
    return dimensions[0]


def broadcast(inputs: Inputs) -> Shape:
    """With no shape to go by, XLA reads `dimensions` as the sizes of new leading dimensions."""
    operand = inputs.operands[0]
    leading = [(size, False) for size in inputs.attributes.get("dimensions", ())]
    return array_of(operand.element_type, leading + extents(operand))


def transpose(inputs: Inputs) -> Shape:
    operand = inputs.operands[0]
    order = inputs.attributes["dimensions"]
    _one_per_dimension(operand, len(order), "the permutation")
    result = picked(operand, order)
    assert operand.layout is not None
    # The layout that leaves the data where it is.
    minor_to_major = tuple([order.index(axis) for axis in operand.layout.minor_to_major])
    layout = operand.layout._replace(minor_to_major=minor_to_major)
    return array_of(operand.element_type, result, layout)


def reverse(inputs: Inputs) -> Shape:
    picked(inputs.operands[0], inputs.attributes["dimensions"])
    return inputs.operands[0]


def concatenate(inputs: Inputs) -> Shape:
    axis = _only_dimension(inputs)
    result = without(inputs.operands[0], [axis])
    for operand in inputs.operands:
        result = merged(result, without(operand, [axis]))
    sizes = [operand.dimensions[axis] for operand in inputs.operands]
    is_dynamic = any(operand.dynamic[axis] for operand in inputs.operands)
    result.insert(axis, (UNBOUNDED if UNBOUNDED in sizes else sum(sizes), is_dynamic))
    return array_of(widest_type(inputs.operands), result)


def pad(inputs: Inputs) -> Shape:
    operand, value = inputs.operands
    padding = inputs.attributes["padding"]
    _one_per_dimension(operand, len(padding), "the padding")
    result: list[Extent] = []
    for (size, is_dynamic), (low, high, interior) in zip(extents(operand), padding, strict=True):
        padded = low + size + high + max(size - 1, 0) * interior
        result.append((size if size == UNBOUNDED else padded, is_dynamic))
    return array_of(widest_type([operand, value]), result)


def get_dimension_size(inputs: Inputs) -> Shape:
    _only_dimension(inputs)
    return array_shape("s32")


def set_dimension_size(inputs: Inputs) -> Shape:
    operand = inputs.operands[0]
    dynamic = list(operand.dynamic)
    dynamic[_only_dimension(inputs)] = True
    return array_shape(
        operand.element_type, operand.dimensions, dynamic=dynamic, layout=operand.layout
    )


def reduce(inputs: Inputs) -> Shape:
    """One array for each scalar that the reducer returns."""
    dimensions = without(inputs.operands[0], inputs.attributes["dimensions"])
    result = inputs.results[0]
    if not result.is_tuple:
        return array_of(result.element_type, dimensions)
    return tuple_shape([array_of(scalar.element_type, dimensions) for scalar in result.elements])


def _windowed(inputs: Inputs, dimensions: list[Extent]) -> list[Extent]:
    """How many places the window takes along each dimension."""
    window = inputs.attributes.get("window", ())
    if len(window) != len(dimensions):
        raise HloError(f"its window has {len(window)} dimensions, not {len(dimensions)}")
    result: list[Extent] = []
    for (size, is_dynamic), each in zip(dimensions, window, strict=True):
        if min(each.size, each.stride, each.base_dilation, each.window_dilation) < 1:
            raise HloError("the sizes, strides and dilations of a window must be positive")
        dilated = (size - 1) * each.base_dilation + 1 if size else 0
        span = (each.size - 1) * each.window_dilation + 1
        places = (each.padding_low + dilated + each.padding_high - span) // each.stride + 1
        result.append((size if size == UNBOUNDED else max(places, 0), is_dynamic))
    return result


def reduce_window(inputs: Inputs) -> Shape:
    """One array for each initial value, of that value's type."""
    dimensions = _windowed(inputs, extents(inputs.operands[0]))
    initial = inputs.operands[len(inputs.operands) // 2 :]
    return one_or_tuple([array_of(value.element_type, dimensions) for value in initial])


def _labelled(shape: Shape, labels: str, wanted: str) -> list[Extent]:
    _one_per_dimension(shape, len(labels), f"'{labels}'")
    return picked(shape, [labels.find(label) for label in wanted])


def convolution(inputs: Inputs) -> Shape:
    if len(inputs.operands) < 2:
        raise HloError("it needs an input and a kernel")
    image, kernel = inputs.operands[:2]
    labels = inputs.attributes["dim_labels"]
    groups = inputs.attributes.get("batch_group_count", 1)
    if groups < 1 or "?" in labels.output:
        raise HloError("it needs a positive batch_group_count and a label for each dimension")
    digits = "".join(sorted(filter(str.isdigit, labels.input)))
    spatial = _windowed(inputs, _labelled(image, labels.input, digits))
    found = dict(zip(digits, spatial, strict=True))
    batch, is_dynamic = _labelled(image, labels.input, "b")[0]
    found["b"] = (batch // groups, is_dynamic)
    found["f"] = _labelled(kernel, labels.kernel, "o")[0]
    return array_of(widest_type([image, kernel]), [found[label] for label in labels.output])


def _contracted(inputs: Inputs, right: Shape, dropped: tuple[int, ...]) -> list[Extent]:
    """The batch dimensions, then the free ones of each side."""
    left = inputs.operands[0]
    left_batch = inputs.attributes.get("lhs_batch_dims", ())
    right_batch = inputs.attributes.get("rhs_batch_dims", ())
    left_summed = inputs.attributes.get("lhs_contracting_dims", ())
    right_summed = inputs.attributes.get("rhs_contracting_dims", ())
    if "sparsity_config" not in inputs.attributes:
        merged(picked(left, left_summed), picked(right, right_summed))
    return [
        *merged(picked(left, left_batch), picked(right, right_batch)),
        *without(left, left_batch + left_summed),
        *without(right, right_batch + right_summed + dropped),
    ]


def dot(inputs: Inputs) -> Shape:
    if len(inputs.operands) < 2:
        raise HloError("it needs two operands")
    left, right = inputs.operands[:2]
    return array_of(widest_type([left, right]), _contracted(inputs, right, ()))


def ragged_dot(inputs: Inputs) -> Shape:
    left, right, group_sizes = inputs.operands
    result = _contracted(inputs, right, inputs.attributes.get("rhs_group_dims", ()))
    ragged = inputs.attributes.get("lhs_ragged_dims", ())
    if len(ragged) != 1:
        raise HloError("it takes exactly one ragged dimension")
    if ragged[0] in inputs.attributes.get("lhs_contracting_dims", ()):
        result = extents(group_sizes)[-1:] + result
    return array_of(widest_type([left, right]), result)


def gather(inputs: Inputs) -> Shape:
    operand, indices = inputs.operands
    attributes = inputs.attributes
    sizes = attributes["slice_sizes"]
    _one_per_dimension(operand, len(sizes), "slice_sizes")
    if any(isinstance(size, tuple) for size in sizes):
        raise HloError("slice_sizes must be a list of integers")
    # A slice that spans a dynamic dimension is dynamic too.
    whole = zip(sizes, extents(operand), strict=True)
    piece = array_of(operand.element_type, [(n, extent == (n, True)) for n, extent in whole])
    offsets = without(
        piece, attributes["collapsed_slice_dims"] + attributes.get("operand_batching_dims", ())
    )
    vector = attributes["index_vector_dim"]
    result = without(indices, [] if vector == len(indices.dimensions) else [vector])
    places = attributes["offset_dims"]
    if len(places) != len(offsets):
        raise HloError(f"its slices have {len(offsets)} dimensions for offset_dims to place")
    for place, extent in zip(places, offsets, strict=True):
        if not 0 <= place <= len(result):
            raise HloError("offset_dims must be sorted, and within the result's rank")
        result.insert(place, extent)
    return array_of(operand.element_type, result)


def fft(inputs: Inputs) -> Shape:
    operand = inputs.operands[0]
    kind = inputs.attributes["fft_type"]
    lengths = inputs.attributes["fft_length"]
    result = extents(operand)
    if not 1 <= len(lengths) <= min(3, len(result)):
        raise HloError(f"it cannot transform {len(lengths)} dimensions of {operand}")
    element_type = (COMPLEX_OF if kind == "RFFT" else COMPLEX_PARTS).get(operand.element_type)
    if element_type is None:
        raise HloError(f"{kind} does not take {operand.element_type}")
    if kind in ("FFT", "IFFT"):
        return operand
    last = lengths[-1]
    result[-1] = (last // 2 + 1 if kind == "RFFT" and last else last, result[-1][1])
    return array_of(element_type, result, operand.layout)


def top_k(inputs: Inputs) -> Shape:
    operand = inputs.operands[0]
    result = extents(operand)
    k = inputs.attributes["k"]
    if not result or k > result[-1][0]:
        raise HloError(f"it cannot take {k} elements of {operand}")
    result[-1] = (k, False)
    return tuple_shape([array_of(operand.element_type, result), array_of("s32", result)])


def batch_norm(inputs: Inputs) -> Shape:
    """The operand's shape, and two vectors with one element per feature."""
    operand = inputs.operands[0]
    features = array_of(operand.element_type, picked(operand, [inputs.attributes["feature_index"]]))
    return tuple_shape([operand, features, features])


def scan(inputs: Inputs) -> Shape:
    carries = inputs.attributes["num_carries"]
    if not 0 <= carries < len(inputs.operands):
        raise HloError("it has no input to scan over")
    axis = _only_dimension(inputs)
    length = (inputs.operands[0].dimensions[axis], False)
    result = inputs.results[0]
    parts = list(result.elements) if result.is_tuple else [result]
    for number in range(len(parts) - carries):
        step = extents(parts[number])
        parts[number] = array_of(parts[number].element_type, [*step[:axis], length, *step[axis:]])
    return tuple_shape(parts) if result.is_tuple else parts[0]
