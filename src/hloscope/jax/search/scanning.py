"""Finds the first execution in which each of many pairs of instructions differs.

Both modules are run again for each tapeful of values, so memory is bounded. Where loops would fill
many tapes, checksums first find how long each pair stays equal bit for bit, by bisection. Only
values that differ in their bits but not by more than the tolerance cost a run for each tapeful.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from hloscope.ir.instruction import Instruction
from hloscope.jax.running import Program
from hloscope.jax.search.graph import is_in_loop
from hloscope.jax.search.tape import Checksums, Tape, read, record_words

_TAPE_WORDS = 1 << 24
_MOST_TAPES_UNSUMMED = 16


class Mismatch(NamedTuple):
    """One execution of a pair: the tick and the array on each side, and which elements differ."""

    ticks: tuple[int, ...]
    values: tuple[Any, ...]
    elements: Any


class Scan:
    """Compares `pairs`, whose keys are instructions of the first program's portable module.

    `counts` has how often each side of each pair ran, and `results` what each module gave while
    it was watched. `differing` takes two arrays and says which of their elements differ.
    """

    def __init__(
        self,
        programs: tuple[Program, Program],
        arguments: list[Any],
        pairs: dict[Instruction, Instruction],
        differing: Callable[[Any, Any], Any],
    ) -> None:
        self._programs, self._arguments, self._pairs = programs, arguments, pairs
        self._differing = differing
        self._sizes = {each: record_words(each.shape) for each in pairs}
        has_loops = any(map(is_in_loop, {each.parent for each in pairs}))
        words = _TAPE_WORDS if has_loops else min(_TAPE_WORDS, sum(self._sizes.values()))
        self._words = max(words, *self._sizes.values())
        sides = zip(programs, ([*pairs], [*pairs.values()]), strict=True)
        tapes = [Tape(program.portable, watched, self._words) for program, watched in sides]
        self._recorders = [p.compile(t.write()) for p, t in zip(programs, tapes, strict=True)]
        outputs = self._record({})
        counts = zip(*(t.counts(o) for t, o in zip(tapes, outputs, strict=True)), strict=True)
        self.counts = dict(zip(pairs, counts, strict=True))
        self.results = [each[2:] for each in outputs]

    def _record(self, rows: dict[Instruction, tuple[int, int, int]]) -> list[list[Any]]:
        table = [number for each in self._pairs for number in rows.get(each, (0, 0, 0))]
        arguments = [import_module("numpy").array(table, "int64"), *self._arguments]
        return [recorder(arguments) for recorder in self._recorders]

    def mismatches(self) -> dict[Instruction, Mismatch]:
        """Return the first mismatch of each pair that has one."""
        unread = {each: range(min(counts)) for each, counts in self.counts.items()}
        long = {each: span for each, span in unread.items() if len(span) > 1}
        if self._length(long) > _MOST_TAPES_UNSUMMED * self._words:
            unread |= self._after_equal_bits(long)
        found: dict[Instruction, Mismatch] = {}
        while unread := {each: span for each, span in unread.items() if span and each not in found}:
            rows = self._plan(unread)
            tapes = [outputs[1] for outputs in self._record(rows)]
            for each, (offset, _, count) in rows.items():
                unread[each] = unread[each][count:]
                if mismatch := self._compare([read(t, each.shape, offset, count) for t in tapes]):
                    found[each] = mismatch
        return found

    def _length(self, spans: dict[Instruction, range]) -> int:
        return sum(self._sizes[each] * len(span) for each, span in spans.items())

    def _plan(self, unread: dict[Instruction, range]) -> dict[Instruction, tuple[int, int, int]]:
        """Share out one tape, so that all pairs move on at the same pace."""
        rows, offset, total = {}, 0, self._length(unread)
        for each, span in unread.items():
            share = min(len(span), max(1, len(span) * self._words // total))
            if count := min(share, (self._words - offset) // self._sizes[each]):
                rows[each] = (offset, span.start, count)
                offset += count * self._sizes[each]
        return rows

    def _compare(self, sides: list[tuple[Any, Any]]) -> Mismatch | None:
        differs = self._differing(sides[0][1], sides[1][1])
        if not differs.any():
            return None
        row = int(differs.any(axis=1).argmax())
        ticks = tuple(int(ticks[row]) for ticks, _ in sides)
        return Mismatch(ticks, tuple(rows[row].copy() for _, rows in sides), differs[row].copy())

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
