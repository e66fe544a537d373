"""Opcodes that make, rearrange, join or resize arrays without computing on their elements."""

from __future__ import annotations

import itertools
import operator
from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    Extent,
    array_of,
    check_one_dimension,
    declared_array,
    extents,
    merged,
    only_dimension,
    picked,
    require_rank,
    widest_type,
    without,
)
from hloscope.ir.semantics.requirements import (
    NUMBER,
    on_shapes,
    require_kind,
    require_shape,
    require_type,
    scalar_of,
)
from hloscope.ir.semantics.rules import (
    FREE_SHAPE,
    InferenceError,
    Inputs,
    Rules,
    agree,
    first_operand,
    shown,
)
from hloscope.ir.shape import UNBOUNDED, Shape, array_shape
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_LARGEST_S32: Final = 2**31 - 1


def _check_broadcast_dimensions(broadcast: Instruction) -> str | None:
    operand = broadcast.operand(0).shape
    if "dimensions" in broadcast.attributes or (operand.is_array and not operand.rank):
        return None
    return "needs the attribute 'dimensions', because its operand is not a scalar"


def _infer_broadcast(inputs: Inputs) -> Shape:
    """Return the declared dimensions, with the operand's own where `dimensions` places them."""
    operand, declared = inputs.first, declared_array(inputs)
    axes = inputs.attributes.get("dimensions", ())
    require_rank(operand, len(axes), "the attribute 'dimensions'")
    result = extents(declared)
    for axis, (size, is_dynamic) in zip(axes, extents(operand), strict=True):
        [(found, _)] = picked(declared, [axis])
        if found != size:
            where = f"dimension {axis} of {shown(declared)}"
            raise InferenceError(f"{where} must be {size}, to hold that of {shown(operand)}")
        result[axis] = (size, is_dynamic or result[axis][1])
    return array_of(operand.element_type, result, declared.layout)


def _verify_broadcast(inputs: Inputs) -> None:
    require_shape(inputs.declared, _infer_broadcast(inputs), "its result")


def _verify_iota(inputs: Inputs) -> None:
    require_kind(declared_array(inputs), NUMBER, "its result")
    picked(inputs.declared, [inputs.attributes["iota_dimension"]])


def _infer_reshape(inputs: Inputs) -> Shape:
    operand, declared = inputs.first, declared_array(inputs)
    result = extents(declared)
    extents(operand)
    had, has = operand.element_count, declared.element_count
    if had != has and not operand.is_unbounded and not declared.is_unbounded:
        elements = counted(had, "element")
        raise InferenceError(f"{shown(operand)} has {elements}, but {shown(declared)} has {has:,}")
    if True in operand.dynamic and True not in declared.dynamic and not operand.is_unbounded:
        for axis in _dynamic_axes(operand, declared, inputs.attributes.get("inferred_dimension")):
            result[axis] = (result[axis][0], True)
    return array_of(operand.element_type, result, declared.layout)


def _dynamic_axes(operand: Shape, result: Shape, preferred: int | None) -> list[int]:
    """Return where a reshape's dynamic dimensions go. One that is split goes to `preferred`."""
    old = list(itertools.accumulate(operand.dimensions, operator.mul, initial=1))
    new = list(itertools.accumulate(result.dimensions, operator.mul, initial=1))
    found: list[int] = []
    for axis, is_dynamic in enumerate(operand.dynamic):
        if is_dynamic:
            low, high = old[axis], old[axis + 1]
            parts = [n for n in range(result.rank) if max(low, new[n]) < min(high, new[n + 1])]
            found += [n for n in parts if len(parts) == 1 or n == preferred]
    return found


def _verify_dynamic_reshape(inputs: Inputs) -> None:
    sizes = inputs.operands[1:]
    rank = declared_array(inputs).rank
    if len(sizes) != rank:
        raise InferenceError(f"it needs {counted(rank, 'size')}, one for each dimension")
    for size in sizes:
        require_type(size, array_shape("s32"), "each size")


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
        result = merged(result, without(operand, [axis]), "other dimensions")
    sizes = [operand.dimensions[axis] for operand in inputs.operands]
    is_dynamic = any(operand.dynamic[axis] for operand in inputs.operands)
    result.insert(axis, (UNBOUNDED if UNBOUNDED in sizes else sum(sizes), is_dynamic))
    return array_of(widest_type(inputs.operands), result)


def _verify_concatenate(inputs: Inputs) -> None:
    for number, operand in enumerate(inputs.operands):
        require_type(operand, inputs.first, f"operand {number}, like operand 0,")


def _infer_pad(inputs: Inputs) -> Shape:
    operand, value = inputs.operands
    padding = inputs.attributes["padding"]
    require_rank(operand, len(padding), "the padding")
    result: list[Extent] = []
    for (size, is_dynamic), (low, high, interior) in zip(extents(operand), padding, strict=True):
        padded = low + size + high + max(size - 1, 0) * interior
        if padded < 0 and size != UNBOUNDED:
            raise InferenceError(f"the padding {low}_{high} removes more than all of {size}")
        result.append((size if size == UNBOUNDED else padded, is_dynamic))
    return array_of(widest_type([operand, value]), result)


def _verify_pad(inputs: Inputs) -> None:
    require_shape(inputs.operands[1], scalar_of(inputs.first), "its padding value")


def _verify_dimension_size(inputs: Inputs) -> None:
    axes = inputs.attributes["dimensions"][:1]  # XLA ignores any others
    if not axes:
        raise InferenceError("it takes exactly one dimension, not 0")
    [(size, _)] = picked(inputs.first, axes)
    if size > _LARGEST_S32:
        raise InferenceError(f"the size {size:,} does not fit in an s32")
    if len(inputs.operands) == 1:
        require_shape(inputs.declared, array_shape("s32"), "its result")
    else:
        require_shape(inputs.operands[1], array_shape("s32"), "its size")
        require_shape(inputs.declared, inputs.first, "its result")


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
        "broadcast": Rules(
            infer=_infer_broadcast,
            omissions=(_check_broadcast_dimensions,),
            verifies=on_shapes(_verify_broadcast),
        ),
        "concatenate": Rules(
            infer=_infer_concatenate,
            accepts=agree,
            checks=(check_one_dimension,),
            verifies=on_shapes(_verify_concatenate),
        ),
        "dynamic-reshape": Rules(
            infer=_infer_reshape,
            accepts=agree,
            verifies=on_shapes(_verify_dynamic_reshape),
        ),
        "get-dimension-size": Rules(
            infer=_infer_get_dimension_size,
            accepts=agree,
            oversights=(check_one_dimension,),
            verifies=on_shapes(_verify_dimension_size),
        ),
        "iota": Rules(no_inference=FREE_SHAPE, verifies=on_shapes(_verify_iota)),
        "pad": Rules(infer=_infer_pad, accepts=agree, verifies=on_shapes(_verify_pad)),
        "reshape": Rules(infer=_infer_reshape, accepts=agree),
        "reverse": Rules(infer=_infer_reverse, accepts=agree),
        "set-dimension-size": Rules(
            infer=_infer_set_dimension_size,
            accepts=agree,
            oversights=(check_one_dimension,),
            verifies=on_shapes(_verify_dimension_size),
        ),
        "shuffle": Rules(infer=first_operand, checks=(_check_shuffle_mode,)),
        "transpose": Rules(infer=_infer_transpose, accepts=agree),
    }
)
