"""Questions about a portable module: in which order it runs, and where its values come from."""

from __future__ import annotations

from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, CONSTANT, PARAMETER, WHILE, opcodes
from hloscope.ir.walks import control_flow_callees, first_site
from hloscope.jax.operations import MOVES
from hloscope.jax.portable import Portable

_STATEFUL = opcodes("rng rng-get-and-update-state")


def execution_order(portable: Portable) -> list[Instruction]:
    """Return the instructions as they first run, with a loop's after it and its condition first.

    Raises `HloError` for one that a search cannot follow.
    """
    order = []
    pending = list(reversed(portable.module.entry.instructions))
    while pending:
        each = pending.pop()
        if each.opcode in _STATEFUL or True in each.shape.dynamic:
            name = portable.places[each].instruction.name
            has = "other values in each run" if each.opcode in _STATEFUL else "a dynamic shape"
            raise HloError(f"cannot search {portable.module.name}: %{name} has {has}")
        order.append(each)
        for callee in control_flow_callees(each):  # a loop's body is its first
            pending.extend(reversed(callee.instructions))
    return order


def passed_on(element: Instruction) -> list[Instruction]:
    """Return the arrays that a `get-tuple-element` may stand for. A loop's first state is first.

    There are none for any other instruction, or for one of the results of a `sort` or the like.
    """
    index = element.tuple_index
    if index is None:
        return []
    source = element.operand(0)
    site = first_site(source.parent) if source.opcode is PARAMETER else source
    if site is None:
        return []
    if site.opcode is WHILE:
        tuples = [site.operand(0), site.while_body.root]
    elif site.opcode is CONDITIONAL and site is source:
        tuples = [branch.root for branch in site.branch_computations]
    elif site.opcode is CONDITIONAL:
        tuples = [site.operand(1 + site.branch_computations.index(source.parent))]
    else:
        tuples = [site.operand(0)] if site.opcode == "opt-barrier" else []
    return [each.operand(index) for each in tuples]


def inputs_of(value: Instruction) -> list[Instruction]:
    """Return all that a value is made from, and what decides the loop or branch that gives it."""
    sources = passed_on(value)
    if not sources:
        return list(value.operands)
    site = value.operand(0)
    if site.opcode is WHILE:
        return [*sources, site.while_condition.root]
    return [*sources, site.operand(0)] if site.opcode is CONDITIONAL else sources


def is_invariant(body: Computation, number: int) -> bool:
    """Whether a loop's body hands on an element of its state unchanged."""
    new = body.root.operand(number)
    return new.tuple_index == number and new.operand(0) is body.parameter(0)


def from_outside(value: Instruction) -> Instruction:
    """Return what a loop or a branch was given as `value`, if it is never changed, or `value`."""
    while value.tuple_index is not None and value.operand(0).opcode is PARAMETER:
        site = first_site(value.parent)
        if site and site.opcode is WHILE and not is_invariant(site.while_body, value.tuple_index):
            break
        value = passed_on(value)[0]
    return value


def producer(value: Instruction) -> Instruction:
    """Return the instruction that computes a value, or the tuple that it is part of."""
    while value.tuple_index is not None:
        value = value.operand(0)
    return value


def is_computed(value: Instruction) -> bool:
    """Whether this is an array with elements, and not one that a tuple only passes on."""
    return value.shape.element_count > 0 and not passed_on(value)


def is_constant(value: Instruction) -> bool:
    """Whether this is a constant, perhaps broadcast or rearranged."""
    value = from_outside(value)
    while value.opcode in MOVES and value.operand_count == 1:
        value = from_outside(value.operand(0))
    return value.opcode is CONSTANT


def is_in_loop(computation: Computation) -> bool:
    """Whether a computation may run more than once."""
    site = first_site(computation)
    while site is not None and site.opcode is not WHILE:
        site = first_site(site.parent)
    return site is not None
