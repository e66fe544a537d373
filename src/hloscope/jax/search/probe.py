"""`Probe`: writes a copy of a portable module that also records something about its values.

What is recorded is carried through every loop and branch, so one compilation serves any number
of iterations. A loop's condition can give nothing but its answer, so it is moved to before the
loop and to the end of the body.

The *tick* counts the iterations that all loops have finished. No instruction runs twice in one
tick, and within one they run in `execution_order`, so those two say when a value was computed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, PARAMETER, TUPLE, WHILE
from hloscope.ir.unchecked import adopt_copy
from hloscope.ir.walks import control_flow_callees
from hloscope.jax.portable import Portable, Task, complete
from hloscope.jax.search.graph import is_invariant
from hloscope.jax.writer import Writer, array


class Slot(NamedTuple):
    """An array, and another that a probe keeps with it wherever it goes."""

    value: Instruction
    shadow: Instruction | None = None


@dataclass
class Block:
    """A computation that is being written, and what is known at its end so far.

    `iterations` has a counter for each loop around it, and `state` is the probe's own.
    """

    out: Writer
    tick: Instruction
    iterations: list[Instruction]
    state: list[Instruction]
    slots: dict[Instruction, Slot] = field(default_factory=dict)


class Probe:
    """Subclasses say what to record, in `start`, `enter`, `observe`, `leave` and `results`."""

    def __init__(self, portable: Portable) -> None:
        self.portable = portable
        self.module = Module(portable.module.name)
        self._reducers: dict[Computation, Computation] = {}

    def start(self, out: Writer) -> list[Instruction]:
        """Return the first state. Parameters that this adds come before the module's own."""
        raise NotImplementedError

    def enter(self, block: Block, source: Computation) -> None:
        """Write what comes before the instructions of the entry, a branch or a part of a loop."""

    def observe(self, block: Block, old: Instruction) -> None:
        """Write what follows an instruction, whose copy is in `block.slots`."""

    def leave(self, block: Block, source: Computation) -> None:
        """Write what comes after the instructions of a computation."""

    def carried_shadow(self, out: Writer, slot: Slot) -> Instruction | None:
        """Return a shadow for a loop or a branch to carry, or `None` for every array of a type."""
        return None

    def results(self, block: Block, slots: list[Slot]) -> list[Instruction]:
        """Return what the module gives, from the end of its entry and the original's results."""
        return block.state

    def write(self) -> Module:
        """Write the instrumented module."""
        entry = self.portable.module.entry
        with collector_paused():
            out = Writer(self.module, entry.name)
            state = self.start(out)
            block = Block(out, out.full(array("s64"), 0), [], state)
            slots = complete(self._inline(block, entry, []))
            out.finish(out.pack(self.results(block, slots)), entry=True)
        return self.module

    def _inline(self, block: Block, source: Computation, argument: list[Slot]) -> Task[list[Slot]]:
        slots = block.slots
        tuples: dict[Instruction, list[Slot]] = {}
        self.enter(block, source)
        for old in source.instructions:
            if old.opcode is WHILE:
                tuples[old] = yield self._loop(block, old, tuples[old.operand(0)])
            elif old.opcode is CONDITIONAL:
                tuples[old] = yield self._choice(block, old, [tuples[x] for x in old.operands[1:]])
            elif old.opcode is PARAMETER and old.shape.is_tuple:
                tuples[old] = argument
            elif old.tuple_index is not None and old.operand(0) in tuples:
                slots[old] = tuples[old.operand(0)][old.tuple_index]
            else:
                if old.opcode is TUPLE:
                    tuples[old] = [slots[operand] for operand in old.operands]
                slots[old] = Slot(self._copy(block, old))
                self.observe(block, old)
        self.leave(block, source)
        return tuples.get(source.root) or [slots[source.root]]

    def _copy(self, block: Block, old: Instruction) -> Instruction:
        if old.opcode is PARAMETER:
            return block.out.parameter(old.shape)
        pending = [*old.called_computations]
        while pending:
            callee = pending[-1]
            if missing := [each for each in callee.callees if each not in self._reducers]:
                pending += missing
            elif pending.pop() not in self._reducers:
                self._reducers[callee] = adopt_copy(self.module, callee, self._reducers)
        operands = [block.slots[operand].value for operand in old.operands]
        return block.out.copy(old, operands, [self._reducers[c] for c in old.called_computations])

    def _loop(self, block: Block, old: Instruction, first: list[Slot]) -> Task[list[Slot]]:
        out, (body, condition) = block.out, control_flow_callees(old)
        block.iterations.append(out.full(array("s64"), 0))
        (goes_on,) = yield self._inline(block, condition, first)
        shadowed = [
            slot.shadow is not None or not is_invariant(body, number)
            for number, slot in enumerate(first)
        ]
        state, layout = self._pack(block, [goes_on, *first], [False, *shadowed])

        inner, (_, *slots) = _opened(Writer(self.module, body.name), state, layout, block)
        slots = yield self._inline(inner, body, slots)
        inner.tick = inner.out.binary("add", inner.tick, 1)
        inner.iterations[-1] = inner.out.binary("add", inner.iterations[-1], 1)
        (goes_on,) = yield self._inline(inner, condition, slots)
        new_body = inner.out.finish(self._pack(inner, [goes_on, *slots], layout)[0])
        test = Writer(self.module, condition.name)
        answer = test.add("get-tuple-element", array("pred"), test.parameter(state.shape), index=0)

        loop = out.add("while", state.shape, state, calls=[new_body, test.finish(answer)])
        last = _unpack(block, loop, layout)[1:]
        block.iterations.pop()
        return last

    def _choice(
        self, block: Block, old: Instruction, arguments: Sequence[list[Slot]]
    ) -> Task[list[Slot]]:
        operands, branches = [block.slots[old.operand(0)].value], []
        for branch, argument in zip(old.branch_computations, arguments, strict=True):
            state, layout = self._pack(block, argument, [s.shadow is not None for s in argument])
            inner, slots = _opened(Writer(self.module, branch.name), state, layout, block)
            slots = yield self._inline(inner, branch, slots)
            root, layout = self._pack(inner, slots, [True] * len(slots))
            operands.append(state)
            branches.append(inner.out.finish(root))
        choice = block.out.add("conditional", root.shape, *operands, calls=branches)
        return _unpack(block, choice, layout)

    def _pack(
        self, block: Block, slots: list[Slot], shadowed: list[bool]
    ) -> tuple[Instruction, list[bool]]:
        """Return a tuple of all that passes to another computation, and which shadows it has."""
        shadows = [
            self.carried_shadow(block.out, slot) if wanted else None
            for slot, wanted in zip(slots, shadowed, strict=True)
        ]
        values = [slot.value for slot in slots] + [each for each in shadows if each is not None]
        packed = block.out.pack([*values, block.tick, *block.iterations, *block.state])
        return packed, [each is not None for each in shadows]


def _opened(
    out: Writer, state: Instruction, shadowed: list[bool], outer: Block
) -> tuple[Block, list[Slot]]:
    block = Block(out, outer.tick, outer.iterations, outer.state)
    return block, _unpack(block, out.parameter(state.shape), shadowed)


def _unpack(block: Block, packed: Instruction, shadowed: list[bool]) -> list[Slot]:
    """Undo `_pack`: bring the block up to date, and return the slots."""
    elements = iter(block.out.unpack(packed))
    values = [next(elements) for _ in shadowed]
    shadows = [next(elements) if has else None for has in shadowed]
    block.tick = next(elements)
    block.iterations = [next(elements) for _ in block.iterations]
    block.state = list(elements)
    return list(map(Slot, values, shadows))
