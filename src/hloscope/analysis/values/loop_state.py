"""What an element of a loop's state starts as, and what each trip replaces it with.

>>> module = hloscope.loads('''
... body {
...   state = (pred[], f32[8]) parameter(0)
...   flag = pred[] get-tuple-element(state), index=0
...   flipped = pred[] not(flag)
...   kept = f32[8] get-tuple-element(state), index=1
...   ROOT next = (pred[], f32[8]) tuple(flipped, kept)
... }
... condition {
...   seen = (pred[], f32[8]) parameter(0)
...   ROOT again = pred[] get-tuple-element(seen), index=0
... }
... ENTRY main {
...   start = (pred[], f32[8]) parameter(0)
...   ROOT loop = (pred[], f32[8]) while(start), body=body, condition=condition
... }''')
>>> for state in hloscope.trace(module, "loop").loops:
...     print(state.position, state.initial[0].position, [new.position for new in state.updates])
loop{0} start{0} ['flipped']
loop{1} start{1} []

An element of the state is a position of the `while`.
"""

from __future__ import annotations

from hloscope.analysis.position import Position
from hloscope.analysis.provenance import Invocation
from hloscope.analysis.values.routes import Routes, Search, in_any_call, in_call
from hloscope.ir.opcodes import WHILE


def is_loop_state(position: Position) -> bool:
    """Return whether this is a position of a `while`."""
    return position.instruction.opcode is WHILE


def initial_values(routes: Routes, state: Position) -> list[Position]:
    """Return the positions that define the state's first value, or the other state that it is."""
    initial = Position(state.instruction.operand(0), state.index)
    search = Search(routes, in_any_call([initial]), forwards=False, stop=is_loop_state)
    return search.end_positions()


def loop_updates(routes: Routes, states: list[Position]) -> dict[Position, list[Position]]:
    """Return what the body puts in place of each state, or nothing if that is the state itself.

    Inner loops are settled first, so that the search of a body never has to enter them.
    """
    if not states:
        return {}
    involved = Search(routes, in_any_call(states), forwards=False).visited_positions()
    callees_first = states[0].instruction.parent.module.post_order()
    order = {computation: number for number, computation in enumerate(callees_first)}
    updates: dict[Position, list[Position]] = {}
    for state in sorted(filter(is_loop_state, involved), key=lambda p: order[p.instruction.parent]):
        returned = _returned_by_body(routes, state, updates)
        updates[state] = [] if returned == [state] else returned
    return updates


def _returned_by_body(
    routes: Routes, state: Position, updates: dict[Position, list[Position]]
) -> list[Position]:
    """Return the origins of the next state: new values, changing inner state or the loop's own."""
    loop = state.instruction

    def stop(position: Position) -> bool:
        return position.instruction is loop or bool(updates.get(position))

    start = in_call(Invocation(loop, 0), Position(loop.while_body.root, state.index))
    return Search(routes, [start], forwards=False, stop=stop, skip_callees=updates).end_positions()
