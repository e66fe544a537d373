"""Finds the first execution in which each of many pairs of instructions differs.

Both modules are run again for each tapeful of values, so memory is bounded. Where loops would fill
many tapes, checksums first find how long each pair stays equal bit for bit, by bisection. Only
values that differ in their bits but not by more than the tolerance cost a run for each tapeful.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

from hloscope.ir.instruction import Instruction
from hloscope.jax.arrays import widened
from hloscope.jax.running import Program
from hloscope.jax.search.graph import is_in_loop
from hloscope.jax.search.pairing import Pairing
from hloscope.jax.search.tape import Checksums, Tape, fitting_whole, read, record_words
from hloscope.jax.search.tolerance import Tolerance

_Row = tuple[int, int, int]  # of a tape's table

_TAPE_WORDS = 1 << 24
_MOST_TAPES_UNSUMMED = 16


class Mismatch(NamedTuple):
    """One execution of a pair: the ticks, the first element that differs, and how many do."""

    ticks: tuple[int, ...]
    element: int
    values: tuple[Any, ...]
    elements: int


def first_mismatch(tolerance: Tolerance, sides: Sequence[tuple[Any, Any]]) -> Mismatch | None:
    """Compare executions, given each side's ticks and a matrix with a row for each."""
    differs = tolerance.differing(sides[0][1], sides[1][1])
    if not differs.any():
        return None
    row, element = divmod(int(differs.argmax()), differs.shape[1])
    ticks = tuple(int(ticks[row]) for ticks, _ in sides)
    values = tuple(widened(rows[row, element]).item() for _, rows in sides)
    return Mismatch(ticks, element, values, int(differs[row].sum()))


class Scan:
    """Compares the pairs of a `Pairing`, each of which is known by its first instruction.

    `mismatches` has the first of each pair that has one. `in_step` has the pairs whose executions
    line up, as they need not where a pass changed how often a loop runs. `results` is what each
    module gave while it was watched.
    """

    def __init__(
        self,
        programs: tuple[Program, Program],
        arguments: list[Any],
        pairing: Pairing,
        tolerance: Tolerance,
    ) -> None:
        self._programs, self._arguments, self._tolerance = programs, arguments, tolerance
        pairs = pairing.watched()
        self._moved = {each for each, other in pairs.items() if pairing.is_moved(each, other)}
        self._sizes = {each: record_words(each.shape) for each in pairs}
        outermost = [each for each in pairs if each.parent.is_entry and each not in self._moved]
        whole = {each: pairs[each] for each in fitting_whole(outermost)}
        self._pairs = {each: other for each, other in pairs.items() if each not in whole}
        sizes = [self._sizes[each] for each in self._pairs]
        has_loops = any(map(is_in_loop, {each.parent for each in self._pairs}))
        self._words = max([_TAPE_WORDS if has_loops else min(_TAPE_WORDS, sum(sizes)), *sizes])
        tapes = [
            Tape(programs[0].portable, [*self._pairs], self._words, [*whole]),
            Tape(programs[1].portable, [*self._pairs.values()], self._words, [*whole.values()]),
        ]
        self._recorders = [p.compile(t.write()) for p, t in zip(programs, tapes, strict=True)]
        outputs = self._record({})
        counts = zip(*(t.counts(o) for t, o in zip(tapes, outputs, strict=True)), strict=True)
        self._counts: dict[Instruction, tuple[int, ...]] = dict(
            zip(self._pairs, counts, strict=True)
        )
        self.in_step = {*whole, *filter(self._is_in_step, self._pairs)}
        self.results = [each[3 + len(whole) :] for each in outputs]
        self.mismatches: dict[Instruction, Mismatch] = {}
        for n, each in enumerate(whole):
            self._compare(each, [(side[2][n:], side[3 + n].reshape(1, -1)) for side in outputs])
        del outputs
        self._read_tapes()

    def _is_in_step(self, pair: Instruction) -> bool:
        """What was hoisted out of a loop and runs once must equal each execution inside it."""
        mine, theirs = self._counts[pair]
        return min(mine, theirs) == 1 if pair in self._moved else mine == theirs

    def _record(self, rows: dict[Instruction, _Row]) -> list[list[Any]]:
        outputs = []
        for side, recorder in enumerate(self._recorders):
            table = [
                self._own(each, side, rows[each]) if each in rows else (0, 0, 0)
                for each in self._pairs
            ]
            flat = import_module("numpy").array(table, "int64").ravel()
            outputs.append(recorder([flat, *self._arguments]))
        return outputs

    def _own(self, pair: Instruction, side: int, row: _Row) -> _Row:
        return (row[0], 0, 1) if self._counts[pair][side] == 1 else row

    def _read_tapes(self) -> None:
        unread = {
            each: range(max(counts) if each in self.in_step else min(counts))
            for each, counts in self._counts.items()
            if each in self.in_step or each not in self._moved
        }
        long = {each: span for each, span in unread.items() if len(span) > 1}
        if self._length(long) > _MOST_TAPES_UNSUMMED * self._words:
            unread |= self._after_equal_bits(long)
        while unread := {
            k: span for k, span in unread.items() if span and k not in self.mismatches
        }:
            rows = self._plan(unread)
            tapes = [outputs[1] for outputs in self._record(rows)]
            for each, row in rows.items():
                unread[each] = unread[each][row[2] :]
                self._compare(each, [self._read(t, each, n, row) for n, t in enumerate(tapes)])

    def _read(self, tape: Any, pair: Instruction, side: int, row: _Row) -> tuple[Any, Any]:
        offset, _, count = self._own(pair, side, row)
        ticks, values = read(tape, pair.shape, offset, count)
        repeated = import_module("numpy").broadcast_to
        return repeated(ticks, row[2]), repeated(values, (row[2], values.shape[1]))

    def _length(self, spans: dict[Instruction, range]) -> int:
        return sum(self._sizes[each] * len(span) for each, span in spans.items())

    def _plan(self, unread: dict[Instruction, range]) -> dict[Instruction, _Row]:
        """Share out one tape, so that all pairs move on at the same pace."""
        rows, offset, total = {}, 0, self._length(unread)
        for each, span in unread.items():
            share = min(len(span), max(1, len(span) * self._words // total))
            if count := min(share, (self._words - offset) // self._sizes[each]):
                rows[each] = (offset, span.start, count)
                offset += count * self._sizes[each]
        return rows

    def _compare(self, pair: Instruction, sides: list[tuple[Any, Any]]) -> None:
        if mismatch := first_mismatch(self._tolerance, sides):
            self.mismatches[pair] = mismatch

    def _after_equal_bits(self, spans: dict[Instruction, range]) -> dict[Instruction, range]:
        """Cut from each span the first executions, in which both sides have the same bits."""
        numpy = import_module("numpy")
        sides = zip(self._programs, ([*spans], [self._pairs[each] for each in spans]), strict=True)
        summers = [p.compile(Checksums(p.portable, watched).write()) for p, watched in sides]
        ends = numpy.array([span.stop for span in spans.values()], "int64")
        equal, unequal, trial = numpy.zeros_like(ends), ends + 1, ends
        while (unequal - equal > 1).any():
            mine, theirs = (summer([trial, *self._arguments])[1] for summer in summers)
            equal = numpy.where(mine == theirs, trial, equal)
            unequal = numpy.where(mine == theirs, unequal, trial)
            trial = (equal + unequal) // 2
        return {each: spans[each][int(n) :] for each, n in zip(spans, equal, strict=True)}
