"""Adds and removes elements of a loop's state: XLA's `WhileUtil::MakeInstructionsLiveIn`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import SupportsIndex

from hloscope.edits import callers
from hloscope.edits.common.buffers import expendable
from hloscope.edits.common.effects import Effects
from hloscope.edits.common.tuples import add_element
from hloscope.edits.elements import (
    Element,
    element_like,
    operand_sender,
    receive_less,
    receive_more,
    require_unread,
    root_sender,
    send_less,
    send_more,
    width,
)
from hloscope.edits.unused import remove_uncalled
from hloscope.errors import EditError
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect, ordering, preconditions
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import TUPLE, WHILE
from hloscope.ir.walks import following


def add_loop_state(loop: Instruction, *values: Instruction) -> tuple[Instruction, ...]:
    """Append elements to a loop's state that start as `values`, and return them inside the body.

    Each is a `get-tuple-element`, which the body passes on unchanged. The body's root is now a
    `tuple`, so `loop.while_body.root.replace_operand(element.tuple_index, next)` updates one.
    A state that was no tuple becomes element 0. Other callers of the body get a copy of it.
    Once XLA has inserted its copies, a value that the loop must not overwrite is copied first.
    """
    refusal = _require_loop(loop, "add to")
    initial = callers.passable(values, loop.parent, refusal)
    preconditions.plan_move(initial, [loop])
    if not initial:
        return ()
    added = [element_like(value) for value in initial]
    callers.unshare([loop])
    inside = widen_body(loop.while_body, added)
    receive_more(loop.while_condition.parameter(0), added)
    widen_loop(loop, expendable(initial, loop), added)
    return tuple(inside)


def _require_loop(loop: Instruction, action: str) -> str:
    """Refuse anything but a loop that can change, and return how later refusals begin."""
    expect.one(loop, Instruction, "the loop")
    callers.module_of(preconditions.require_parent(loop))
    refusal = f"cannot {action} the state of %{loop.name}"
    if loop.opcode is not WHILE:
        raise EditError(f"{refusal}: its opcode is {loop.opcode}, not while")
    callers.require_editable(loop, refusal)
    return refusal


def widen_body(body: Computation, added: Sequence[Element]) -> list[Instruction]:
    """Make a loop's body take more elements and pass them on, and return them."""
    state = body.parameter(0)
    first = width(state.shape)
    receive_more(state, added)
    anchor = following(state)
    inside = [add_element(state, first + number, anchor) for number in range(len(added))]
    send_more(root_sender(body), inside, added)
    return inside


def widen_loop(loop: Instruction, values: Sequence[Instruction], added: Sequence[Element]) -> None:
    """Make a loop, whose computations take more elements, start them as `values`."""
    send_more(operand_sender(loop, 0), values, added)
    receive_more(loop, added)


def remove_loop_state(loop: Instruction, *indices: SupportsIndex) -> None:
    """Remove elements of a loop's state, and all that the body computes from them.

    Neither the condition, nor the other elements, nor an effect, nor anything after the loop may
    need them. Later elements move up. Other callers of the body get a copy of it.
    """
    refusal = _require_loop(loop, "remove from")
    kept = callers.remaining(indices, len(loop.shape.elements), "an element", refusal)
    if not indices:
        return
    body, condition = loop.while_body, loop.while_condition
    state = body.parameter(0)
    require_unread(loop, kept, refusal)
    require_unread(condition.parameter(0), kept, refusal)
    derived = _derived(body, set(kept), refusal)
    if state is not body.root or state.user_count:  # a body that returns its state reads nothing
        require_unread(state, kept, refusal, set(derived))
    callers.unshare([loop])
    send_less(root_sender(body), kept)
    called = [callee for each in derived for callee in each.called_computations]
    for instruction in reversed(derived):
        body.remove(instruction)
    remove_uncalled(called)
    send_less(operand_sender(loop, 0), kept)
    for receiver in (state, condition.parameter(0), loop):
        receive_less(receiver, kept)


def _derived(body: Computation, kept: Collection[int], refusal: str) -> list[Instruction]:
    """Return, in order, what a body computes from the elements that go. Nothing may need it."""
    root = body.root
    readers = body.parameter(0).users
    found = {u: None for u in readers if u.tuple_index is not None and u.tuple_index not in kept}
    pending, effects = list(found), Effects()
    for instruction in pending:  # grows
        if instruction is root or effects.of(instruction):
            raise EditError(f"{refusal}: %{instruction.name} needs what would go")
        for user in instruction.users:
            is_only_packing = user is root and user.opcode is TUPLE and not user.user_count
            if user not in found and not (is_only_packing and not user.attributes.has_unknown):
                found[user] = None
                pending.append(user)
    for index in kept if root.opcode is TUPLE else ():
        if root.operand(index) in found:
            name = root.operand(index).name
            raise EditError(f"{refusal}: element {index}, %{name}, needs what would go")
    for instruction in found:
        if instruction.opcode.is_continuation and instruction.operand(0) not in found:
            raise EditError(f"{refusal}: %{instruction.name} continues an operation that stays")
    return ordering.in_order(list(found))
