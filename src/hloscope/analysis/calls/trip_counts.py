"""How many times a `while` runs its body: XLA's `WhileLoopTripCountAnnotator`, read or redone.

>>> module = hloscope.loads('''
... body {
...   i = s32[] parameter(0)
...   two = s32[] constant(2)
...   ROOT next = s32[] add(i, two)
... }
... condition {
...   j = s32[] parameter(0)
...   nine = s32[] constant(9)
...   ROOT again = pred[] compare(j, nine), direction=LT
... }
... ENTRY main {
...   zero = s32[] constant(0)
...   ROOT loop = s32[] while(zero), body=body, condition=condition
... }''')
>>> hloscope.RunCounts(module).trip_count(module.entry.root)
5

An optimized loop carries the answer in its backend config. For any other, the
counter that `scan` and `fori_loop` make is recognised: it starts at a constant,
moves by a constant and is compared with a constant. Each loop costs a bounded
number of steps.
"""

from __future__ import annotations

import re
from typing import Final

from hloscope.analysis import provenance
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import TUPLES, CallStack, EdgeKind, FlowEdge, Invocation, Visit
from hloscope.ir.element_formats import integer_range, is_integer
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ADD, CALL, COMPARE, PARAMETER, SUBTRACT
from hloscope.ir.shape import Index, Shape
from hloscope.ir.verify import is_well_formed
from hloscope.ir.walks import only_site

# Proto JSON leaves out a zero, so `"known_trip_count":{}` means no trips.
_ANNOTATION: Final = re.compile(
    r'known_trip_count\\?"\s*:\s*\{\s*(?:\\?"n\\?"\s*:\s*\\?"?([0-9]{1,19})\\?"?\s*)?\}'
)
_INTEGER: Final = re.compile(r"\s*[-+]?[0-9]{1,20}\s*")
_MIRRORED: Final = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE", "NE": "NE"}
_MOST_STEPS: Final = 500

# These keep the number as it is, and each position has at most one. A walk along them from a
# loop's body or condition ends at the `while` if it finds a part of the state.
_SAME_NUMBER: Final = TUPLES | {
    EdgeKind.FORWARD,
    EdgeKind.COPY,
    EdgeKind.CALL,
    EdgeKind.FUSION,
    EdgeKind.PARAMETER,
}


def trip_count(loop: Instruction) -> int | None:
    """Return how many times a `while` runs its body, or `None` unless that is certain."""
    annotation = _ANNOTATION.search(loop.attributes.text("backend_config") or "")
    if annotation is not None:
        return int(annotation.group(1) or 0)
    if not is_well_formed(loop.parent.module):
        return None  # Values cannot be followed through shapes that do not match.
    test = _origin(Position(loop.while_condition.root), (Invocation(loop, 1),))
    if test is None or test.position.instruction.opcode is not COMPARE:
        return None
    direction = test.position.instruction.attributes.text("direction") or ""
    left, right = _operand_origin(test, 0), _operand_origin(test, 1)
    if direction not in _MIRRORED or left is None or right is None:
        return None
    trips = _count(loop, left.position, direction, right.position)
    if trips is not None:
        return trips
    return _count(loop, right.position, _MIRRORED[direction], left.position)


def _origin(position: Position, call_stack: CallStack) -> Visit | None:
    """Return where the number at a position is computed, or `None` if that is too far away."""
    walk = provenance.walk_back(
        position, call_stack, follow=_SAME_NUMBER, limit=_MOST_STEPS, step=_certain_sources
    )
    return None if walk.hit_limit else walk.ends[0]


def _certain_sources(position: Position, call_stack: CallStack) -> list[FlowEdge]:
    """Return the sources, but leave the loop's own computation only if one `call` runs it."""
    if position.instruction.opcode is PARAMETER and not call_stack:
        site = only_site(position.instruction.parent)
        if site is None or site.opcode is not CALL:
            return []
    return provenance.sources(position, call_stack)


def _operand_origin(user: Visit, number: int) -> Visit | None:
    return _origin(Position(user.position.instruction.operand(number)), user.call_stack)


def _next_state(loop: Instruction, index: Index) -> Visit | None:
    """Return the origin of what the body returns for this part of the state."""
    return _origin(Position(loop.while_body.root, index), (Invocation(loop, 0),))


def _count(loop: Instruction, counter: Position, direction: str, bound: Position) -> int | None:
    """Return the trips of a loop that goes on while `counter direction bound` holds."""
    if counter.instruction is not loop:
        return None
    first, step, limit = _initial(counter), _increment(counter), _invariant(loop, bound)
    if first is None or step is None or limit is None:
        return None
    trips = _solve(first, step, direction, limit)
    return trips if trips is not None and _fits(counter.shape, first + trips * step) else None


def _solve(first: int, step: int, direction: str, limit: int) -> int | None:
    """Return after how many steps the comparison with `limit` fails, or `None` if it never does."""
    if direction == "NE":
        if first == limit:
            return 0
        if step == 0 or (limit - first) % step or (limit - first) // step < 0:
            return None
        return (limit - first) // step
    sign = 1 if direction.startswith("L") else -1
    distance = sign * (limit - first) + (1 if direction.endswith("E") else 0)
    if distance <= 0:
        return 0
    return -(-distance // (sign * step)) if sign * step > 0 else None


def _fits(shape: Shape, value: int) -> bool:
    """Return whether a counter of this shape reaches `value` without wrapping around."""
    least, greatest = integer_range(shape.element_type)
    return least <= value <= greatest


def _increment(counter: Position) -> int | None:
    """Return what each trip adds to a part of a loop's state, if that is a constant."""
    loop = counter.instruction
    update = _next_state(loop, counter.index)
    if update is None or (opcode := update.position.instruction.opcode) not in (ADD, SUBTRACT):
        return None
    left, right = _operand_origin(update, 0), _operand_origin(update, 1)
    if left is None or right is None:
        return None
    if opcode is ADD and right.position == counter:
        left, right = right, left
    amount = _invariant(loop, right.position) if left.position == counter else None
    return amount if amount is None or opcode is ADD else -amount


def _invariant(loop: Instruction, origin: Position) -> int | None:
    """Return the number of a constant, or of constant state that the body returns unchanged."""
    if origin.instruction is not loop:
        return _integer(origin.instruction)
    update = _next_state(loop, origin.index)
    return _initial(origin) if update is not None and update.position == origin else None


def _initial(state: Position) -> int | None:
    """Return the constant that a part of the state starts as, perhaps passed down by calls."""
    origin = _origin(Position(state.instruction.operand(0), state.index), ())
    return None if origin is None else _integer(origin.position.instruction)


def _integer(instruction: Instruction) -> int | None:
    """Return the number of a constant that is one integer, or else `None`."""
    literal = instruction.literal if is_integer(instruction.shape.element_type) else None
    return int(literal) if literal is not None and _INTEGER.fullmatch(literal) else None
