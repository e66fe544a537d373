"""Small edits that several passes make. Each costs what it touches."""

from __future__ import annotations

from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT, TUPLE
from hloscope.ir.shape import tuple_shape


def add_tuple(
    computation: Computation, elements: list[Instruction], before: Instruction | None
) -> Instruction:
    shape = tuple_shape([element.shape for element in elements])
    return computation.add(TUPLE, shape, elements, before=before)


def add_element(source: Instruction, index: int, before: Instruction | None) -> Instruction:
    return source.parent.add(
        GET_TUPLE_ELEMENT,
        source.shape.elements[index],
        [source],
        attributes={"index": str(index)},
        before=before,
    )


def annotated(value: Instruction, sharding: str, before: Instruction | None) -> Instruction:
    """`value` under another sharding. A trip through a tuple, unlike a copy, suits any shape."""
    result = add_element(add_tuple(value.parent, [value], before), 0, before)
    result.set_attribute("sharding", sharding)
    return result


def bypass(old: Instruction, value: Instruction) -> None:
    """Remove `old`, which only hands on `value`. Its users wait for whatever it waited for."""
    for predecessor in old.control_predecessors:
        for user in old.users:
            user.add_control_predecessor(predecessor)
    for successor in old.control_successors:
        successor.add_control_predecessor(value)
    old.replace_all_uses_with(value)
    old.parent.remove(old)
