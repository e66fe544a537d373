"""The new state of a kept loop, and a condition under which it still ends.

The state has the old elements that remain, then the inputs that the body has gained, then the
body's loose ends. A loop that has lost any part of what ended it gets a counter of its own, or
runs no trips.
"""

from __future__ import annotations

from hloscope.analysis.calls.trip_counts import trip_count
from hloscope.ir import unchecked
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ADD, COMPARE
from hloscope.ir.shape import array_shape, tuple_shape
from hloscope.shrinking.body import Body
from hloscope.shrinking.calls import argument, pick_loose_ends

_COUNTER = array_shape("s32")
_PREDICATE = array_shape("pred")
_DEFAULT_TRIPS = 2  # a compiler replaces a loop of fewer trips with its body
_MOST_TRIPS = 2**31 - 1


def open_state(body: Body, loop: Instruction) -> None:
    """Start a loop's body or condition with its parameter, as the old elements that remain."""
    parameter, left = body.original.parameter(0), body.plan.states[loop]
    body.copy(parameter, [])
    body.reshape(parameter, tuple_shape(parameter.shape.elements[n] for n in left), left)


def stop_at_once(condition: Body) -> Instruction:
    """Return a root for a condition under which the loop runs no trips."""
    return condition.draft.constant(_PREDICATE)


def copy_loop(caller: Body, loop: Instruction, body: Body, condition: Body) -> None:
    """Finish the body and the condition of a loop whose state may change, and append the loop."""
    plan, initial = caller.plan, loop.operand(0)
    left = plan.states[loop]
    old_state, old_root = body.original.parameter(0), body.original.root
    has_control = plan.has_control(loop)
    counts = not (has_control or plan.style.is_bare)

    updates = [None if old_root is old_state else body.find(old_root, (n,)) for n in left]
    ends = [] if plan.style.is_bare else body.loose_ends([each for each in updates if each])
    is_idle = not (any(updates) or ends or counts or old_root in plan.postponed)
    inputs = list(body.inputs)
    if not is_idle:
        pairs = zip(updates, left, strict=True)
        nexts = [update or body.value(old_state, (number,)) for update, number in pairs]

    firsts = [argument(caller, body, each, [initial]) for each in inputs]
    firsts += [caller.missing(each.shape) for each in ends]
    firsts += [caller.draft.constant(_COUNTER)] if counts else []
    shapes = [loop.shape.elements[number] for number in left]
    shape = tuple_shape([*shapes, *(each.shape for each in firsts)])
    test = condition.value(condition.original.root) if has_control else None
    for callee in (body, condition):
        callee.reshape(callee.original.parameter(0), shape, left)

    root = state = body.copies[old_state]
    if not is_idle:
        nexts += [*inputs, *ends, *([_next_count(body, state)] if counts else [])]
        is_postponed = old_root in plan.postponed
        root = body.copy_tuple(old_root, nexts, left) if is_postponed else body.draft.tuple(nexts)
    body.draft.finish([state, *inputs], root)
    body.draft.pack(inputs, state, len(left))

    tested = condition.copies[condition.original.parameter(0)]
    if test is None:
        test = _count_test(condition, tested, loop) if counts else stop_at_once(condition)
    condition.draft.finish([tested], test)

    callees = [body.draft.computation, condition.draft.computation]
    copy = caller.copy(loop, [_initial_state(caller, initial, left, firsts)], callees)
    caller.reshape(loop, shape, left)
    if not has_control:
        forget_trip_count(copy)
    pick_loose_ends(caller, loop, len(left) + len(inputs), len(ends))


def forget_trip_count(loop: Instruction) -> None:
    """Drop the backend config, whose trip count a compiler trusts over the condition."""
    unchecked.set_attribute(loop, "backend_config", None)


def _initial_state(
    caller: Body, initial: Instruction, left: list[int], more: list[Instruction]
) -> Instruction:
    is_postponed = initial in caller.plan.postponed
    if not (is_postponed or more) and len(left) == len(initial.shape.elements):
        return caller.value(initial)
    values = [*(caller.value(initial, (number,)) for number in left), *more]
    return caller.copy_tuple(initial, values, left) if is_postponed else caller.draft.tuple(values)


def _count(callee: Body, state: Instruction) -> Instruction:
    return callee.draft.element(state, len(state.shape.elements) - 1)


def _next_count(body: Body, state: Instruction) -> Instruction:
    return body.draft.add(ADD, _COUNTER, [_count(body, state), body.draft.constant(_COUNTER, "1")])


def _count_test(condition: Body, state: Instruction, loop: Instruction) -> Instruction:
    trips = min(trip_count(loop) or _DEFAULT_TRIPS, _MOST_TRIPS)
    operands = [_count(condition, state), condition.draft.constant(_COUNTER, str(trips))]
    return condition.draft.add(COMPARE, _PREDICATE, operands, {"direction": "LT"})
