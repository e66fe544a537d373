"""Adds and removes parameters, through every caller."""

from __future__ import annotations

from collections.abc import Mapping
from typing import SupportsIndex

from hloscope.edits import callers
from hloscope.edits.callers import Role
from hloscope.edits.common.tuples import add_element
from hloscope.edits.elements import (
    Element,
    element_like,
    operand_sender,
    receive_less,
    receive_more,
    require_unread,
    send_less,
    send_more,
    width,
)
from hloscope.edits.loops import widen_body, widen_loop
from hloscope.edits.unused import drop_parameters, tidy_fusions
from hloscope.errors import EditError
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect, ordering, preconditions
from hloscope.ir.editing.names import checked_name
from hloscope.ir.editing.signature import header_with_parameters
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, WHILE
from hloscope.ir.shape import Shape
from hloscope.ir.walks import following, module_order
from hloscope.wording import listing


def add_parameter(
    computation: Computation,
    source: Instruction | Shape | str | Mapping[Instruction, Instruction],
    *,
    name: str | None = None,
) -> Instruction:
    """Pass one more value into a computation, and return the instruction that holds it there.

    That is a last parameter, or in a loop or a branch a last element of the parameter.
    `source` says where the value comes from:

    - An instruction further out: it is passed down through every call, fusion, loop and branch.
    - A shape: the entry gains a parameter, which is passed down likewise.
    - A mapping from each of the computation's `call_sites` to its argument.
    """
    expect.one(computation, Computation, "the computation")
    refusal = f"cannot add a parameter to %{computation.name}"
    label = None if name is None else checked_name(name)
    inside: dict[Computation, Instruction] = {}
    given: dict[Instruction, Instruction] = {}
    if isinstance(source, Mapping):
        roles = {computation: callers.role_of(computation, refusal)}
        given = _arguments(computation, source, refusal)
        added = element_like(next(iter(given.values())))
    elif isinstance(source, Instruction):
        inside[preconditions.require_parent(source)] = source
        roles = _way_up(computation, source, refusal)
        added = element_like(source)
    else:
        added = Element(expect.shape(source))
        callers.require_room_in_tuple(added.shape, refusal)
        roles = _way_up(computation, None, refusal)
    sites = sorted({site for each in roles for site in each.call_sites}, key=module_order)
    if isinstance(source, Instruction):
        for site in sites:
            if site.parent is source.parent:
                preconditions.plan_move([source], [site])
    loops = [site for site in sites if site.opcode is WHILE]
    shared = {each for loop in loops for each in loop.called_computations} - roles.keys()
    for site in sites:  # a copy of such a computation would have a call site that nobody knew of
        if site.parent in shared:
            raise EditError(
                f"{refusal}: %{site.name} is inside another of its callers. "
                "Run passes.flatten_call_graph() first."
            )

    callers.unshare(loops)
    changing = {loop.while_body: Role.BODY for loop in loops} | roles
    for each, role in changing.items():
        inside[each] = _take(each, role, added, label if each is computation else None)
    for condition in dict.fromkeys(loop.while_condition for loop in loops):
        if condition not in roles:
            receive_more(condition.parameter(0), [added])
    for site in sites:
        _pass(site, given.get(site) or inside[site.parent], added, roles)
    return inside[computation]


def _arguments(
    computation: Computation, given: Mapping[Instruction, Instruction], refusal: str
) -> dict[Instruction, Instruction]:
    """Return the argument of each call site, in the module's order."""
    sites = computation.call_sites
    if not sites:
        raise EditError(f"{refusal}: nothing calls it, so give a shape instead of arguments")
    if set(given) != set(sites):
        names = listing([f"%{site.name}" for site in sites])
        raise EditError(f"{refusal}: give one argument for each of {names}, and no other")
    for site in sites:
        [value] = callers.passable([given[site]], site.parent, refusal)
        first = given[sites[0]]
        if not value.shape.compatible(first.shape):
            raise EditError(f"{refusal}: %{value.name} and %{first.name} differ in shape")
        for needed in ordering.in_the_way([value], site):
            if needed in given:
                raise EditError(
                    f"{refusal}: %{value.name} needs %{needed.name}, "
                    f"which does not come before %{site.name}"
                )
    return {site: given[site] for site in sites}


