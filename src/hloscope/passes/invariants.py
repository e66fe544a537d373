"""Loop-invariant code motion, as in XLA's `WhileLoopInvariantCodeMotion`.

It uses only public names. Inner loops go first, so a value leaves as many loops as it can.
"""

from __future__ import annotations

from hloscope import CallContext, EditError, Instruction, Module, edits
from hloscope.passes.changes import Change, Changes, Skip

# These cost less to repeat than to carry, so they move only for the sake of a user.
_CHEAP = {"bitcast", "broadcast", "constant", "iota", "reshape", "slice", "transpose"}
_CHEAP |= {"get-tuple-element", "tuple"}


def hoist_loop_invariants(module: Module) -> Changes:
    """Move what a loop's body computes alike in every iteration to before the loop.

    The results come in as new loop state. Constants, broadcasts and other cheap instructions move
    only for the sake of a user. A loop that shares its body is skipped.
    """
    movable = edits.movable_instructions(module)
    changed: list[Change] = []
    skipped: list[Skip] = []
    for loop in [i for c in module.post_order() for i in c.instructions if i.opcode == "while"]:
        needed, carried = _plan(_invariants(loop, movable))
        if not carried:
            continue
        try:
            if loop.while_body.call_site_count > 1:
                raise EditError("it shares its body, which flatten_call_graph would change")
            edits.add_loop_state(loop)  # adds nothing, but refuses a loop that cannot change
        except EditError as error:
            skipped.append(Skip(loop.name, str(error)))
            continue
        changed += [Change("hoisted", each.name, f"out of %{loop.name}") for each in carried]
        movable.update(_hoist(loop, needed, carried))
    return Changes(tuple(changed), tuple(skipped))


def _invariants(loop: Instruction, movable: set[Instruction]) -> dict[Instruction, None]:
    """Return, in order, the instructions of the body that give one value in every iteration."""
    body = loop.while_body
    state, outputs = body.parameter(0), body.root.operands if body.root.opcode == "tuple" else ()
    unchanged = {n for n, o in enumerate(outputs) if o.tuple_index == n and o.operand(0) is state}
    found: dict[Instruction, None] = {}
    for each in filter(movable.__contains__, body.instructions):
        is_unchanged_state = each.tuple_index in unchanged and each.operand(0) is state
        # Hoisted code runs even if the loop does not, and an inner loop might never end.
        always_ends = each.opcode.call_context is not CallContext.CONTROL_FLOW
        is_derived = always_ends and all(operand in found for operand in each.operands)
        if (is_unchanged_state or is_derived) and each is not body.root:
            found[each] = None
    return found


def _plan(invariants: dict[Instruction, None]) -> tuple[list[Instruction], list[Instruction]]:
    """Return what to compute before the loop, and which of that the body still needs."""
    leaving: set[Instruction] = set()  # what the body can do without, once `carried` is passed in
    needed: set[Instruction] = set()
    carried: list[Instruction] = []
    for each in reversed(invariants):
        is_wanted = not leaving.issuperset(each.users)
        is_costly = each.opcode not in _CHEAP
        if is_costly or not is_wanted:
            leaving.add(each)
        if is_costly and is_wanted:
            carried.append(each)
        if (is_costly and is_wanted) or not needed.isdisjoint(each.users):
            needed.add(each)
    return [each for each in invariants if each in needed], carried[::-1]


def _hoist(
    loop: Instruction, needed: list[Instruction], carried: list[Instruction]
) -> list[Instruction]:
    """Copy `needed` to before the loop, and pass `carried` in. Return the new instructions."""
    state, initial = loop.while_body.parameter(0), loop.operand(0)
    outside: dict[Instruction, Instruction] = {state: initial}
    copies: list[Instruction] = []
    for each in needed:
        if each.tuple_index is not None and each.operand(0) is state and initial.opcode == "tuple":
            outside[each] = initial.operand(each.tuple_index)
        else:
            copies.append(each.clone(into=loop.parent, before=loop, mapping=outside))
    inside = edits.add_loop_state(loop, *[outside[each] for each in carried])
    for each, element in zip(carried, inside, strict=True):
        each.replace_all_uses_with(element)
    edits.remove_unused(*carried)
    return [*copies, *loop.operand(0).operands[-len(carried) :]]
