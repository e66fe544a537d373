"""Which values the parts of an asynchronous operation pass on, and which they define.

>>> from hloscope.analysis.async_chains import AsyncChains
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   start = (f32[8], f32[8], u32[]) copy-start(x)
...   ROOT done = f32[8] copy-done(start)
... }''')
>>> start, done = module.instruction("start"), module.instruction("done")
>>> chains = AsyncChains()
>>> chains.source_of(done, ()), chains.source_of(start, (0,)), chains.source_of(start, (1,))
(<Position %start{0}>, None, <Position %x{}>)

These are the rules of XLA's `HloDataflowAnalysis` for the native pairs, such as the one
above, and for chains. A chain is an `async-start`, any number of `async-update`s and an
`async-done`, which are its links. Each question costs the length of an index.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.position import Position
from hloscope.ir.chains import next_steps, previous_step
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow, Forwarding, InPlace, Phase
from hloscope.ir.shape import Index, shape_at


@final
class AsyncChains:
    """Answers questions about asynchronous operations, and walks each chain only once."""

    def __init__(self) -> None:
        # For each update and done: its start, and how many operands earlier links have bound.
        self._histories: Final[dict[Instruction, tuple[Instruction, int]]] = {}
        # For each start: the operands that its chain binds, by parameter number.
        self._arguments: Final[dict[Instruction, dict[int, list[Instruction]]]] = {}

    def _history(self, link: Instruction) -> tuple[Instruction, int]:
        walked: list[Instruction] = []
        while link not in self._histories and continues_chain(link):
            walked.append(link)
            link = previous_step(link)
        start, bound = self._histories.get(link, (link, 0))
        for later in reversed(walked):
            bound += len(link._operands) - continues_chain(link)
            self._histories[later] = (start, bound)
            link = later
        return start, bound

    def start_of(self, link: Instruction) -> Instruction:
        """Return the `async-start` of the chain that `link` belongs to."""
        return self._history(link)[0]

    def wrapped_by(self, link: Instruction) -> Computation | None:
        """Return the computation that the chain of `link` runs, or `None` if it is in no chain."""
        start = self.start_of(link)
        return start._callees[0] if start._opcode.flow is Flow.ASYNC_START else None

    def operand_shift(self, link: Instruction) -> int:
        """Return what to add to an operand number of the link to get the parameter's number."""
        return self._history(link)[1] - continues_chain(link)

    def bound_here(self, link: Instruction) -> list[tuple[int, Instruction]]:
        """Return the operands that this link passes to the callee, with parameter numbers."""
        own = link._operands[1:] if continues_chain(link) else link._operands
        return list(enumerate(own, self._history(link)[1]))

    def arguments(self, start: Instruction, number: int) -> list[Instruction]:
        """Return what the chain of `start` passes as one parameter of the wrapped computation.

        That is one operand, unless the chain forks or never binds the parameter.
        """
        if number < len(start._operands):
            return [start._operands[number]]
        if start not in self._arguments:
            by_number: dict[int, list[Instruction]] = {}
            for link in links_from(start):
                for bound, operand in self.bound_here(link):
                    by_number.setdefault(bound, []).append(operand)
            self._arguments[start] = by_number
        return self._arguments[start].get(number, [])

    def source_of(self, part: Instruction, index: Index, opaque: bool = False) -> Position | None:
        """Return where a part of an asynchronous operation gets a value, or `None` if it is new.

        If the wrapped computation is `opaque`, the `async-start` defines the results.
        """
        rule = part._opcode.forwarding
        if rule is not None:
            return _native_source(part, index, rule)
        wrapped = self.wrapped_by(part)
        if wrapped is None or part._shape.subshape(index).is_tuple:
            return None
        in_state = (1, *index) if part._opcode.flow is Flow.ASYNC_DONE else index
        if in_state[0] == 1 and not opaque:
            return _leaf(wrapped.root, in_state[1:])
        if in_state[0] == 0:
            number = in_state[1] - self.operand_shift(part)
            if int(continues_chain(part)) <= number < len(part._operands):
                return _leaf(part._operands[number], in_state[2:])
        return _leaf(part._operands[0], in_state) if continues_chain(part) else None


def continues_chain(link: Instruction) -> bool:
    """Return whether this is an `async-update` or an `async-done`."""
    flow = link._opcode.flow
    return flow is Flow.ASYNC_UPDATE or flow is Flow.ASYNC_DONE


def links_from(start: Instruction) -> list[Instruction]:
    """Return an `async-start` and all the updates and dones that continue it."""
    links = [start]
    for link in links:  # grows as links are found
        links.extend(next_steps(link))
    return links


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
    """Return whether this is a permute from slices of operand 0 into slices of operand 1."""
    is_permute = instruction._opcode.in_place is InPlace.SLICES
    return is_permute and "slice_sizes" in instruction._attributes


def has_no_value(instruction: Instruction, index: Index, sound: bool) -> bool:
    """Return whether XLA leaves this position of an asynchronous instruction without a value.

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
