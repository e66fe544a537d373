"""Adds and removes outputs, through every caller."""

from __future__ import annotations

from typing import SupportsIndex

from hloscope.edits import callers
from hloscope.edits.callers import Role
from hloscope.edits.common.buffers import expendable
from hloscope.edits.common.constraints import is_in_flight
from hloscope.edits.common.tuples import add_zeros
from hloscope.edits.elements import (
    element_like,
    receive_less,
    receive_more,
    require_unread,
    root_sender,
    send_less,
    send_more,
    widened_shape,
    width,
)
from hloscope.edits.unused import tidy_fusions
from hloscope.errors import EditError
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect
from hloscope.ir.editing.signature import header_with_result
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, TUPLE
from hloscope.ir.shape import Index, tuple_shape


def add_output(computation: Computation, *values: Instruction) -> int:
    """Append `values` to a computation's result, and return the index of the first.

    A result that was no tuple becomes element 0. Each caller gains the elements, and its users
    see what they saw before. The other branches of a conditional return zeros there.
    """
    refusal = _require_outputs(computation, "add an output to")
    outputs = callers.passable(values, computation, refusal)
    old = computation.root.shape
    added = [element_like(value) for value in outputs]
    if not added:
        return width(old)
    is_branch = any(site.opcode is CONDITIONAL for site in computation.call_sites)
    has_others = any(len(set(site.called_computations)) > 1 for site in computation.call_sites)
    for value in outputs if has_others else ():
        if any(not leaf.is_array or True in leaf.dynamic for _, leaf in value.shape.leaves()):
            raise EditError(f"{refusal}: the other branches have no zero like %{value.name}")
    if computation.is_entry:
        moves = {index: index if old.is_tuple else (0,) for index, _ in old.leaves()}
        header = header_with_result(computation, widened_shape(old, added), moves)
        unchecked.set_header(computation.module, header)
    for each in _with_other_branches(computation):
        sent = outputs if each is computation else [add_zeros(each, v.shape) for v in outputs]
        if each.is_entry or is_branch:  # whose outputs cannot be in another value's buffer
            sent = expendable(sent, None)
        send_more(root_sender(each), sent, added)
    for site in computation.call_sites:
        receive_more(site, added)
    return width(old)


def remove_output(computation: Computation, *indices: SupportsIndex) -> None:
    """Remove elements of a computation's result that no caller reads. Later ones move up.

    The other branches of a conditional lose them too. What computed them stays, except in a
    fusion, where nothing may be unused. A donation to an output of the entry goes with it, with
    a warning.
    """
    refusal = _require_outputs(computation, "remove an output of")
    old = computation.root.shape
    if not old.is_tuple:
        raise EditError(f"{refusal}: its result is no tuple")
    kept = callers.remaining(indices, len(old.elements), "an output", refusal)
    if not indices:
        return
    for site in computation.call_sites:
        require_unread(site, kept, refusal)
    if computation.is_entry:
        moves: dict[Index, Index] = {
            (before, *index): (after, *index)
            for after, before in enumerate(kept)
            for index, _ in old.elements[before].leaves()
        }
        result = tuple_shape(old.elements[index] for index in kept)
        unchecked.set_header(computation.module, header_with_result(computation, result, moves))
    released: list[Instruction] = []
    for each in _with_other_branches(computation):
        released += [each.root, *(each.root.operands if each.root.opcode is TUPLE else ())]
        send_less(root_sender(each), kept)
    for site in computation.call_sites:
        receive_less(site, kept)
        released.append(site)
    tidy_fusions(released)


def _require_outputs(computation: Computation, action: str) -> str:
    """Refuse a computation whose result cannot change, and return how later refusals begin."""
    expect.one(computation, Computation, "the computation")
    refusal = f"cannot {action} %{computation.name}"
    role = callers.role_of(computation, refusal)
    if role is Role.BODY or role is Role.CONDITION:
        raise EditError(
            f"{refusal}: it is {role.value}. Use add_loop_state() or remove_loop_state()."
        )
    if is_in_flight(computation.root):
        raise EditError(f"{refusal}: its result, %{computation.root.name}, has not finished")
    return refusal


def _with_other_branches(computation: Computation) -> list[Computation]:
    """Return the computations that must have this one's result, once only its callers call them."""
    while callers.unshare(computation.call_sites):  # a copy of another branch may call this one
        pass
    others = [callee for site in computation.call_sites for callee in site.called_computations]
    return list(dict.fromkeys([computation, *others]))
