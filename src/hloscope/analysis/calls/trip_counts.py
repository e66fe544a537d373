"""How many times a `while` runs its body: XLA's `WhileLoopTripCountAnnotator`, read or redone.

An optimized loop carries the answer in its backend config. For any other, the
counter that `scan` and `fori_loop` make is recognised: it starts at a constant,
moves by a constant and is compared with a constant. Each loop costs a bounded
number of steps.
"""

from __future__ import annotations

import re
from typing import Final, final

from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ADD, COMPARE, CONSTANT, COPY, SUBTRACT, Flow
from hloscope.ir.shape import ELEMENT_BITS, Index, Shape
from hloscope.ir.verify import is_well_formed

# Proto JSON leaves out a zero, so `"known_trip_count":{}` means no trips.
_ANNOTATION: Final = re.compile(
    r'known_trip_count\\?"\s*:\s*\{\s*(?:\\?"n\\?"\s*:\s*\\?"?([0-9]{1,19})\\?"?\s*)?\}'
)
_INTEGER: Final = re.compile(r"\s*[-+]?[0-9]{1,20}\s*")
_MIRRORED: Final = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE", "NE": "NE"}
_MOST_STEPS: Final = 500


def trip_count(loop: Instruction) -> int | None:
    """The trips of a `while`, or `None` unless they are certain."""
    annotation = _ANNOTATION.search(loop._attributes.text("backend_config") or "")
    if annotation is not None:
        return int(annotation.group(1) or 0)
    if not is_well_formed(
        loop.parent.module
    ):  # values cannot be followed through ill-fitting shapes
        return None
    test = _origin(loop._callees[1].root, (), ())
    if test.instruction._opcode is not COMPARE:
        return None
    direction = test.instruction._attributes.text("direction") or ""
    if direction not in _MIRRORED:
        return None
    left, right = test.operand(0), test.operand(1)
    trips = _count(loop, left, direction, right)
    return trips if trips is not None else _count(loop, right, _MIRRORED[direction], left)


@final
class _Origin:
    """Where a value is made, and the calls and fusions that were entered to get there."""

    def __init__(self, instruction: Instruction, index: Index, sites: tuple[Instruction, ...]):
        self.instruction: Final = instruction
        self.index: Final = index
        self.sites: Final = sites

    def operand(self, number: int) -> _Origin:
        return _origin(self.instruction._operands[number], (), self.sites)

    def is_state(self) -> bool:
        """Whether this is part of the parameter of the computation where the search began."""
        return self.instruction._opcode.flow is Flow.PARAMETER and not self.sites

    def is_state_at(self, index: Index) -> bool:
        return self.is_state() and self.index == index


def _origin(instruction: Instruction, index: Index, sites: tuple[Instruction, ...]) -> _Origin:
    """Follow a position back through everything that only passes it on."""
    for _ in range(_MOST_STEPS):
        flow = instruction._opcode.flow
        if flow is Flow.ELEMENT:
            index = (instruction._number, *index)
            instruction = instruction._operands[0]
        elif flow is Flow.TUPLE and index:
            instruction = instruction._operands[index[0]]
            index = index[1:]
        elif flow is Flow.FORWARD or instruction._opcode is COPY:
            instruction = instruction._operands[0]
        elif flow is Flow.CALL or flow is Flow.FUSION:
            sites = (*sites, instruction)
            instruction = instruction._callees[0].root
        elif flow is Flow.PARAMETER and sites:
            instruction = sites[-1]._operands[instruction._number]
            sites = sites[:-1]
        else:
            break
    return _Origin(instruction, index, sites)


def _count(loop: Instruction, counter: _Origin, direction: str, bound: _Origin) -> int | None:
    """The trips, if the loop goes on while `counter direction bound`."""
    if not counter.is_state():
        return None
    first = _initial(loop, counter.index)
    step = _step(loop, counter.index)
    limit = _invariant(loop, bound)
    if first is None or step is None or limit is None:
        return None
    trips = _solve(first, step, direction, limit)
    shape = loop._shape.subshape(counter.index)
    return trips if trips is not None and _holds(shape, first + trips * step) else None


def _solve(first: int, step: int, direction: str, limit: int) -> int | None:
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


def _holds(shape: Shape, value: int) -> bool:
    """Whether a counter of this shape reaches `value` without wrapping around."""
    size: int = 1 << ELEMENT_BITS[shape.element_type]
    if shape.element_type.startswith("u"):
        return 0 <= value < size
    return -size // 2 <= value < size // 2


def _step(loop: Instruction, index: Index) -> int | None:
    """What each trip adds to this part of the state."""
    update = _origin(loop._callees[0].root, index, ())
    opcode = update.instruction._opcode
    if opcode is not ADD and opcode is not SUBTRACT:
        return None
    left, right = update.operand(0), update.operand(1)
    if opcode is ADD and right.is_state_at(index):
        left, right = right, left
    amount = _invariant(loop, right) if left.is_state_at(index) else None
    return amount if amount is None or opcode is ADD else -amount


def _invariant(loop: Instruction, value: _Origin) -> int | None:
    """A constant of the body or condition, or one in the state that the body hands on as it is."""
    if not value.is_state():
        return _integer(value.instruction)
    kept = _origin(loop._callees[0].root, value.index, ()).is_state_at(value.index)
    return _initial(loop, value.index) if kept else None


def _initial(loop: Instruction, index: Index) -> int | None:
    """The constant that part of the state starts as, perhaps passed down by nested calls."""
    value = _origin(loop._operands[0], index, ())
    for _ in range(_MOST_STEPS):
        sites = value.instruction.parent._caller_sites
        if not value.is_state() or len(sites) != 1:
            break
        site = next(iter(sites))
        if site._opcode.flow is not Flow.CALL:
            break
        value = _origin(site._operands[value.instruction._number], value.index, ())
    return _integer(value.instruction)


def _integer(instruction: Instruction) -> int | None:
    if instruction._opcode is not CONSTANT or instruction._shape.element_type[0] not in "su":
        return None
    return int(instruction._literal) if _INTEGER.fullmatch(instruction._literal) else None
