"""Records many instructions' values, for many iterations, in one array of a fixed size.

A table says which executions of each instruction go where on the tape, and all others are written
to a part that nobody reads. The table is an argument, so one compilation serves every part of a
run. An instruction's *execution* is the count of earlier runs of its computation.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib import import_module
from itertools import accumulate
from typing import Any

from hloscope.ir.computation import Computation
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import ELEMENT_BITS, Shape
from hloscope.jax.arrays import dtype_of
from hloscope.jax.portable import Portable
from hloscope.jax.search.probe import Block, Probe, Slot
from hloscope.jax.writer import Writer, array, reducer, retyped

_WHOLE_WORDS = 1 << 25
_TICK_WORDS = 2
_ODD_NUMBERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


class _Watcher(Probe):
    """Takes a table with a row for each watched instruction, and counts their executions.

    The state is the table, the counts of the computations, and what is recorded.
    """

    def __init__(self, portable: Portable, watched: Sequence[Instruction]) -> None:
        super().__init__(portable)
        self.rows = {each: row for row, each in enumerate(watched)}
        parents = dict.fromkeys(each.parent for each in watched)
        self._counters = {each: number for number, each in enumerate(parents)}

    def _start(self, out: Writer, columns: int, record: Shape) -> list[Instruction]:
        table = out.parameter(array("s64", (len(self.rows) * columns,)))
        return [table, out.full(array("s64", (len(self._counters),)), 0), out.full(record, 0)]

    def _execution(self, block: Block, old: Instruction) -> Instruction:
        return block.out.element(block.state[1], self._counters[old.parent])

    def leave(self, block: Block, source: Computation) -> None:
        """Count one more execution."""
        if source in self._counters:
            out, counts = block.out, block.state[1]
            numbers = out.iota("s64", counts.shape.dimensions)
            step = out.convert(out.compare(numbers, "EQ", self._counters[source]), "s64")
            block.state[1] = out.binary("add", counts, step)

    def counts(self, outputs: list[Any]) -> list[int]:
        """Return how often each watched instruction ran, given what the module gave."""
        return [int(outputs[0][self._counters[each.parent]]) for each in self.rows]


class Tape(_Watcher):
    """A row is an offset on the tape, the first execution to record there, and how many.

    The instructions in `whole`, which are the entry's, bypass the tape. Each is a result of its
    own, which takes more memory but compiles several times as fast.
    """

    def __init__(
        self,
        portable: Portable,
        watched: Sequence[Instruction],
        words: int,
        whole: Sequence[Instruction],
    ) -> None:
        super().__init__(portable, watched)
        self._words = words
        self._ticks: dict[Instruction, Instruction | None] = dict.fromkeys(whole)

    def start(self, out: Writer) -> list[Instruction]:
        """Start with an empty tape, and room after it for what is not wanted."""
        spare = max((record_words(each.shape) for each in self.rows), default=0)
        return self._start(out, 3, array("u32", (self._words + spare,)))

    def observe(self, block: Block, old: Instruction) -> None:
        """Write the tick and the value."""
        if old in self._ticks:
            self._ticks[old] = block.tick
        if old in self.rows:
            out, (table, _, tape) = block.out, block.state
            offset, first, count = (out.element(table, 3 * self.rows[old] + i) for i in range(3))
            number = out.binary("subtract", self._execution(block, old), first)
            # As an unsigned number, one that is below 0 is too large.
            is_wanted = out.compare(out.convert(number, "u64"), "LT", out.convert(count, "u64"))
            at = out.binary("add", offset, out.binary("multiply", number, record_words(old.shape)))
            record = out.concatenate(_words(out, block.tick) + _words(out, block.slots[old].value))
            at = out.select(is_wanted, at, self._words)
            block.state[2] = out.add("dynamic-update-slice", tape.shape, tape, record, at)

    def results(self, block: Block, slots: list[Slot]) -> list[Instruction]:
        """Give the counts, the tape, the ticks and values of `whole`, and the module's results."""
        ticks = block.out.concatenate([*filter(None, self._ticks.values()), block.tick])
        whole = [block.slots[each] for each in self._ticks]
        return [*block.state[1:], ticks, *(slot.value for slot in whole + slots)]


