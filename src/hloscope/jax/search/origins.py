"""Follows each element that is not finite from where it arises, through one run.

Such an element has a *tag* that names the element that began it. An instruction hands on the least
tag among those that it reads, or else makes a new one, and a finite element has none. So a NaN
that `select` discards leaves no trace. A `pred` has the tags of what it tested.
From its high bits to its low ones, a tag holds:

- its rank: `REAL`, or an infinite constant that a `select` has `CHOSEN`, or a `LITERAL` one
- what the element now is: NaN, inf or -inf. So a NaN outranks a mask's -inf that it meets.
- its time: the tick, the instruction and the element at which it arose
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Container
from functools import partial, reduce
from typing import NamedTuple

from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, PARAMETER, SCATTER, SELECT
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.literal import literal_values
from hloscope.ir.walks import all_instructions
from hloscope.jax.arrays import is_inexact
from hloscope.jax.operations import MOVES
from hloscope.jax.portable import Portable
from hloscope.jax.search.dependence import NO_TAG, Dependence, overwrites, tags_of
from hloscope.jax.search.graph import execution_order, passed_on, producer
from hloscope.jax.search.probe import Block, Probe, Slot
from hloscope.jax.writer import Writer, array, retyped

_MOST_UNREDUCED = 16
_TIME_BITS = 59
_TIME = (1 << _TIME_BITS) - 1
_INF, _MINUS_INF, _WHAT = (number << _TIME_BITS for number in (1, 2, 3))
REAL, CHOSEN, LITERAL = (number << (_TIME_BITS + 2) for number in (0, 1, 2))


class Origin(NamedTuple):
    """Where an element that is not finite arose. Origins sort by rank and then by time."""

    rank: int
    tick: int
    offset: int
    instruction: Instruction
    element: int


class Origins(Probe):
    """The module gives the last tick and three tags, which `decode` reads.

    They are the first real one of all if `anywhere` asks for it, and the first among the NaNs and
    among the infinities of the result. With `strict`, a constant is as real as any other origin.
    """

    def __init__(
        self, portable: Portable, finite: Container[Instruction], *, anywhere: bool, strict: bool
    ) -> None:
        super().__init__(portable)
        self._finite = finite
        self._anywhere = anywhere
        self._strict = strict
        self._unreduced: dict[tuple[Writer, Shape], list[Instruction]] = {}
        self._dependence = Dependence(self.module)
        self._offsets: dict[Instruction, int] = {}
        self._period = 0
        self._has_written_nan = any(map(_is_nan_constant, all_instructions(portable.module)))
        for each in execution_order(portable):
            if is_inexact(each.shape) and each.shape.element_count:
                self._offsets[each] = self._period
                self._period += each.shape.element_count

    def decode(self, last_tick: int, tag: int) -> Origin | None:
        """Return what a tag stands for."""
        if (last_tick + 1) * self._period > _TIME:
            raise HloError(f"cannot search {self.module.name}: its loops run too often to count")
        if tag | _WHAT == NO_TAG:
            return None
        tick, offset = divmod(tag & _TIME, self._period)
        number = bisect.bisect(list(self._offsets.values()), offset) - 1
        instruction, start = list(self._offsets.items())[number]
        return Origin(tag & ~_TIME & ~_WHAT, tick, offset, instruction, offset - start)

    def start(self, out: Writer) -> list[Instruction]:
        """Start with no origin."""
        return [out.full(array("s64"), NO_TAG)]

    def carried_shadow(self, out: Writer, slot: Slot) -> Instruction | None:
        """Carry only the tags of floating-point and complex arrays."""
        return tags_of(out, slot) if is_inexact(slot.value.shape) else None

    def observe(self, block: Block, old: Instruction) -> None:
        """Tag the elements of an array."""
        if old.shape.element_type == "pred" and old.tuple_index is None:
            operands = [block.slots[each] for each in old.operands]
            tags = self._dependence.inherited(block.out, old, old.shape.dimensions, operands)
            block.slots[old] = Slot(block.slots[old].value, tags)
        if old not in self._offsets or old in self._finite or _is_finite_constant(old):
            return
        out, value, source = block.out, block.slots[old].value, producer(old)
        if barred := passed_on(old):  # by an `opt-barrier`
            tags = block.slots[barred[0]].shadow
        else:
            operands = [block.slots[each] for each in source.operands]
            tags = self._dependence.inherited(out, source, old.shape.dimensions, operands)
            if old.opcode not in MOVES:
                bare = self._renewed(block, old, tags)
                tags = out.binary("or", bare, _classified(out, value))
                if self._anywhere:
                    self._note(block, tags)
        block.slots[old] = Slot(value, tags)

    def _renewed(self, block: Block, old: Instruction, tags: Instruction | None) -> Instruction:
        """Return the rank and time that each element has if it is not finite."""
        out, sizes = block.out, old.shape.dimensions
        rank = LITERAL if old.opcode is CONSTANT and not self._strict else REAL
        now = out.binary("multiply", block.tick, self._period)
        now = out.binary("add", now, rank + self._offsets[old])
        own = out.binary("add", out.broadcast(now, sizes), out.iota("s64", sizes))
        if tags is None:
            return own
        if old.opcode is SELECT and (why := block.slots[old.operand(0)].shadow):
            # In `select(is_nan(x), nan, y)` the constant only stands for what `x` holds.
            because = out.binary("minimum", tags, out.broadcast(why, sizes))
            tags = out.select(out.compare(tags, "GE", LITERAL), because, tags)
        kept = out.binary("and", tags, NO_TAG - _WHAT)
        if old.opcode is SELECT:
            kept = out.select(out.compare(tags, "GE", LITERAL), out.binary("or", own, CHOSEN), kept)
        # No constant excuses a NaN: a mask is meant, but -inf minus -inf is not.
        value = block.slots[old].value
        excuse = out.select(out.compare(value, "NE", value), out.full(own.shape, CHOSEN), NO_TAG)
        renewed = out.select(out.compare(tags, "GE", excuse), own, kept)
        if old.opcode is SELECT or not self._has_written_nan:
            return renewed
        # A constant's NaN stays the constant's, and is real once something computes with it.
        is_written = out.compare(out.binary("and", tags, NO_TAG - _TIME), "EQ", LITERAL)
        is_handed_on = old.opcode == "convert" or (old.opcode is SCATTER and overwrites(old))
        written = kept if is_handed_on else out.binary("and", tags, _TIME)
        return out.select(is_written, written, renewed)

    def _note(self, block: Block, tags: Instruction) -> None:
        """Count tags towards the first of all, in batches: a reduction is slow to compile."""
        waiting = self._unreduced.setdefault((block.out, tags.shape), [])
        waiting.append(block.out.binary("or", tags, _WHAT))
        if len(waiting) == _MOST_UNREDUCED:
            self._reduce(block, tags.shape)

    def _reduce(self, block: Block, shape: Shape) -> None:
        out = block.out
        least = reduce(partial(out.binary, "minimum"), self._unreduced.pop((out, shape)))
        block.state = [out.binary("minimum", block.state[0], self._first(out, least))]

    def leave(self, block: Block, source: Computation) -> None:
        """Count the tags that are still waiting."""
        for shape in [shape for out, shape in self._unreduced if out is block.out]:
            self._reduce(block, shape)

    def _first(self, out: Writer, tags: Instruction) -> Instruction:
        return out.reduce(tags, NO_TAG, self._dependence.least)

    def results(self, block: Block, slots: list[Slot]) -> list[Instruction]:
        """Give the first tags of the run and of its result."""
        out = block.out
        firsts = [out.full(array("s64"), NO_TAG)] * 2
        for tags in filter(None, (slot.shadow for slot in slots if is_inexact(slot.value.shape))):
            what, rest = out.binary("and", tags, _WHAT), out.binary("and", tags, NO_TAG - _WHAT)
            for number, direction in enumerate(("EQ", "NE")):
                chosen = out.select(out.compare(what, direction, 0), rest, NO_TAG)
                firsts[number] = out.binary("minimum", firsts[number], self._first(out, chosen))
        return [block.tick, *block.state, *firsts]


def _is_finite_constant(old: Instruction) -> bool:
    if old.opcode is not CONSTANT:
        return False
    values = literal_values(old.shape, old.literal or "") or ()
    return all(not isinstance(value, str) and math.isfinite(value) for value in values)


def _is_nan_constant(old: Instruction) -> bool:
    return old.opcode is CONSTANT and "nan" in (old.literal or "").lower()


def _classified(out: Writer, value: Instruction) -> Instruction:
    """Return the bits of a tag that say what each element is. For a finite one, all are set."""
    kind, shape = value.shape.element_type, retyped(value, "s64")
    if kind in COMPLEX_PARTS:
        part = retyped(value, COMPLEX_PARTS[kind])
        real, imaginary = (_classified(out, out.add(op, part, value)) for op in ("real", "imag"))
        return out.binary("minimum", real, imaginary)
    value = value if kind in ("f16", "f32", "f64") else out.convert(value, "f32")
    infinite = out.select(out.compare(value, "LT", 0), out.full(shape, _MINUS_INF), _INF)
    other = out.select(out.compare(value, "NE", value), out.full(shape, 0), infinite)
    is_finite = out.add("is-finite", retyped(value, "pred"), value)
    return out.select(is_finite, out.full(shape, NO_TAG), other)


def is_input(origin: Origin) -> bool:
    """Whether an origin is an element of an argument."""
    return origin.instruction.opcode is PARAMETER