def _way_up(start: Computation, value: Instruction | None, refusal: str) -> dict[Computation, Role]:
    """Return `start` and all that calls it, however indirectly, up to where `value` is."""
    home = None if value is None else value.parent
    if value is not None:
        callers.passable([value], value.parent, refusal)
        if home is start:
            raise EditError(f"{refusal}: %{value.name} is in it already")
    roles: dict[Computation, Role] = {}
    pending, is_reached = [start], value is None
    for computation in pending:  # grows
        if computation is home:
            is_reached = True
        elif computation not in roles:
            roles[computation] = callers.role_of(computation, refusal)
            pending += computation.callers
    if value is not None and (not is_reached or start.module.entry in roles):
        raise EditError(
            f"{refusal}: it can run without going through %{value.parent.name}, which has "
            f"%{value.name}. Give an argument for each call site instead."
        )
    return roles


def _take(computation: Computation, role: Role, added: Element, name: str | None) -> Instruction:
    """Make a computation take one more value, and return the instruction that holds it."""
    if role is Role.FUNCTION:
        if computation.is_entry:
            kept = range(computation.parameter_count)
            header = header_with_parameters(computation, kept, [added.shape])
            unchecked.set_header(computation.module, header)
        return unchecked.append_parameter(computation, added.shape, name or "parameter")
    if role is Role.BODY:
        [element] = widen_body(computation, [added])
    else:
        parameter = computation.parameter(0)
        index = width(parameter.shape)
        receive_more(parameter, [added])
        element = add_element(parameter, index, following(parameter))
    if name is not None:
        element.rename(name)
    return element


def _pass(
    site: Instruction, value: Instruction, added: Element, takers: Mapping[Computation, Role]
) -> None:
    if site.opcode is WHILE:
        widen_loop(site, [value], [added])
    elif site.opcode is CONDITIONAL:
        for number, branch in enumerate(site.branch_computations, 1):
            if branch in takers:
                send_more(operand_sender(site, number), [value], [added])
    else:
        ordering.move_before(site.parent, ordering.in_the_way([value], site), site)
        unchecked.set_operands(site, [*site.operands, value])


def remove_parameter(computation: Computation, *numbers: SupportsIndex) -> None:
    """Remove unused parameters, and the argument that each caller passes. Later ones move up.

    For a branch, the numbers are those of its parameter's elements. A donation of a parameter of
    the entry goes with it, with a warning.
    """
    expect.one(computation, Computation, "the computation")
    refusal = f"cannot remove a parameter of %{computation.name}"
    role = callers.role_of(computation, refusal)
    if role is Role.BRANCH:
        _remove_from_branch(computation, numbers, refusal)
        return
    if role is not Role.FUNCTION:
        raise EditError(f"{refusal}: it is {role.value}. Use remove_loop_state().")
    kept = callers.remaining(numbers, computation.parameter_count, "a parameter", refusal)
    staying = set(kept)
    removed = [each for number, each in enumerate(computation.parameters) if number not in staying]
    for parameter in removed:
        if parameter is computation.root:
            raise EditError(f"{refusal}: %{parameter.name} is its result")
        if parameter.user_count:
            users = listing([f"%{user.name}" for user in parameter.users])
            raise EditError(f"{refusal}: %{parameter.name} is still used by {users}")
    if not removed:
        return
    if computation.is_entry:
        unchecked.set_header(computation.module, header_with_parameters(computation, kept, []))
    tidy_fusions(drop_parameters(computation, removed))


def _remove_from_branch(
    branch: Computation, numbers: tuple[SupportsIndex, ...], refusal: str
) -> None:
    parameter = branch.parameter(0)
    kept = callers.remaining(numbers, len(parameter.shape.elements), "an element", refusal)
    if not numbers:
        return
    require_unread(parameter, kept, refusal)
    receive_less(parameter, kept)
    for site in branch.call_sites:
        for number, each in enumerate(site.branch_computations, 1):
            if each is branch:
                send_less(operand_sender(site, number), kept)
