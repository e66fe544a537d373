"""Opcodes that bring values into a computation or hand them on: parameters, tuples and copies."""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.rules import (
    FREE_SHAPE,
    Inputs,
    Rules,
    agree,
    first_operand,
    mismatch,
    shown,
)
from hloscope.ir.shape import Shape, same_tree, tuple_shape
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def element_problem(operand: Instruction, index: int, shape: Shape) -> str | None:
    """Say what is wrong with taking `shape` from element `index` of `operand`, if anything."""
    elements = operand._shape.elements
    if not operand._shape.is_tuple:
        return f"picks from %{operand._name}, which is not a tuple"
    if not 0 <= index < len(elements):
        return f"picks element {index} of %{operand._name}, which has {len(elements)}"
    return mismatch(shape, elements[index], "the element that it picks")


def tuple_problem(shape: Shape, operands: list[Instruction], exact: bool = False) -> str | None:
    """Say why `shape` is not that of a tuple of `operands`. If `exact`, precision counts too."""
    elements = shape.elements
    if not shape.is_tuple or len(elements) != len(operands):
        return f"has {counted(len(operands), 'operand')} but the shape {shown(shape)}"
    for number, operand in enumerate(operands):
        element = elements[number]
        if not (element.compatible(operand._shape) if exact else agree(element, operand._shape)):
            return (
                f"has {shown(element)} as element {number}, "
                f"but %{operand._name} is {shown(operand._shape)}"
            )
    return None


def forwarding_problem(instruction: Instruction) -> str | None:
    """Check that the result has the shape of operand 0."""
    return mismatch(instruction._shape, instruction._operands[0]._shape, "its operand")


def bitcast_problem(bitcast: Instruction) -> str | None:
    """Check that the result has the shape indices of the operand. Its arrays may differ."""
    if same_tree(bitcast._shape, bitcast._operands[0]._shape):
        return None
    return "changes the nesting of a tuple"


def replication_problem(instruction: Instruction) -> str | None:
    """Check that `parameter_replication` is on a parameter, and has one flag for each leaf."""
    if instruction.parameter_number is None:
        return "is not a parameter, so it cannot have parameter_replication"
    flags = len(instruction._attributes["parameter_replication"])
    leaves = sum([not shape.is_tuple for shape in instruction._shape.subshapes])
    if flags != leaves:
        return f"has {leaves} leaf buffers, but parameter_replication lists {flags}"
    return None


def _check_elements(instruction: Instruction) -> str | None:
    return tuple_problem(instruction._shape, instruction._operands, exact=True)


def _check_element(instruction: Instruction) -> str | None:
    shape = instruction._shape
    picked = instruction._operands[0]._shape.subshape((instruction._number,))
    if shape.compatible(picked):
        return None
    return f"has the shape {shown(shape)}, but the element that it picks is {shown(picked)}"


def _infer_tuple(inputs: Inputs) -> Shape:
    return tuple_shape(inputs.operands)


def _infer_element(inputs: Inputs) -> Shape:
    return inputs.first.subshape((inputs.attributes["index"],))


# The rules above let precision change. XLA's verifier lets it only in a `copy` or a `domain`.
RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "copy domain": Rules(infer=first_operand),
        "bitcast constant parameter": Rules(no_inference=FREE_SHAPE),
        "get-tuple-element": Rules(infer=_infer_element, verifies=(_check_element,)),
        "opt-barrier": Rules(infer=first_operand, accepts=Shape.compatible),
        "tuple": Rules(infer=_infer_tuple, verifies=(_check_elements,)),
    }
)
