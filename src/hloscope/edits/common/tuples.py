"""Small edits that several passes make. Each costs what it touches."""

from __future__ import annotations

from hloscope.edits.common.constraints import is_in_flight
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BROADCAST, CONSTANT, GET_TUPLE_ELEMENT, TUPLE
from hloscope.ir.shape import Shape, array_shape, tuple_shape


def add_tuple(
    computation: Computation, elements: list[Instruction], before: Instruction | None
) -> Instruction:
    """Add a `tuple` of `elements`, ahead of `before` or else at the end."""
    shape = tuple_shape(element.shape for element in elements)
    return computation.add(TUPLE, shape, elements, before=before)


def add_element(source: Instruction, index: int, before: Instruction | None) -> Instruction:
    """Add a `get-tuple-element` of `source`, ahead of `before` or else at the end."""
    return source.parent.add(
        GET_TUPLE_ELEMENT,
        source.shape.elements[index],
        [source],
        attributes={"index": index},
        before=before,
    )


def element_of(source: Instruction, index: int, before: Instruction | None) -> Instruction:
    """Return an element of a tuple: the operand of a `tuple`, or a new `get-tuple-element`."""
    if source.opcode is TUPLE and not source.control_predecessors:
        operand = source.operand(index)
        if not is_in_flight(operand):
            return operand
    return add_element(source, index, before)


def zero_literal(element_type: str) -> str:
    """Return the text of a scalar zero. The one type that has no zero gets 1."""
    spelled = {"pred": "false", "c64": "(0, 0)", "c128": "(0, 0)", "f8e8m0fnu": "1"}
    return spelled.get(element_type, "0")


def add_zeros(computation: Computation, shape: Shape) -> Instruction:
    """Add a value of this shape, whose leaves are arrays of fixed size, filled with zeros."""
    if shape.is_tuple:
        return add_tuple(computation, [add_zeros(computation, e) for e in shape.elements], None)
    scalar = array_shape(shape.element_type) if shape.rank else shape
    zero = computation.add(CONSTANT, scalar, literal=zero_literal(shape.element_type))
    if not shape.rank:
        return zero
    return computation.add(BROADCAST, shape, [zero], attributes={"dimensions": []})


def add_resharding(value: Instruction, sharding: str, before: Instruction | None) -> Instruction:
    """Add an instruction that gives `value` under another sharding, and return it.

    The value goes into a tuple and comes out again, which unlike a `copy` suits any shape.
    """
    result = add_element(add_tuple(value.parent, [value], before), 0, before)
    unchecked.set_attribute(result, "sharding", sharding)
    return result


def bypass(old: Instruction, value: Instruction) -> None:
    """Replace `old` by `value`, an earlier instruction that it only passes on.

    The users of `old` take over its control predecessors, and `value` its control successors.
    """
    for predecessor in old.control_predecessors:
        for user in old.users:
            user.add_control_predecessor(predecessor)
    for successor in old.control_successors:
        successor.add_control_predecessor(value)
    old.replace_all_uses_with(value)
    old.parent.remove(old)
