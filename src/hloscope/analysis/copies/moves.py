"""Tells the compiler's own prefetches and evictions from those that stand for a needed copy.

>>> module = hloscope.loads('''
... ENTRY main {
...   w = f32[256]{0:T(256)} parameter(0)
...   x = f32[256]{0:T(256)} parameter(1)
...   at = s32[] parameter(2)
...   read = (f32[256]{0:T(256)S(1)}, f32[256]{0:T(256)}, u32[]) copy-start(w)
...   written = (f32[256]{0:T(256)S(1)}, f32[256]{0:T(256)}, u32[]) copy-start(x)
...   near_w = f32[256]{0:T(256)S(1)} copy-done(read)
...   near_x = f32[256]{0:T(256)S(1)} copy-done(written)
...   part = f32[1] slice(near_w), slice={[0:1]}
...   ROOT y = f32[256]{0:T(256)S(1)} dynamic-update-slice(near_x, part, at)
... }''')
>>> report = hloscope.copies(module)
>>> [(each.name, each.cause) for each in report.prefetches + report.copies]
[('read', 'prefetch'), ('written', 'not-donated')]

`MemorySpaceAssignment` gives one array several places, and *moves* it between them. It may also
turn a `copy` into such a move, which then looks like any other. The difference is that without
that move the program would be wrong: one place is overwritten, while the array is still needed
from another or belongs to the caller. The time is linear in the uses of the arrays that move.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import NO_WORK, passes_on
from hloscope.analysis.values.aliasing import Buffer, donations
from hloscope.analysis.values.dataflow import Value
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, PARAMETER, InPlace
from hloscope.ir.walks import control_flow_callees, is_entry_parameter, module_order


class Move(NamedTuple):
    """An asynchronous copy between a TPU's own memories. The `starts` read the `source`."""

    source: Position
    result: Position
    starts: Sequence[Instruction]


def needed_moves(analyses: Analyses, moves: Sequence[Move]) -> set[Position]:
    """Return the results of the moves that do the work of a copy, in a well-formed module."""
    return {place.defining_position for place in _Places(analyses, moves).needed()}


class _Use(NamedTuple):
    """A use of an array in one `place`. What a computation returns is used after all else."""

    is_returned: bool
    order: tuple[int, int]
    place: Value


class _Places:
    """The values that hold each array that moves. The first is the one that was computed."""

    def __init__(self, analyses: Analyses, moves: Sequence[Move]) -> None:
        self._aliasing = analyses.aliasing()
        self._values_at = self._aliasing.dataflow.values_at
        self._donated = {argument for _, argument in donations(analyses.module)}
        self._starts = {start for move in moves for start in move.starts}
        moved_to: dict[Value, list[Value]] = {}
        results: set[Value] = set()
        for move in moves:
            source, result = self._values_at(*move.source), self._values_at(*move.result)
            if len(source) == len(result) == 1:
                moved_to.setdefault(source[0], []).append(result[0])
                results.add(result[0])
        self._arrays = [[value] for value in moved_to if value not in results]
        for places in self._arrays:
            for place in places:  # grows as it is read
                places.extend(moved_to.get(place, ()))
        self._first = {place: places[0] for places in self._arrays for place in places}
        self._outputs: dict[Instruction, dict[Buffer, Value]] = {}
        self._writers: dict[Buffer, set[Computation]] = {}

    def needed(self) -> Iterator[Value]:
        """Yield the results of the moves that keep an array from being lost."""
        for places in self._arrays:
            first = places[0]
            last_uses = self._last_uses(places)
            for place in places:
                for writer in self._overwriters(place):
                    last = last_uses[writer.parent]
                    is_read_later = last.is_returned or last.order > module_order(writer)
                    if is_read_later and last.place != place:
                        yield last.place if place == first else place
                    elif place != first and self._is_read_only(first):
                        yield place

    def _is_read_only(self, value: Value) -> bool:
        if is_entry_parameter(value.instruction):
            return value.defining_position not in self._donated
        return value.instruction.opcode is CONSTANT

    def _readers(self, place: Value) -> Iterator[Instruction]:
        for user in dict.fromkeys(use.instruction for use in place.uses):
            if user not in self._starts and not passes_on(user.opcode, NO_WORK):
                yield user

    def _last_uses(self, places: list[Value]) -> dict[Computation, _Use]:
        """Return the last use of an array in each computation, in whichever place."""
        last: dict[Computation, _Use] = {}
        for place in places:
            roots = (each for each, _ in place.positions if each is each.parent.root)
            for is_returned, users in ((False, self._readers(place)), (True, roots)):
                for user in users:
                    use = _Use(is_returned, module_order(user), place)
                    if use[:2] > last.setdefault(user.parent, use)[:2]:
                        last[user.parent] = use
        return last

    def _overwriters(self, place: Value) -> Iterator[Instruction]:
        """Yield the users of a value that leave other data in its buffer."""
        buffer = self._aliasing.buffer_of(place)
        for user in self._readers(place):
            callees = control_flow_callees(user)
            if callees:
                is_written = not self._writing(buffer).isdisjoint(callees)
            else:
                is_written = user.opcode.in_place is not InPlace.NEVER
            if is_written and self._outputs_of(user).get(buffer, place) != place:
                yield user

    def _outputs_of(self, user: Instruction) -> dict[Buffer, Value]:
        if user not in self._outputs:
            values = (v for index in user.shape.indices for v in self._values_at(user, index))
            self._outputs[user] = {self._aliasing.buffer_of(value): value for value in values}
        return self._outputs[user]

    def _writing(self, buffer: Buffer) -> set[Computation]:
        """Return the computations that put in a buffer anything but what they were given in it.

        A loop that only evicts an array and fetches it again is not one of them.
        """
        if buffer not in self._writers:
            self._writers[buffer] = {
                value.instruction.parent
                for value in buffer.values
                if (first := self._first.get(value, value)).instruction.opcode is not PARAMETER
                or self._aliasing.buffer_of(first) != buffer
            }
        return self._writers[buffer]
