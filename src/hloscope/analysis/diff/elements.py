"""Treats a `get-tuple-element` as part of the edge to its user, and not as an instruction.

XLA's dump files write `%tuple#1` in place of such an instruction, while protos keep them all,
repeated and unused ones too. The two forms of one module must compare equal.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT
from hloscope.ir.shape import Index


def is_plain_element(instruction: Instruction) -> bool:
    """Return whether this is a `get-tuple-element` that says no more than `%tuple#1` would.

    One that is a root, or has control edges or attributes of its own, says more.
    """
    if instruction._opcode is not GET_TUPLE_ELEMENT:
        return False
    elements = instruction._operands[0]._shape.elements
    return (
        0 <= instruction._number < len(elements)
        and elements[instruction._number]._text == instruction._shape._text
        and not instruction._predecessors
        and not instruction._successors
        and instruction is not instruction.parent._root
        and (len(instruction._attributes._texts) == 1 or _only_inherits(instruction))
    )


def _only_inherits(element: Instruction) -> bool:
    """Return whether the attributes of a `get-tuple-element` only repeat those of its tuple."""
    source = element._operands[0]
    for key, text in element._attributes._texts.items():
        if key == "index" or key == "origin" or text == source._attributes.text(key):
            continue
        try:
            whole = source.sharding if key == "sharding" else None
            if whole is None or len(whole.elements) != len(source._shape.elements):
                return False
            if whole.elements[element._number] != element.sharding:
                return False
        except HloError:
            return False
    return True


def producer_of(operand: Instruction) -> Instruction:
    """Return the first instruction that is not a plain element, going back from `operand`."""
    while is_plain_element(operand):
        operand = operand._operands[0]
    return operand


def path_of(operand: Instruction) -> Index:
    """Return the index at which `operand` lies in the shape of `producer_of(operand)`."""
    path: Index = ()
    while is_plain_element(operand):
        path = (operand._number, *path)
        operand = operand._operands[0]
    return path
