"""Moves instructions into a new call or fusion: XLA's `OutlineExpressionFromComputation`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set
from itertools import chain
from typing import Literal

from hloscope.edits import callers
from hloscope.edits.common.constraints import is_fused
from hloscope.edits.common.tuples import add_element, add_tuple
from hloscope.errors import EditError
from hloscope.ir import unchecked
from hloscope.ir.attributes import NO_ATTRIBUTES
from hloscope.ir.computation import Computation
from hloscope.ir.editing import arguments, expect, ordering, preconditions
from hloscope.ir.editing.names import checked_name
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CALL, FUSION, CallContext, Flow, Phase
from hloscope.ir.walks import following, is_async_wrapped, prerequisites, users_of


def outline(
    instructions: Iterable[Instruction],
    opcode: Literal["call", "fusion"] = "call",
    *,
    name: str | None = None,
    fusion_kind: str = "kLoop",
) -> Instruction:
    """Move instructions of one computation into a new one, and return the call or fusion of it.

    Its parameters are what they read from outside, in the order of first use. Its result is those
    of them that are used outside or not at all: one alone, or several in a tuple, in order.
    `name` is the new computation's. Control edges to the outside go to the call.
    """
    members = list(dict.fromkeys(expect.many(instructions, Instruction, "the instructions")))
    if not members:
        raise EditError("there are no instructions to outline")
    if opcode not in ("call", "fusion"):
        raise EditError(f"the opcode must be 'call' or 'fusion', not {opcode!r}")
    kind = expect.one(fusion_kind, str, "fusion_kind")
    row, texts = (FUSION, {"kind": kind}) if opcode == "fusion" else (CALL, {})
    arguments.updated_attributes(row, NO_ATTRIBUTES, texts)
    parent = preconditions.require_parent(members[0])
    module = callers.module_of(parent)
    body = Computation(checked_name(name or f"outlined_{row}"), thread=parent.thread)
    if is_async_wrapped(parent):
        raise EditError(f"cannot outline from %{parent.name}: an async-start wraps it as it is")
    for member in members:
        preconditions.require_member(parent, member)
        _require_movable(member, into_fusion=row is FUSION or is_fused(parent))
    members, inside = ordering.in_order(members), set(members)
    inputs = _outside((o for member in members for o in member.operands), inside)
    earlier = _outside((p for member in members for p in member.control_predecessors), inside)
    later = _outside((s for member in members for s in member.control_successors), inside)
    readers = {member: _outside(member.users, inside) for member in members}
    outputs = [m for m in members if readers[m] or not m.user_count or m is parent.root]
    callers.passable(inputs + outputs, parent, "cannot outline")
    _require_whole_operations([*members, *(u for each in readers.values() for u in each)], inside)
    _require_convex(members, inside)

    waiting = [*later, *(user for users in readers.values() for user in users)]
    waiting += filter(None, [following(members[-1])])
    anchor = ordering.in_order(waiting)[0] if waiting else None
    parameters = {value: body.add("parameter", value.shape) for value in inputs}
    unchecked.move(members, body, parameters)
    body.root = outputs[0] if len(outputs) == 1 else add_tuple(body, outputs, None)
    unchecked.adopt(module, body)
    for value, parameter in parameters.items():
        unchecked.inherit_name(parameter, value)
    site = parent.add(row, body.root.shape, inputs, calls=[body], attributes=texts, before=anchor)
    unchecked.inherit_metadata(site, outputs[-1])
    for predecessor in earlier:
        site.add_control_predecessor(predecessor)
    for index, output in enumerate(outputs):
        if readers[output] or output is parent.root:
            result = site if len(outputs) == 1 else add_element(site, index, anchor)
            unchecked.set_attribute(result, "sharding", output.attributes.text("sharding"))
            unchecked.inherit_metadata(result, output)
            unchecked.redirect(output, result, readers[output])
    for successor in later:
        successor.add_control_predecessor(site)
    return site


def _outside(instructions: Iterable[Instruction], inside: Set[Instruction]) -> list[Instruction]:
    return [each for each in dict.fromkeys(instructions) if each not in inside]


def _require_movable(member: Instruction, *, into_fusion: bool) -> None:
    refusal, opcode = f"cannot outline %{member.name}", member.opcode
    if opcode.flow is Flow.PARAMETER:
        raise EditError(f"{refusal}: it is a parameter. Leave it out, and it is passed in.")
    is_control = opcode.call_context is CallContext.CONTROL_FLOW or opcode == "domain"
    if into_fusion and (is_control or opcode.phase is not Phase.WHOLE or member.has_side_effect):
        raise EditError(f"{refusal}: XLA does not fuse this {opcode}")


def _require_whole_operations(instructions: list[Instruction], inside: Set[Instruction]) -> None:
    """Refuse to part an update or a done from what it continues, even through a loop's state."""
    for each in instructions:
        if each.opcode.is_continuation and (each in inside) != (each.operand(0) in inside):
            raise EditError(f"cannot outline only one of %{each.name} and %{each.operand(0).name}")


def _require_convex(members: list[Instruction], inside: Set[Instruction]) -> None:
    """Refuse members if a path leads out of them and back in, so that no one call can be both.

    A search in either direction would tell. They take turns, and the shorter one decides.
    """
    first, last = members[0], members[-1]
    backward = _ways_back_in(members, inside, prerequisites, first.comes_before)
    forward = _ways_back_in(members, inside, _dependants, lambda each: each.comes_before(last))
    for pair in zip(backward, forward, strict=False):
        for between in filter(None, pair):
            raise EditError(f"cannot outline without %{between.name}, which is between two of them")


def _ways_back_in(
    members: list[Instruction],
    inside: Set[Instruction],
    neighbours: Callable[[Instruction], Iterable[Instruction]],
    is_near: Callable[[Instruction], bool],
) -> Iterator[Instruction | None]:
    """Search outwards. For each edge, yield its outsider if it leads back in, or else `None`."""
    pending, seen = list(members), set(inside)
    for instruction in pending:  # grows
        for other in neighbours(instruction):
            yield instruction if other in inside and instruction not in inside else None
            if other not in seen and is_near(other):
                seen.add(other)
                pending.append(other)


def _dependants(instruction: Instruction) -> Iterable[Instruction]:
    return chain(users_of(instruction), instruction.control_successors)
