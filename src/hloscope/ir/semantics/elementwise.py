"""Opcodes that compute each element of the result from the same element of each operand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    COMPLEX_OF,
    Extent,
    array_of,
    extents,
    merged,
    widest_type,
)
from hloscope.ir.semantics.rules import (
    FREE_SHAPE,
    NOT_WRITTEN,
    InferenceError,
    Inputs,
    Rules,
    agree,
    second_operand,
)
from hloscope.ir.shape import Shape, with_element_bits

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def _combined(operands: list[Shape], element_type: str) -> Shape:
    """Return an array of the operands' common dimensions, in the first one's layout.

    A scalar goes with any dimensions.
    """
    dimensions: list[Extent] = []
    layout = operands[0].layout
    for operand in operands:
        own = extents(operand)
        dimensions = merged(dimensions, own) if dimensions and own else dimensions or own
    if any(operand.rank != len(dimensions) for operand in operands):
        layout = None
    elif layout is not None and element_type != operands[0].element_type:
        layout = layout._replace(element_bits=0)
    return array_of(element_type, dimensions, layout)


def _infer_arithmetic(inputs: Inputs) -> Shape:
    return _combined(inputs.operands, widest_type(inputs.operands))


def _infer_predicate(inputs: Inputs) -> Shape:
    return _combined(inputs.operands, "pred")


def _infer_real(inputs: Inputs) -> Shape:
    operand = inputs.first
    return _combined([operand], COMPLEX_PARTS.get(operand.element_type, operand.element_type))


def _infer_complex(inputs: Inputs) -> Shape:
    part = widest_type(inputs.operands)
    if part not in COMPLEX_OF:
        raise InferenceError(f"no complex type has parts of type {part}")
    return _combined(inputs.operands, COMPLEX_OF[part])


def _infer_select(inputs: Inputs) -> Shape:
    shape = _combined(inputs.operands, widest_type(inputs.operands[1:]))
    chosen = inputs.operands[1].layout
    return with_element_bits(shape, chosen.element_bits if chosen is not None else 0)


def _check_type_or_order(compare: Instruction) -> str | None:
    attributes = compare.attributes
    if "type" in attributes and "order" in attributes:
        return "cannot have both a type and an order"
    return None


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        """acos acosh add and asin asinh atan2 atanh cbrt ceil cosh cosine count-leading-zeros
        divide erf exp2 exponential exponential-minus-one floor fma log log-plus-one log2 logistic
        maximum minimum mulhi multiply negate not or popcnt power remainder round-nearest-afz
        round-nearest-even rsqrt shift-left shift-right-arithmetic shift-right-logical sign sine
        sinh sqrt subtract tan tanh xor""": Rules(infer=_infer_arithmetic, accepts=agree),
        "abs imag real": Rules(infer=_infer_real, accepts=agree),
        "bitcast-convert convert stochastic-convert": Rules(no_inference=FREE_SHAPE),
        "clamp": Rules(infer=second_operand, accepts=agree),
        "compare": Rules(infer=_infer_predicate, accepts=agree, conflicts=(_check_type_or_order,)),
        "complex": Rules(infer=_infer_complex, accepts=agree),
        "is-finite": Rules(infer=_infer_predicate, accepts=agree),
        "reduce-precision": Rules(no_inference=NOT_WRITTEN),
        "select": Rules(infer=_infer_select, accepts=agree),
    }
)
