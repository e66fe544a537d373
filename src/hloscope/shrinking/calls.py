"""The new signature of the entry, or of what a call, fusion, conditional or `async-start` runs.

A callee takes the parameters that it still reads and the inputs that it has gained. It returns
the parts of its old result that remain, and after them its loose ends.
"""

from __future__ import annotations

from collections.abc import Sequence

from hloscope.analysis.position import Position
from hloscope.ir import unchecked
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, CONDITIONAL, PARAMETER
from hloscope.ir.shape import Index, tuple_shape
from hloscope.shrinking.body import Body
from hloscope.shrinking.plan import later_steps

_ALIASING = "output_to_operand_aliasing"


def finish_results(bodies: Sequence[Body]) -> tuple[list[Instruction], int]:
    """Return new roots for computations that share a result, and how many loose ends that has.

    Each branch of a conditional makes up values for the loose ends of the others.
    """
    first = bodies[0]
    plan, indices = first.plan, first.plan.results[first.original]
    returned = [[_returned(body, index) for index in indices] for body in bodies]
    ends = [body.loose_ends(values) for body, values in zip(bodies, returned, strict=True)]
    if plan.style.is_bare and not first.is_fused:
        ends = [own[-1:] if len(bodies) == 1 and not indices else [] for own in ends]
    for body, values in zip(bodies, returned, strict=True):
        for owner, loose in zip(bodies, ends, strict=True):
            values += loose if owner is body else [body.missing(each.shape) for each in loose]
    is_tuple = any(indices) or any(body.original.root in plan.postponed for body in bodies)
    left = [index[0] for index in indices if index]
    roots = []
    for body, values in zip(bodies, returned, strict=True):
        old = body.original.root
        if not (values or is_tuple) and len(bodies) == 1 and body.inputs:
            roots.append(next(reversed(body.inputs)))
        elif len(values) == 1 and not is_tuple:
            roots.append(values[0])
        elif old in plan.postponed:
            roots.append(body.copy_tuple(old, values, left))
        else:
            roots.append(body.draft.tuple(values))
    return roots, len(returned[0]) - len(indices)


def _returned(body: Body, index: Index) -> Instruction:
    root = body.original.root
    if not index and root in body.copies and not body.plan.is_read(root):
        return body.values.get(root, body.copies[root])  # in whatever shape it has now
    return body.value(root, index)


def finish_parameters(body: Body, root: Instruction) -> list[Instruction]:
    """Finish a computation with its old parameters first, in their order, and return them all."""

    def place(parameter: Instruction) -> int:
        old = body.inputs[parameter]
        return (
            len(body.original.parameters) if old is None else old.instruction.parameter_number or 0
        )

    unused = [e for e in body.inputs if body.is_fused and not e.user_count and e is not root]
    for each in unused:
        del body.inputs[each]
    parameters = sorted(body.inputs, key=place)
    body.draft.finish(parameters, root, unused)
    return parameters


def argument(
    caller: Body, callee: Body, parameter: Instruction, operands: Sequence[Instruction]
) -> Instruction:
    """Return what the caller passes for a parameter, given the operands that it used to pass."""
    old = callee.inputs[parameter]
    if old is None:
        return caller.missing(parameter.shape, parameter.attributes.text("sharding"))
    return caller.value(operands[old.instruction.parameter_number or 0], old.index)


def copy_site(caller: Body, site: Instruction, callees: Sequence[Body]) -> None:
    """Finish the callees of a kept site, and append the site with their new signature."""
    roots, loose_count = finish_results(callees)
    if site.opcode is CONDITIONAL:
        operands = [caller.value(site.operand(0))]
        for number, branch, root in zip(caller.plan.branches(site), callees, roots, strict=True):
            old = site.operand(number + 1)
            operands.append(_branch_argument(caller, branch, root, old, operands[0]))
    else:
        (callee,), olds = callees, site.operands
        parameters = finish_parameters(callee, roots[0])
        operands = [argument(caller, callee, each, olds) for each in parameters]
    copy = caller.copy(site, operands, [callee.draft.computation for callee in callees])
    result = _copy_later_steps(caller, site, roots[0]) if site.opcode is ASYNC_START else site
    _take_result(caller, result, callees[0], roots[0], loose_count)
    if _ALIASING in site.attributes and not (
        _takes_the_same(callees[0]) and caller.values.get(site) is copy
    ):
        unchecked.set_attribute(copy, _ALIASING, None)


def _takes_the_same(callee: Body) -> bool:
    """Return whether all old parameters remain, so that their numbers still hold."""
    return set(map(Position, callee.original.parameters)) <= set(callee.inputs.values())


def _copy_later_steps(caller: Body, start: Instruction, root: Instruction) -> Instruction:
    """Give a copied `async-start` its new shape, and append its updates and done. Returns that."""
    *updates, done = later_steps(start)
    last = caller.copies[start]
    taken = tuple_shape(operand.shape for operand in last.operands)
    shape = tuple_shape([taken, root.shape, *start.shape.elements[2:]])
    for update in updates:
        last = caller.copy(update, [last])
    caller.copy(done, [last])
    if shape.without_layout != start.shape.without_layout:
        for step in (start, *updates):
            caller.change(step, shape, dict.fromkeys(("sharding", "origin", _ALIASING)))
    return done


def _take_result(
    caller: Body, site: Instruction, callee: Body, root: Instruction, loose_count: int
) -> None:
    """Give a site's copy the shape of its callee's new root, and tell its readers where to look."""
    indices = caller.plan.results[callee.original]
    copy = caller.copies[site]
    if indices != [()]:
        caller.reshape(site, root.shape, [index[0] for index in indices])
    elif loose_count or not root.shape.compatible(callee.original.root.shape):
        caller.reshape(site, root.shape, [])
        if loose_count and caller.plan.is_read(site):
            caller.values[site] = caller.draft.element(copy, 0)
    pick_loose_ends(caller, site, len(indices), loose_count)


def pick_loose_ends(caller: Body, site: Instruction, first: int, count: int) -> None:
    """Make the loose ends that a site returns the caller's own. An unread site is one itself."""
    copy = caller.copies[site]
    if caller.plan.is_read(site) and copy.shape.is_tuple and first:
        for number in range(first, first + count):
            caller.draft.element(copy, number)


def _branch_argument(
    caller: Body, branch: Body, root: Instruction, old: Instruction, selector: Instruction
) -> Instruction:
    """Finish a branch, which takes exactly one parameter, and return the operand for that."""
    parameters = finish_parameters(branch, root)
    values = [argument(caller, branch, each, [old]) for each in parameters]
    if len(values) == 1:
        return values[0]
    if not values:
        branch.draft.finish([branch.draft.add(PARAMETER, selector.shape)], root)
        return selector
    packed = caller.draft.tuple(values)
    branch.draft.pack(parameters, branch.draft.prepend_parameter(packed.shape), 0)
    return packed