class Checksums(_Watcher):
    """A row is a number of executions, and the record has a checksum of that many for each row."""

    def start(self, out: Writer) -> list[Instruction]:
        """Start with sums of nothing."""
        self._add = reducer(self.module, "add", "u64")
        return self._start(out, 1, array("u64", (len(self.rows),)))

    def observe(self, block: Block, old: Instruction) -> None:
        """Add a hash of each word, its place and the execution."""
        if old in self.rows:
            out, (table, _, sums), row = block.out, block.state, self.rows[old]
            execution = self._execution(block, old)
            words = out.convert(out.concatenate(_words(out, block.slots[old].value)), "u64")
            sizes = words.shape.dimensions
            before = out.binary("multiply", out.convert(execution, "u64"), sizes[0])
            mixed = out.binary("add", out.iota("u64", sizes), out.broadcast(before, sizes))
            mixed = out.binary("xor", out.binary("multiply", mixed, _ODD_NUMBERS[0]), words)
            for factor in _ODD_NUMBERS[1:]:
                mixed = out.binary("multiply", mixed, factor)
                mixed = out.binary("xor", mixed, out.binary("shift-right-logical", mixed, 32))
            is_wanted = out.compare(execution, "LT", out.element(table, row))
            total = out.select(is_wanted, out.reduce(mixed, 0, self._add), 0)
            total = out.reshape(out.binary("add", out.element(sums, row), total), [1])
            at = out.full(array("s64"), row)
            block.state[2] = out.add("dynamic-update-slice", sums.shape, sums, total, at)

    def results(self, block: Block, slots: list[Slot]) -> list[Instruction]:
        """Give the counts and the checksums."""
        return block.state[1:]


def fitting_whole(candidates: Iterable[Instruction]) -> list[Instruction]:
    """Return as many of some instructions as there is room to take whole, the smallest first."""
    ordered = sorted(candidates, key=lambda each: record_words(each.shape))
    totals = accumulate(record_words(each.shape) for each in ordered)
    return [each for each, total in zip(ordered, totals, strict=True) if total <= _WHOLE_WORDS]


def record_words(shape: Shape) -> int:
    """Return how many 32-bit words one execution takes on the tape."""
    return _TICK_WORDS + shape.element_count * max(1, ELEMENT_BITS[shape.element_type] // 32)


def read(tape: Any, shape: Shape, offset: int, count: int) -> tuple[Any, Any]:
    """Return the ticks of some recorded executions, and a row of elements for each."""
    numpy, kind, size = import_module("numpy"), shape.element_type, record_words(shape)
    records = tape[offset : offset + count * size].reshape(count, size)
    ticks, words = records[:, :_TICK_WORDS].view("int64")[:, 0], records[:, _TICK_WORDS:]
    if kind in COMPLEX_PARTS:
        parts = words.view(dtype_of(COMPLEX_PARTS[kind])).reshape(count, 2, -1)
        return ticks, numpy.stack([parts[:, 0], parts[:, 1]], -1).view(dtype_of(kind))[..., 0]
    if ELEMENT_BITS[kind] >= 32:
        return ticks, words.view(dtype_of(kind))
    if kind in FLOAT_FORMATS and ELEMENT_BITS[kind] >= 8:
        return ticks, words.astype(f"uint{ELEMENT_BITS[kind]}").view(dtype_of(kind))
    return ticks, words.view("float32" if kind in FLOAT_FORMATS else "int32").astype(dtype_of(kind))


def _words(out: Writer, value: Instruction) -> list[Instruction]:
    """Return arrays of `u32` from which `read` gets the value back exactly."""
    kind = value.shape.element_type
    bits = ELEMENT_BITS[kind]
    if kind in COMPLEX_PARTS:
        shape = retyped(value, COMPLEX_PARTS[kind])
        return [w for part in ("real", "imag") for w in _words(out, out.add(part, shape, value))]
    if bits == 64:
        return [out.add("bitcast-convert", array("u32", (*value.shape.dimensions, 2)), value)]
    if kind in FLOAT_FORMATS and bits >= 8:  # XLA may skip a rounding ahead of a `convert`
        return [out.convert(out.add("bitcast-convert", retyped(value, f"u{bits}"), value), "u32")]
    if bits < 32:
        value = out.convert(value, "f32" if kind in FLOAT_FORMATS else "s32")
    return [out.add("bitcast-convert", retyped(value, "u32"), value)]
