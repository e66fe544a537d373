"""Temporaries that borrow an output's memory while it is idle: XLA's `BufferAssigner`.

Outputs are allocated for the whole run, so a temporary that fits in one costs nothing.
Largest first, each temporary tries the outputs where its operands lie, and then
the smallest that is free. `Occupancy` rules out most outputs without trying them.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import Final, final

from hloscope.analysis.graphs.post_order import instruction_post_order
from hloscope.analysis.position import Position
from hloscope.analysis.values.aliasing import Buffer
from hloscope.analysis.values.buffer_sharing import BufferSharing, Hint
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.occupancy import Occupancy
from hloscope.ir.opcodes import COPY


@final
class _Host:
    """An output's memory, and the values in it by time."""

    def __init__(self, interval: BufferInterval, bit: int) -> None:
        self.interval: Final = interval
        self.bit: Final = bit
        self.ranges: Final[list[tuple[int, int]]] = []  # as (end, start)
        self.values: Final[list[Value]] = []


def park(
    ranges: LiveRanges,
    hint: Hint | None,
    outputs: list[BufferInterval],
    temporaries: list[tuple[Buffer, int]],
) -> list[Buffer]:
    """Make temporaries, given with their sizes, guests of `outputs`. Returns those left over."""
    largest = max([interval.size for interval in outputs], default=0)
    left = [buffer for buffer, size in temporaries if size > largest]
    if len(left) == len(temporaries):
        return left
    ranks = _ranks(ranges)
    hosts = sorted(
        [(-interval.size, _rank(interval.values, ranks), n) for n, interval in enumerate(outputs)],
        reverse=True,
    )
    guests = sorted(
        [
            (-size, _rank(list(buffer.values), ranks), buffer.id)
            for buffer, size in temporaries
            if size <= largest
        ]
    )
    lot = _Lot(ranges, hint, len(outputs))
    for key, _, number in guests:
        while hosts and hosts[-1][0] <= key:
            lot.open(outputs[hosts.pop()[2]])
        buffer = ranges.aliasing._buffers[number]
        if not lot.admit(buffer):
            left.append(buffer)
    return left


def _ranks(ranges: LiveRanges) -> list[int]:
    """XLA's tie-break, by instruction id: callers before callees, and then post order."""
    ranks = [0] * ranges.module._instruction_ids
    rank = 0
    for computation in reversed(list(ranges.spans)):
        for instruction in instruction_post_order(computation):
            ranks[instruction._id] = rank
            rank += 1
    return ranks


def _rank(values: list[Value], ranks: list[int]) -> int:
    return min([ranks[value.instruction._id] for value in values])


@final
class _Lot:
    """The outputs that are large enough so far, the largest first."""

    def __init__(self, ranges: LiveRanges, hint: Hint | None, capacity: int) -> None:
        self._ranges: Final = ranges
        self._sharing: Final = BufferSharing(ranges.aliasing, hint)
        self._occupancy: Final = Occupancy(len(ranges.sequence) + 1, capacity)
        self._hosts: Final[list[_Host]] = []
        self._bits_by_space: Final[dict[int, int]] = {}
        self._host_of: Final[dict[int, _Host]] = {}  # by value id

    def open(self, interval: BufferInterval) -> None:
        host = _Host(interval, 1 << len(self._hosts))
        self._hosts.append(host)
        self._bits_by_space[interval.space] = self._bits_by_space.get(interval.space, 0) | host.bit
        self._move_in(host, self._timed(interval.values))

    def admit(self, buffer: Buffer) -> bool:
        """Find the buffer a host, if there is one."""
        values = self._timed(list(buffer.values))
        host = self._choose(values)
        if host is not None:
            host.interval.guests.extend(values)
            self._move_in(host, values)
        return host is not None

    def _timed(self, values: list[Value]) -> list[Value]:
        return [value for value in values if self._ranges._starts[value.id] >= 0]

    def _move_in(self, host: _Host, values: list[Value]) -> None:
        for value in values:
            start = self._ranges._starts[value.id]
            end = self._ranges._ends[value.id]
            place = bisect_right(host.ranges, (end, start))
            host.ranges.insert(place, (end, start))
            host.values.insert(place, value)
            self._host_of[value.id] = host
            self._occupancy.occupy(host.bit, start, end)

    def _choose(self, values: list[Value]) -> _Host | None:
        candidates = self._bits_by_space.get(values[0].shape.memory_space, 0)
        for value in values:
            start = self._ranges._starts[value.id]
            candidates &= ~self._occupancy.clashing(start, self._ranges._ends[value.id])
            if not candidates:
                return None
        for value in values:
            for host in [] if value.index else self._hosts_of_operands(value):
                if candidates & host.bit:
                    if self._fits(host, values):
                        return host
                    candidates ^= host.bit
        while candidates:
            host = self._hosts[candidates.bit_length() - 1]
            if self._fits(host, values):
                return host
            candidates ^= host.bit
        return None

    def _hosts_of_operands(self, value: Value) -> list[_Host]:
        table = self._ranges.dataflow._table
        return [
            self._host_of[number]
            for operand in value.instruction._operands
            for number in table.members(table.set_id_at(operand, ()))
            if number in self._host_of
        ]

    def _fits(self, host: _Host, values: list[Value]) -> bool:
        for value in values:
            start = self._ranges._starts[value.id]
            end = self._ranges._ends[value.id]
            place = bisect_left(host.ranges, (start, 0))
            while place < len(host.ranges) and host.ranges[place][1] <= end:
                other_end, other_start = host.ranges[place]
                if end == other_start:
                    if not self._can_follow(value, host.values[place]):
                        return False
                elif other_end != start or not self._can_follow(host.values[place], value):
                    return False
                place += 1
            if value.instruction._opcode is COPY and host in self._hosts_of_operands(value):
                return False
        return True

    def _can_follow(self, earlier: Value, later: Value) -> bool:
        """Whether `later` may be written over `earlier`, which ends where it starts."""
        user = later.instruction
        if user._opcode is COPY:
            return False
        last = self._last_position(earlier)
        return self._sharing.can_share(last.instruction, last.index, user, later.index)

    def _last_position(self, value: Value) -> Position:
        """XLA asks only about the last place where the value stands."""
        timeline = self._ranges._schedule
        positions = value.positions
        last = positions[0]
        latest = -1
        for position in positions:
            instruction = position.instruction
            time = timeline.times[instruction._id]
            if time >= 0 and instruction is instruction.parent._root:
                time = timeline.spans[instruction.parent][1]
            if time > latest:
                last = position
                latest = time
        return last
