"""How the steps of an asynchronous chain find each other.

An `async-update` or an `async-done` usually reads the step before it. Since JAX 0.12 that step's
value may first pass through tuples and barriers, which is how a program says what must overlap
with it. Each function costs the length of that way.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from hloscope.ir.opcodes import ASYNC_START, ASYNC_UPDATE, GET_TUPLE_ELEMENT, TUPLE, Flow
from hloscope.ir.shape import Index, Shape
from hloscope.ir.walks import users_of

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def is_async_shape(shape: Shape) -> bool:
    """Return whether a shape has the form `((operands), result, ...)`."""
    return len(shape.elements) >= 2 and shape.elements[0].is_tuple


def step_at(value: Instruction, index: Index) -> Instruction | None:
    """Return the `async-start` or `async-update` that `value` holds at `index`, if any."""
    pending = list(index[::-1])
    while True:
        opcode, operands = value._opcode, value._operands
        if opcode is GET_TUPLE_ELEMENT:
            pending.append(value._number)
        elif opcode is TUPLE and pending and 0 <= pending[-1] < len(operands):
            value = operands[pending.pop()]
            continue
        elif opcode.flow is not Flow.FORWARD:
            is_step = opcode is ASYNC_START or opcode is ASYNC_UPDATE
            return value if is_step and not pending else None
        if not operands:  # it has been removed
            return None
        value = operands[0]


def held_steps(value: Instruction) -> list[Index]:
    """Return each index at which `value` holds an `async-start` or an `async-update`."""
    parent = value._parent
    if parent is None or not parent._async_starts or not value._shape.is_tuple:
        return []
    return [index for index in _async_indices(value._shape) if step_at(value, index) is not None]


@lru_cache(maxsize=64)  # Each user of a wide tuple asks.
def _async_indices(shape: Shape) -> list[Index]:
    return [index for index in shape.indices if is_async_shape(shape.subshape(index))]


def previous_step(step: Instruction) -> Instruction:
    """Return what an update or a done continues. It must have no problem of form."""
    return step_at(step._operands[0], ()) or step._operands[0]


def chain_start(step: Instruction) -> Instruction:
    """Return the `async-start` of a step's chain. Any other instruction is returned as it is."""
    while step._opcode.is_async and step._opcode.is_continuation:
        step = previous_step(step)
    return step


def next_steps(step: Instruction) -> list[Instruction]:
    """Return the updates and dones that continue a start or an update. A valid chain has one."""
    found: list[Instruction] = []
    holders: list[tuple[Instruction, Index]] = [(step, ())]
    for holder, index in holders:  # grows
        for user in users_of(holder):
            opcode = user._opcode
            if opcode is TUPLE:
                numbers = [n for n, operand in enumerate(user._operands) if operand is holder]
                holders.extend([(user, (number, *index)) for number in numbers])
            elif opcode is GET_TUPLE_ELEMENT and index and index[0] == user._number:
                holders.append((user, index[1:]))
            elif opcode.flow is Flow.FORWARD and user._operands[0] is holder:
                holders.append((user, index))
            elif opcode.is_async and opcode.is_continuation and user._operands[0] is holder:
                found.extend([] if index else [user])
    return found
