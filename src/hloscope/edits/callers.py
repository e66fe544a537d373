"""Who calls a computation whose signature is to change, and whether they can follow."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import Enum

from hloscope import frameworks
from hloscope.edits.common.constraints import (
    UNKNOWN_ATTRIBUTE,
    has_buffer_shape,
    is_in_flight,
    is_shard_map,
    is_unreadable,
)
from hloscope.edits.common.loop_config import can_renumber_config
from hloscope.edits.common.tuple_masks import PER_LEAF_ATTRIBUTES
from hloscope.errors import EditError, HloError
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect, preconditions
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CALL, CONDITIONAL, FUSION, TUPLE, WHILE
from hloscope.ir.semantics.problems import Level, problems
from hloscope.ir.shape import Shape, tuple_shape
from hloscope.ir.walks import is_async_wrapped, sites_calling

_READ_BY_EDITS = (*PER_LEAF_ATTRIBUTES, "frontend_attributes", "output_to_operand_aliasing")


class Role(Enum):
    """How a computation gets its arguments, and where its result goes."""

    FUNCTION = "a function"
    """The entry, what a `call` or a `fusion` runs, or what nothing calls."""
    BODY = "a loop's body"
    CONDITION = "a loop's condition"
    BRANCH = "a branch"


def module_of(computation: Computation) -> Module:
    """Return the computation's module. Outside one, nothing knows its callers."""
    try:
        return computation.module
    except HloError as error:
        raise EditError(str(error)) from None


def role_of(computation: Computation, refusal: str) -> Role:
    """Return the one role that a computation has. Each of its callers must be able to change."""
    module_of(computation)
    roles: dict[Role, None] = {}
    for site in computation.call_sites:
        require_editable(site, refusal)
        if site.opcode is WHILE:
            roles[Role.BODY if site.while_body is computation else Role.CONDITION] = None
        else:
            roles[Role.BRANCH if site.opcode is CONDITIONAL else Role.FUNCTION] = None
    if len(roles) > 1:
        both = " and ".join(role.value for role in roles)
        raise EditError(
            f"{refusal}: %{computation.name} is called as {both}. "
            "Run passes.flatten_call_graph() first."
        )
    require_readable([computation.root, *computation.parameters], refusal)
    return next(iter(roles), Role.FUNCTION)


def require_editable(site: Instruction, refusal: str) -> None:
    """Refuse a call site that cannot take other operands or give another result."""
    if site.opcode not in (CALL, FUSION, WHILE, CONDITIONAL):
        callee = site.called_computations[0]
        raise EditError(
            f"{refusal}: the {site.opcode} %{site.name} fixes the signature of %{callee.name}"
        )
    if site.opcode is CALL and (is_shard_map(site) or site.attributes.get("is_composite")):
        kind = "a shard_map" if is_shard_map(site) else "a composite"
        raise EditError(f"{refusal}: %{site.name} is {kind}, whose signature XLA relies on")
    if is_async_wrapped(site.parent):
        raise EditError(f"{refusal}: an async-start wraps %{site.name}, and fixes its signature")
    for problem in problems(site, Level.FORM | Level.SHAPES):
        raise EditError(f"{refusal}: {problem}")
    require_readable([site], refusal)
    for value in (*site.operands, *(callee.root for callee in site.called_computations)):
        if is_in_flight(value) or (value.user_count > 1 and _is_unfinished(value)):
            raise EditError(
                f"{refusal}: %{site.name} carries %{value.name}, which has not finished"
            )
    if site.opcode is WHILE:
        if site.while_body is site.while_condition:
            raise EditError(f"{refusal}: the body of %{site.name} is also its condition")
        if not can_renumber_config(site):
            raise EditError(f"{refusal}: the backend config of %{site.name} cannot be read")
    for callee in site.called_computations if site.opcode in (WHILE, CONDITIONAL) else ():
        require_readable([callee.root, *callee.parameters], refusal)


def require_readable(instructions: Iterable[Instruction], refusal: str) -> None:
    """Refuse instructions that may say things about their elements which an edit would outdate."""
    for each in instructions:
        is_reshaped = each.parameter_number is not None or each.opcode in (CALL, FUSION, WHILE)
        if (is_reshaped or each.opcode is CONDITIONAL) and each.attributes.has_unknown:
            raise EditError(f"{refusal}: %{each.name} would change, and {UNKNOWN_ATTRIBUTE}")
        for key in _READ_BY_EDITS:
            if is_unreadable(each, key):
                raise EditError(f"{refusal}: the {key} of %{each.name} cannot be read")
        hints = each.attributes.get("frontend_attributes", {})
        if each.called_computations and frameworks.SHARDY_SHARDING in hints:
            raise EditError(f"{refusal}: %{each.name} has a Shardy sharding for each result")


def passable(values: object, computation: Computation, refusal: str) -> list[Instruction]:
    """Return `values`, which must be instructions of `computation` that may be passed on."""
    found = expect.many(values, Instruction, "the values")
    for value in found:
        preconditions.require_member(computation, value)
        if _is_unfinished(value):
            raise EditError(f"{refusal}: %{value.name} has not finished. Use its done.")
        if has_buffer_shape(value):
            raise EditError(f"{refusal}: %{value.name} is a buffer, which may have only one writer")
        require_room_in_tuple(value.shape, refusal)
    return found


def require_room_in_tuple(shape: Shape, refusal: str) -> None:
    """Refuse a shape that is nested too deep to be an element of a tuple."""
    try:
        tuple_shape([shape])
    except HloError as error:
        raise EditError(f"{refusal}: {error}") from None


def _is_unfinished(value: Instruction) -> bool:
    """Return whether this is an operation in flight, or a `tuple` that carries one."""
    return any(map(is_in_flight, value.operands if value.opcode is TUPLE else [value]))


def unshare(sites: Collection[Instruction]) -> bool:
    """Give every other caller of what `sites` call a copy. Return whether there was any.

    The originals stay with `sites`, so the instructions that the user holds are the ones edited.
    """
    chosen, copied = set(sites), False
    for callee in dict.fromkeys(each for site in sites for each in site.called_computations):
        others = [site for site in sites_calling(callee) if site not in chosen]
        # Half go to each of two copies, or editing each of many callers would be quadratic.
        for half in filter(None, (others[: len(others) // 2], others[len(others) // 2 :])):
            copy, copied = unchecked.adopt_own_copy(callee), True
            for site in half:
                site.replace_callee(callee, copy)
    return copied


def remaining(numbers: Iterable[object], count: int, what: str, refusal: str) -> list[int]:
    """Return the numbers below `count` that are not among `numbers`, which must all be."""
    gone = {expect.integer(number, f"the number of {what}") for number in numbers}
    for number in sorted(gone):
        if not 0 <= number < count:
            raise EditError(f"{refusal}: {number} is not the number of {what}. There are {count}.")
    return [number for number in range(count) if number not in gone]
