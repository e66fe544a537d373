"""Turns XLA's own assignment into intervals over our values and our schedule.

Only names connect the two, and dump text leaves out `get-tuple-element`s, so XLA's
ticks are carried over through the instructions that both sides have. Whatever
shows that the assignment is of another module is an `HloError`. Near linear.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from hloscope.analysis.arguments import is_argument
from hloscope.analysis.position import position_text
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.intervals import AllocationKind, BufferInterval
from hloscope.buffers.placement import buffers_that_run, join_stays
from hloscope.errors import HloError
from hloscope.formats.assignment.model import Allocation, Assignment, Slot
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, CONSTANT, GET_TUPLE_ELEMENT, PARAMETER
from hloscope.ir.shape import index_text, shape_at


class AssignedBlocks:
    """`is_timed` is false if our live ranges had to stand in for some of XLA's."""

    def __init__(self, assignment: Assignment, ranges: LiveRanges) -> None:
        self._assignment = assignment
        self._ranges = ranges
        self._named = ranges.module._instruction_names.owners
        self._callers = dict(assignment.callers)
        self._placed: set[int] = set()
        self._clocks: dict[int, _Clock] = {}
        self.is_timed = True
        self.intervals: list[BufferInterval] = []
        for allocation in assignment.allocations:
            if id(allocation.clock) not in self._clocks:
                self._clocks[id(allocation.clock)] = self._read_clock(allocation.clock)
        for allocation in assignment.allocations:
            add = self._add_arena if allocation.is_temporary else self._add_lasting
            add(allocation)
        self._check_complete()

    def _read_clock(self, names: Sequence[str]) -> _Clock:
        if not self._assignment.is_heap_trace:
            self._callers.update(pairwise(names))
        return _Clock([self._time(name) for name in names], names, len(self._ranges.sequence))

    def _time(self, name: str) -> int | None:
        instruction = self._instruction(name)
        if instruction is None or instruction.opcode is GET_TUPLE_ELEMENT:
            return None
        time = self._ranges.time_of(instruction)
        if time is not None and self._assignment.is_heap_trace and instruction.opcode is PARAMETER:
            return self._ranges.spans[instruction.parent][0]
        return time

    def _instruction(self, name: str) -> Instruction | None:
        """The instruction of that name, or the one that the text's async shorthand made for it."""
        if name in self._named:
            return self._named[name]
        caller = self._named.get(self._callers.get(name, ""))
        if caller is not None and caller.opcode is ASYNC_START:
            return caller.called_computations[0].root
        return None

    def _value(self, slot: Slot) -> Value:
        instruction = self._instruction(slot.instruction)
        shape = None if instruction is None else shape_at(instruction.shape, slot.shape_index)
        where = f"%{slot.instruction}{index_text(slot.shape_index) if slot.shape_index else ''}"
        if instruction is None or shape is None:
            raise HloError(f"it names {where}, which the module does not have")
        values = self._ranges.dataflow.values_at(instruction, slot.shape_index)
        if not values or slot.dimensions != (None if shape.is_tuple else shape.dimensions):
            raise HloError(f"its {where} is not the module's {shape.without_layout[:80]}")
        self._placed.update(self._ranges.aliasing.buffer_of(value).id for value in values)
        return values[0]

    def _add_lasting(self, allocation: Allocation) -> None:
        values = [self._value(slot) for slot in allocation.slots]
        size = max((slot.size for slot in allocation.slots), default=0)
        if not size:
            return
        kind: AllocationKind = "constant" if allocation.is_constant else "output"
        kind = "argument" if allocation.is_parameter else kind
        owner = min(values, key=lambda value: (not is_argument(value), not value.live_out))
        buffer = self._ranges.aliasing.buffer_of(owner)
        own = [owner, *(value for value in buffer.values if value.id != owner.id)]
        interval = BufferInterval(
            kind, size, allocation.memory_space, 0, len(self._ranges.sequence) - 1, own
        )
        interval.guests.extend(
            v for v in values if self._ranges.aliasing.buffer_of(v) is not buffer
        )
        self.intervals.append(interval)

    def _add_arena(self, allocation: Allocation) -> None:
        clock = self._clocks[id(allocation.clock)]
        space = allocation.memory_space
        addresses: dict[int, list[BufferInterval]] = defaultdict(list)
        for slot in allocation.slots:
            if slot.dimensions is None:  # XLA leaves the tables of tuples out of its peak.
                continue
            value = self._value(slot)
            ours = self._ranges.range_of(value)
            if ours is None:
                raise HloError(f"it gives memory to %{slot.instruction}, which never runs")
            if not slot.size:
                continue
            self.is_timed &= slot.ticks is not None
            start, end = ours if slot.ticks is None else clock.times(slot.ticks, ours[1])
            end = min(end, len(self._ranges.sequence) - 1)
            addresses[slot.offset].append(
                BufferInterval("temporary", slot.size, space, start, end, [value])
            )
        for stays in addresses.values():
            self.intervals.extend(join_stays(self._ranges, stays))

    def _check_complete(self) -> None:
        """A file that was cut short has no place for some values."""
        for name in self._assignment.unplaced:
            instruction = self._instruction(name)
            if instruction is None or instruction.opcode is not CONSTANT:
                raise HloError(f"it has no place for %{name}")
        for buffer in buffers_that_run(self._ranges):
            value = buffer.values[0]
            # Not every backend allocates constants.
            needs_place = value.shape.is_array and value.instruction.opcode is not CONSTANT
            if needs_place and buffer.id not in self._placed:
                raise HloError(f"it has no place for %{position_text(value.defining_position)}")


class _Clock:
    """Our times for XLA's ticks. Some ticks have no time, since we lack their instructions."""

    def __init__(self, times: list[int | None], names: Sequence[str], steps: int) -> None:
        self._at_or_before: list[int] = []
        latest = 0
        for time, name in zip(times, names, strict=True):
            if time is not None and time < latest:
                raise HloError(f"it runs %{name} at another point of the schedule")
            latest = latest if time is None else time
            self._at_or_before.append(latest)
        self._at_or_before.append(steps)
        self._at_or_after = [steps, steps]
        for time in reversed(times):
            self._at_or_after.append(self._at_or_after[-1] if time is None else time)
        self._at_or_after.reverse()
        self._last = steps - 1

    def times(self, ticks: tuple[int, int], our_end: int) -> tuple[int, int]:
        """The start and the end. Between two ticks, the end is the nearest to ours."""
        first, last = ticks
        start = min(self._at_or_after[first], self._last)
        end = min(our_end, self._at_or_after[last + 1] - 1)
        return start, max(start, self._at_or_before[last], end)
