"""Assigns temporaries to the allocations of outputs, as XLA's `BufferAssigner` does.

>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[100] parameter(0)
...   early = f32[100] reverse(x), dimensions={0}
...   total = f32[] dot(early, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
...   ROOT out = f32[100] broadcast(total), dimensions={}
... }''')
>>> [(buffer.name, buffer.bytes) for buffer in hloscope.lifetimes(module).buffers]
[('out', 400), ('x', 400), ('total', 4)]

An output is allocated for the whole run, so a temporary that fits in it while it is unused
costs nothing: above, `%early` is dead before `%out` is written. The largest temporary
chooses first. It tries the allocations of its operands, and then the smallest one that is
free. `Occupancy` rules out most allocations without their being tried.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.graphs.post_order import instruction_post_order
from hloscope.analysis.position import Position
from hloscope.analysis.values.aliasing import Buffer
from hloscope.analysis.values.buffer_sharing import BufferSharing
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.flattened_schedule import NO_TIME
from hloscope.analysis.values.live_ranges import LiveRanges, end_time, start_time
from hloscope.buffers.assigned_ranges import AssignedRanges
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.occupancy import Occupancy
from hloscope.ir.opcodes import COPY


def reuse_allocations(
    ranges: LiveRanges,
    sharing: BufferSharing,
    outputs: list[BufferInterval],
    temporaries: list[tuple[Buffer, int]],
) -> list[Buffer]:
    """Assign temporaries to outputs that are unused during their live ranges, and return the rest.

    Each temporary comes with its size. One that is assigned is added to its output's `reused_by`.
    """
    largest = max([output.size for output in outputs], default=0)
    unassigned = [buffer for buffer, size in temporaries if size > largest]
    if len(unassigned) == len(temporaries):
        return unassigned
    order = _tie_break_order(ranges)
    waiting = sorted(  # The largest output is last, so it is popped first.
        [(-each.size, _first_in(order, each.values), n) for n, each in enumerate(outputs)],
        reverse=True,
    )
    largest_first = sorted(
        [
            (-size, _first_in(order, list(buffer.values)), buffer.id)
            for buffer, size in temporaries
            if size <= largest
        ]
    )
    assigner = _Assigner(ranges, sharing, len(outputs))
    for negated_size, _, buffer_id in largest_first:
        while waiting and waiting[-1][0] <= negated_size:
            assigner.add_allocation(outputs[waiting.pop()[2]])
        buffer = ranges.aliasing._buffers[buffer_id]
        if not assigner.try_assign(buffer):
            unassigned.append(buffer)
    return unassigned


def _tie_break_order(ranges: LiveRanges) -> list[int]:
    """Number the instructions, by id, in the order in which XLA takes buffers of one size.

    Callers come before their callees, and each computation is in post order.
    """
    order = [0] * ranges.module._instruction_ids
    number = 0
    for computation in reversed(list(ranges.spans)):
        for instruction in instruction_post_order(computation):
            order[instruction._id] = number
            number += 1
    return order


def _first_in(order: list[int], values: list[Value]) -> int:
    return min([order[value.instruction._id] for value in values])


@final
class _OutputAllocation:
    """An output's memory and the values assigned to it so far: XLA's `BufferAllocation`.

    `bit` stands for it in sets of allocations.
    """

    def __init__(self, interval: BufferInterval, bit: int) -> None:
        self.interval: Final = interval
        self.bit: Final = bit
        self.assigned: Final = AssignedRanges()


@final
class _Assigner:
    """Chooses allocations for temporaries, among the outputs that have been added.

    Outputs are added from the largest down, so the highest bit of a set is its smallest member.
    """

    def __init__(self, ranges: LiveRanges, sharing: BufferSharing, output_count: int) -> None:
        self._ranges: Final = ranges
        self._sharing: Final = sharing
        self._occupancy: Final = Occupancy(len(ranges.sequence) + 1, output_count)
        self._allocations: Final[list[_OutputAllocation]] = []
        self._bits_by_space: Final[dict[int, int]] = {}
        self._allocation_of: Final[dict[int, _OutputAllocation]] = {}  # by value id

    def add_allocation(self, output: BufferInterval) -> None:
        """Offer an output to all later temporaries, none of which may be larger than it."""
        allocation = _OutputAllocation(output, 1 << len(self._allocations))
        self._allocations.append(allocation)
        space = output.memory_space
        self._bits_by_space[space] = self._bits_by_space.get(space, 0) | allocation.bit
        self._assign(allocation, self._with_live_range(output.values))

    def try_assign(self, buffer: Buffer) -> bool:
        """Assign a buffer to an allocation that it does not interfere with, if there is one."""
        values = self._with_live_range(list(buffer.values))
        allocation = self._choose(values)
        if allocation is not None:
            allocation.interval.reused_by.extend(values)
            self._assign(allocation, values)
        return allocation is not None

    def _with_live_range(self, values: list[Value]) -> list[Value]:
        return [value for value in values if start_time(self._ranges, value) != NO_TIME]

    def _assign(self, allocation: _OutputAllocation, values: list[Value]) -> None:
        for value in values:
            start = start_time(self._ranges, value)
            end = end_time(self._ranges, value)
            allocation.assigned.add(start, end, value.id)
            self._allocation_of[value.id] = allocation
            self._occupancy.occupy(allocation.bit, start, end)

    def _choose(self, values: list[Value]) -> _OutputAllocation | None:
        """Return an allocation that the values fit in: an operand's, or else the smallest."""
        candidates = self._bits_by_space.get(values[0].shape.memory_space, 0)
        for value in values:
            start = start_time(self._ranges, value)
            candidates &= ~self._occupancy.overlapping(start, end_time(self._ranges, value))
            if not candidates:
                return None
        for value in values:
            for allocation in [] if value.index else self._operand_allocations(value):
                if candidates & allocation.bit:
                    if self._can_assign(allocation, values):
                        return allocation
                    candidates ^= allocation.bit
        while candidates:
            allocation = self._allocations[candidates.bit_length() - 1]
            if self._can_assign(allocation, values):
                return allocation
            candidates ^= allocation.bit
        return None

    def _operand_allocations(self, value: Value) -> list[_OutputAllocation]:
        """Return the allocations that hold operands of the instruction that defines a value."""
        table = self._ranges.dataflow._table
        return [
            self._allocation_of[value_id]
            for operand in value.instruction._operands
            for value_id in table.members(table.set_id_at(operand, ()))
            if value_id in self._allocation_of
        ]

    def _can_assign(self, allocation: _OutputAllocation, values: list[Value]) -> bool:
        """Whether no value interferes with those in an allocation: XLA's `MaybeAssignBuffer`.

        Two live ranges may share one step if the later value can overwrite the earlier.
        """
        for value in values:
            end = end_time(self._ranges, value)
            touching = allocation.assigned.touching(start_time(self._ranges, value), end)
            if touching is None:
                return False
            for _, other_start, other_id in touching:
                other = self._ranges.dataflow._values[other_id]
                earlier, later = (value, other) if other_start == end else (other, value)
                if not self._can_overwrite(earlier, later):
                    return False
            if value.instruction.opcode is COPY and allocation in self._operand_allocations(value):
                return False
        return True

    def _can_overwrite(self, earlier: Value, later: Value) -> bool:
        """Whether `later` may be written over `earlier`, which ends where it starts."""
        user = later.instruction
        if user.opcode is COPY:
            return False
        last = self._last_position(earlier)
        return self._sharing.can_share(last.instruction, last.index, user, later.index)

    def _last_position(self, value: Value) -> Position:
        """Return the value's latest position in the schedule, the only one that XLA asks about."""
        schedule = self._ranges._schedule
        positions = value.positions
        last = positions[0]
        latest = NO_TIME
        for position in positions:
            instruction = position.instruction
            time = schedule.times[instruction._id]
            if time != NO_TIME and instruction is instruction.parent._root:
                time = schedule.spans[instruction.parent][1]
            if time > latest:
                last = position
                latest = time
        return last
