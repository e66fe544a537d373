"""Which values the parts of an asynchronous operation pass on, and which they make.

These are the rules of XLA's `HloDataflowAnalysis` for `async-start` chains and
for the native pairs such as `copy-start` and `copy-done`. Each question costs
the length of an index.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.position import Position
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow, Forwarding, InPlace, Phase
from hloscope.ir.shape import Index, shape_at


@final
class AsyncChains:
    """What the links of `async-start` chains have to do with each other. Each is walked once."""

    def __init__(self) -> None:
        # For each update and done: its start, and how many operands earlier links have bound.
        self._histories: Final[dict[Instruction, tuple[Instruction, int]]] = {}

    def _history(self, link: Instruction) -> tuple[Instruction, int]:
        walked: list[Instruction] = []
        while link not in self._histories and continues_chain(link):
            walked.append(link)
            link = link._operands[0]
        start, bound = self._histories.get(link, (link, 0))
        for later in reversed(walked):
            bound += len(link._operands) - continues_chain(link)
            self._histories[later] = (start, bound)
            link = later
        return start, bound

    def start_of(self, link: Instruction) -> Instruction:
        """The `async-start` of the chain that `link` belongs to."""
        return self._history(link)[0]

    def wrapped_by(self, link: Instruction) -> Computation | None:
        """The computation that the chain of `link` runs; `None` if it is in no such chain."""
        start = self.start_of(link)
        return start._callees[0] if start._opcode.flow is Flow.ASYNC_START else None

    def operand_shift(self, link: Instruction) -> int:
        """What to add to one of the link's operand numbers to get the parameter's number."""
        return self._history(link)[1] - continues_chain(link)

    def bound_here(self, link: Instruction) -> list[tuple[int, Instruction]]:
        """The operands that this link gives to the wrapped computation, by parameter number."""
        own = link._operands[1:] if continues_chain(link) else link._operands
        return list(enumerate(own, self._history(link)[1]))

    def source_of(self, part: Instruction, index: Index, opaque: bool = False) -> Position | None:
        """Where a part of an asynchronous operation gets a value; `None` if it makes it.

        If the wrapped computation is `opaque`, the `async-start` makes the results.
        """
        rule = part._opcode.forwarding
        if rule is not None:
            return _native_source(part, index, rule)
        wrapped = self.wrapped_by(part)
        if wrapped is None or part._shape.subshape(index).is_tuple:
            return None
        place = (1, *index) if part._opcode.flow is Flow.ASYNC_DONE else index
        if place[0] == 1 and not opaque:
            return _leaf(wrapped.root, place[1:])
        if place[0] == 0:
            number = place[1] - self.operand_shift(part)
            if int(continues_chain(part)) <= number < len(part._operands):
                return _leaf(part._operands[number], place[2:])
        return _leaf(part._operands[0], place) if continues_chain(part) else None


def continues_chain(link: Instruction) -> bool:
    """Whether this is an `async-update` or an `async-done`."""
    flow = link._opcode.flow
    return flow is Flow.ASYNC_UPDATE or flow is Flow.ASYNC_DONE


def _native_source(instruction: Instruction, index: Index, rule: Forwarding) -> Position | None:
    depth = len(rule.into)
    operands = instruction._operands
    if index[:depth] != rule.into or not operands:
        return None
    inner = rule.out_of + index[depth:]
    operand = operands[0]
    if rule.regroups:
        if index == rule.into and instruction._shape.subshape(index).is_tuple:
            return None
        if len(operands) > 1 and not moves_slices(instruction):
            if not inner or inner[0] >= len(operands):
                return None
            operand, inner = operands[inner[0]], inner[1:]
    return None if shape_at(operand._shape, inner) is None else Position(operand, inner)


def _leaf(instruction: Instruction, index: Index) -> Position | None:
    shape = shape_at(instruction._shape, index)
    return None if shape is None or shape.is_tuple else Position(instruction, index)


def moves_slices(instruction: Instruction) -> bool:
    """Whether this is a permute from slices of operand 0 into slices of operand 1."""
    is_permute = instruction._opcode.in_place is InPlace.SLICES
    return is_permute and "slice_sizes" in instruction._attributes


def has_no_value(instruction: Instruction, index: Index, sound: bool) -> bool:
    """Whether XLA leaves this position of an asynchronous instruction without any value.

    Today's XLA does so for the tuple around a permute's operands, and for operands that
    are not bound yet. The XLA of `rules="xla"` also loses tokens in a chain, and what
    is nested in a copy or permute.
    """
    opcode = instruction._opcode
    shape = instruction._shape.subshape(index)
    rule = opcode.forwarding
    starts_permute = opcode.in_place is InPlace.SLICES
    if starts_permute and index == (0,):
        return shape.is_tuple
    if opcode.flow is Flow.ASYNC_START and len(index) > 1 and index[0] == 0 and not shape.is_tuple:
        return index[1] >= len(instruction._operands) or not (sound or shape.is_array)
    if sound:
        return False
    if rule is None:
        is_context = opcode.phase is Phase.START and bool(index) and index[0] > 1
        return not (shape.is_array or shape.is_tuple or is_context)
    if starts_permute and len(index) > 1 and index[0] == 1 and len(instruction._operands) == 1:
        return True
    if rule.regroups:
        return len(index) > len(rule.into) + 1
    is_copy = not opcode.collective and not instruction.has_side_effect
    return is_copy and len(index) > int(opcode.phase is Phase.START)
