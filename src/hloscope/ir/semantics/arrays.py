"""Opcodes that rearrange, cut, join or resize arrays without computing on their elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    Extent,
    array_of,
    check_one_dimension,
    extents,
    merged,
    only_dimension,
    picked,
    require_rank,
    widest_type,
    without,
)
from hloscope.ir.semantics.rules import (
    FREE_SHAPE,
    NOT_WRITTEN,
    InferenceError,
    Inputs,
    Rules,
    agree,
    first_operand,
)
from hloscope.ir.shape import UNBOUNDED, Shape, array_shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def _check_broadcast_dimensions(broadcast: Instruction) -> str | None:
    operand = broadcast.operand(0).shape
    if "dimensions" in broadcast.attributes or (operand.is_array and not operand.rank):
        return None
    return "needs the attribute 'dimensions', because its operand is not a scalar"


def _infer_transpose(inputs: Inputs) -> Shape:
    operand = inputs.first
    order = inputs.attributes["dimensions"]
    require_rank(operand, len(order), "the permutation")
    result = picked(operand, order)
    assert operand.layout is not None
    # XLA gives the result the layout that leaves the data where it is.
    minor_to_major = tuple([order.index(axis) for axis in operand.layout.minor_to_major])
    layout = operand.layout._replace(minor_to_major=minor_to_major)
    return array_of(operand.element_type, result, layout)


def _infer_reverse(inputs: Inputs) -> Shape:
    picked(inputs.first, inputs.attributes["dimensions"])
    return inputs.first


def _check_shuffle_mode(shuffle: Instruction) -> str | None:
    mode = shuffle.attributes.get("mode", "rotate")
    return None if mode == "rotate" else f"cannot use the mode {mode}"


def _infer_concatenate(inputs: Inputs) -> Shape:
    axis = only_dimension(inputs)
    result = without(inputs.first, [axis])
    for operand in inputs.operands:
        result = merged(result, without(operand, [axis]))
    sizes = [operand.dimensions[axis] for operand in inputs.operands]
    is_dynamic = any(operand.dynamic[axis] for operand in inputs.operands)
    result.insert(axis, (UNBOUNDED if UNBOUNDED in sizes else sum(sizes), is_dynamic))
    return array_of(widest_type(inputs.operands), result)


def _infer_pad(inputs: Inputs) -> Shape:
    operand, value = inputs.operands
    padding = inputs.attributes["padding"]
    require_rank(operand, len(padding), "the padding")
    result: list[Extent] = []
    for (size, is_dynamic), (low, high, interior) in zip(extents(operand), padding, strict=True):
        padded = low + size + high + max(size - 1, 0) * interior
        result.append((size if size == UNBOUNDED else padded, is_dynamic))
    return array_of(widest_type([operand, value]), result)


def _start_indices_problem(instruction: Instruction, arrays: int) -> str | None:
    """Check that the first `arrays` operands are followed by one index per dimension.

    Older modules pass the indices as one vector.
    """
    operands = instruction.operand_count
    rank = instruction.operand(0).shape.rank
    count = operands - arrays
    if count == rank or (count == 1 and instruction.operand(operands - 1).shape.rank == 1):
        return None
    return f"has {count} start indices for an operand of rank {rank}"


def _check_slice_indices(instruction: Instruction) -> str | None:
    return _start_indices_problem(instruction, 1)


def _check_update_indices(instruction: Instruction) -> str | None:
    return _start_indices_problem(instruction, 2)


def _check_gather_sizes(gather: Instruction) -> str | None:
    sizes = gather.attributes.get("slice_sizes")
    if sizes and isinstance(sizes[0], tuple):
        return "needs slice_sizes to be a list of integers"
    return None


def _infer_gather(inputs: Inputs) -> Shape:
    operand, indices = inputs.operands
    attributes = inputs.attributes
    sizes = attributes["slice_sizes"]
    require_rank(operand, len(sizes), "slice_sizes")
    if any(isinstance(size, tuple) for size in sizes):
        raise InferenceError("slice_sizes must be a list of integers")
    # A slice that spans a dynamic dimension is dynamic too.
    pairs = zip(sizes, extents(operand), strict=True)
    spans: list[Extent] = [(n, is_dynamic and n == size) for n, (size, is_dynamic) in pairs]
    dropped = attributes["collapsed_slice_dims"] + attributes.get("operand_batching_dims", ())
    offsets = without(array_of(operand.element_type, spans), dropped)
    vector = attributes["index_vector_dim"]
    result = without(indices, [] if vector == indices.rank else [vector])
    places = attributes["offset_dims"]
    if len(places) != len(offsets):
        raise InferenceError(f"its slices have {len(offsets)} dimensions for offset_dims to place")
    for place, extent in zip(places, offsets, strict=True):
        if not 0 <= place <= len(result):
            raise InferenceError("offset_dims must be sorted, and within the result's rank")
        result.insert(place, extent)
    return array_of(operand.element_type, result)


def _infer_get_dimension_size(inputs: Inputs) -> Shape:
    only_dimension(inputs)
    return array_shape("s32")


def _infer_set_dimension_size(inputs: Inputs) -> Shape:
    operand = inputs.first
    dynamic = list(operand.dynamic)
    dynamic[only_dimension(inputs)] = True
    return array_shape(
        operand.element_type, operand.dimensions, dynamic=dynamic, layout=operand.layout
    )


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "broadcast": Rules(no_inference=FREE_SHAPE, omissions=(_check_broadcast_dimensions,)),
        "concatenate": Rules(
            infer=_infer_concatenate, accepts=agree, checks=(check_one_dimension,)
        ),
        "dynamic-reshape iota reshape": Rules(no_inference=FREE_SHAPE),
        "dynamic-slice": Rules(no_inference=NOT_WRITTEN, checks=(_check_slice_indices,)),
        "dynamic-update-slice": Rules(no_inference=NOT_WRITTEN, checks=(_check_update_indices,)),
        "gather": Rules(infer=_infer_gather, accepts=agree, checks=(_check_gather_sizes,)),
        "get-dimension-size": Rules(
            infer=_infer_get_dimension_size, accepts=agree, oversights=(check_one_dimension,)
        ),
        "pad": Rules(infer=_infer_pad, accepts=agree),
        "reverse": Rules(infer=_infer_reverse, accepts=agree),
        "set-dimension-size": Rules(
            infer=_infer_set_dimension_size, accepts=agree, oversights=(check_one_dimension,)
        ),
        "shuffle": Rules(infer=first_operand, checks=(_check_shuffle_mode,)),
        "slice": Rules(no_inference=NOT_WRITTEN),
        "transpose": Rules(infer=_infer_transpose, accepts=agree),
    }
)
