"""Opcodes that change the type or the precision of elements."""

from __future__ import annotations

from typing import Final

from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import array_of, declared_array, extents
from hloscope.ir.semantics.requirements import FLOAT, on_shapes, require_kind
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, agree, first_operand, shown
from hloscope.ir.shape import ELEMENT_BITS, Shape, with_element_bits


def _retyped(operand: Shape, element_type: str) -> Shape:
    """Return `operand` with another type, which is not packed as the old one may have been."""
    if element_type != operand.element_type:
        operand = with_element_bits(operand, 0)
    return array_of(element_type, extents(operand), operand.layout)


def _infer_convert(inputs: Inputs) -> Shape:
    return _retyped(inputs.first, declared_array(inputs).element_type)


def _infer_bitcast_convert(inputs: Inputs) -> Shape:
    """Split each element along a new last dimension, or join the elements of the last one."""
    operand = inputs.first
    result = extents(operand)
    old, new = operand.element_type, declared_array(inputs).element_type
    narrow, wide = sorted([ELEMENT_BITS[old], ELEMENT_BITS[new]])
    if wide % narrow or (old in COMPLEX_PARTS) != (new in COMPLEX_PARTS):
        raise InferenceError(f"the bits of {old} cannot be read as {new}")
    parts = wide // narrow
    if parts == 1:
        return _retyped(operand, new)
    if ELEMENT_BITS[old] == wide:
        return array_of(new, [*result, (parts, False)])
    if operand.dimensions[-1:] != (parts,):
        raise InferenceError(f"to give {new}, {shown(operand)} needs a last dimension of {parts}")
    return array_of(new, result[:-1])


def _verify_stochastic_convert(inputs: Inputs) -> None:
    operand, bits = inputs.operands
    require_kind(operand, FLOAT, "its operand")
    # XLA compares even the layouts here.
    unsigned = f"u{ELEMENT_BITS[operand.element_type]}"
    wanted = array_of(unsigned, extents(operand), operand.layout)
    if bits != wanted:
        raise InferenceError(f"its random bits must be {wanted}, not {bits}")


def _verify_reduce_precision(inputs: Inputs) -> None:
    require_kind(inputs.first, FLOAT, "its operand")
    for key, least in (("exponent_bits", 1), ("mantissa_bits", 0)):
        if inputs.attributes[key] < least:
            raise InferenceError(f"{key} must be at least {least}, not {inputs.attributes[key]}")


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "bitcast-convert": Rules(infer=_infer_bitcast_convert, accepts=agree),
        "convert": Rules(infer=_infer_convert, accepts=agree),
        "reduce-precision": Rules(
            infer=first_operand,
            accepts=agree,
            verifies=on_shapes(_verify_reduce_precision),
        ),
        "stochastic-convert": Rules(
            infer=_infer_convert, accepts=agree, verifies=on_shapes(_verify_stochastic_convert)
        ),
    }
)
