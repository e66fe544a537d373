"""Turns XLA's own buffer assignment into intervals over our values and our schedule.

Only instruction names connect the two sides. XLA counts time in ticks of its own, and
dump text leaves out `get-tuple-element`s, so ticks are translated through the instructions
that both sides have. The cost is close to linear.

A second run into one folder can leave an old assignment beside a new module with the same names.
So all that both sides know is compared: shapes and layouts, what is donated and returned, the
order of the instructions, and when each array is last read.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from hloscope.analysis.arguments import is_argument
from hloscope.analysis.position import position_text
from hloscope.analysis.provenance import writes_result
from hloscope.analysis.scratch import is_sparse_core_scratch
from hloscope.analysis.target import Target
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.intervals import (
    AllocationKind,
    BufferInterval,
    merge_colocated,
    scheduled_buffers,
)
from hloscope.errors import HloError
from hloscope.formats.assignment.model import Allocation, AssignedValue, Assignment
from hloscope.formats.dump_names import split_format
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import (
    ASYNC_START,
    CONSTANT,
    CUSTOM_CALL,
    GET_TUPLE_ELEMENT,
    PARAMETER,
    Phase,
)
from hloscope.ir.shape import Shape, index_text, shape_at
from hloscope.ir.walks import users_of


class MatchedAssignment(NamedTuple):
    """The intervals of an assignment. Unless `has_times`, some have our live ranges for XLA's."""

    intervals: list[BufferInterval]
    has_times: bool


def match_assignment(
    assignment: Assignment, ranges: LiveRanges, target: Target
) -> MatchedAssignment:
    """Return the intervals of XLA's assignment for the module of `ranges`.

    Raises `HloError` if the assignment is incomplete, or shows itself to be another module's.
    """
    return _Matcher(assignment, ranges, target).match()


class _Matcher:
    """Looks up the names of one assignment in a module, and collects the intervals."""

    def __init__(self, assignment: Assignment, ranges: LiveRanges, target: Target) -> None:
        self._assignment = assignment
        self._target = target
        self._ranges = ranges
        self._module = ranges.module
        # A proto or an executable holds the module and its assignment together.
        is_text = split_format(self._module.origin.file or "")[1] == "text"
        self._may_be_stale = is_text or not assignment.is_heap_trace
        self._callers = dict(assignment.callers)
        self._assigned_buffers: set[int] = set()  # their ids
        self._has_times = True
        self._intervals: list[BufferInterval] = []

    def match(self) -> MatchedAssignment:
        """Go through the allocations, and then check that no buffer was left out."""
        allocations = list(map(self._as_counted, self._assignment.allocations))
        # Many allocations share one clock, which is as long as the schedule.
        distinct = {id(allocation.clock): allocation.clock for allocation in allocations}
        clocks = {key: self._read_clock(names) for key, names in distinct.items()}
        for allocation in allocations:
            if allocation.is_temporary:
                self._add_temporaries(allocation, clocks[id(allocation.clock)])
            else:
                self._add_whole_run(allocation)
        self._require_complete()
        return MatchedAssignment(self._intervals, self._has_times)

    def _as_counted(self, allocation: Allocation) -> Allocation:
        """Drop the heap trace of a memory on the chip, which does not show when it is in use."""
        if not self._assignment.is_heap_trace or not self._is_on_chip(allocation):
            return allocation
        values = [each._replace(ticks=None) for each in allocation.values]
        return replace(allocation, values=values, clock=())

    def _is_on_chip(self, allocation: Allocation) -> bool:
        space = self._target.memory_space(allocation.memory_space)
        return not (space.is_main or space.is_host)

    def _read_clock(self, names: Sequence[str]) -> _Clock:
        if not self._assignment.is_heap_trace:
            # In a flattened schedule, a callee's root comes just before its caller.
            self._callers.update(pairwise(names))
        return _Clock([self._time(name) for name in names], names, len(self._ranges.sequence))

    def _time(self, name: str) -> int | None:
        """Return our time for the tick of an instruction, or `None` if it has none to go by."""
        instruction = self._instruction(name)
        if instruction is None or instruction.opcode is GET_TUPLE_ELEMENT:
            return None
        time = self._ranges.time_of(instruction)
        if time is not None and self._assignment.is_heap_trace and instruction.opcode is PARAMETER:
            return self._ranges.spans[instruction.parent][0]
        return time

    def _instruction(self, name: str) -> Instruction | None:
        """Return the instruction of a name, or the one that the async shorthand implies."""
        found = self._module.find(name)
        if isinstance(found, Instruction):
            return found
        caller = self._module.find(self._callers.get(name, ""))
        if isinstance(caller, Instruction) and caller.opcode is ASYNC_START:
            return caller.called_computations[0].root
        return None

    def _value(self, assigned: AssignedValue) -> Value:
        """Return our value for one of XLA's, and note that its buffer is assigned."""
        instruction, index = self._instruction(assigned.instruction), assigned.shape_index
        shape = None if instruction is None else shape_at(instruction.shape, index)
        if instruction is None or shape is None:
            raise HloError(f"it names {_named(assigned)}, which the module does not have")
        values = self._ranges.dataflow.values_at(instruction, index)
        if not values or not _is_same(assigned.shape, shape):
            theirs = assigned.shape or "a tuple"
            raise HloError(
                f"its {_named(assigned)} is {theirs}, but the module's is {str(shape)[:80]}"
            )
        for value in values:
            self._assigned_buffers.add(self._ranges.aliasing.buffer_of(value).id)
        return values[0]

    def _add_whole_run(self, allocation: Allocation) -> None:
        """Add the one interval of an argument, a constant or an output."""
        values = [self._value(assigned) for assigned in allocation.values]
        size = max((assigned.size for assigned in allocation.values), default=0)
        if not size:
            return
        kind: AllocationKind = "constant" if allocation.is_constant else "output"
        kind = "argument" if allocation.is_parameter else kind
        owner = min(values, key=lambda value: (not is_argument(value), not value.live_out))
        buffer = self._ranges.aliasing.buffer_of(owner)
        own = [owner, *(value for value in buffer.values if value.id != owner.id)]
        if owner.shape.is_array and allocation.lives_out != any(each.live_out for each in own):
            where = position_text(owner.defining_position)
            raise HloError(f"it and the module differ on whether the result lies in %{where}")
        interval = BufferInterval(
            kind, size, allocation.memory_space, 0, len(self._ranges.sequence) - 1, own
        )
        interval.reused_by.extend(
            v for v in values if self._ranges.aliasing.buffer_of(v) is not buffer
        )
        self._intervals.append(interval)

    def _add_temporaries(self, allocation: Allocation, clock: _Clock) -> None:
        """Add the intervals of an allocation in which XLA has packed many temporaries."""
        space, is_on_chip = allocation.memory_space, self._is_on_chip(allocation)
        addresses: dict[int, list[BufferInterval]] = defaultdict(list)
        # XLA leaves the tables of tuples out of its peak.
        arrays = [(each, self._value(each)) for each in allocation.values if each.shape is not None]
        # So it does the SparseCore's scratch, and with it any array that takes turns in that.
        untraced = {
            assigned.offset
            for assigned, value in arrays
            if assigned.size and not space and is_sparse_core_scratch(value)
        }
        for assigned, value in arrays:
            ours = self._ranges.range_of(value)
            if ours is None:
                raise HloError(f"it gives memory to %{assigned.instruction}, which never runs")
            if not assigned.size:
                continue
            if value.live_out:
                raise HloError(f"it takes %{assigned.instruction}, a result, for a temporary")
            if assigned.offset in untraced:
                continue
            self._has_times &= assigned.ticks is not None or is_on_chip
            start, end = ours if assigned.ticks is None else clock.times(assigned.ticks, ours[1])
            # A heap trace frees an operand before the step that overwrites it.
            earliest = ours[1] - self._assignment.is_heap_trace
            is_off = self._may_be_stale and not earliest <= end <= ours[1]
            if is_off and self._has_plain_range(value, ours[1]):
                raise HloError(
                    f"it frees %{assigned.instruction} at another step than its last use"
                )
            end = min(end, len(self._ranges.sequence) - 1)
            addresses[assigned.offset].append(
                BufferInterval("temporary", assigned.size, space, start, end, [value])
            )
        for colocated in addresses.values():
            self._intervals.extend(merge_colocated(self._ranges, colocated))

    def _has_plain_range(self, value: Value, end: int) -> bool:
        """Whether a value just lasts until its last reader, in every version of every backend."""
        instruction = value.instruction
        involved = (instruction, *users_of(instruction))
        return (
            not (value.index or value.shape.memory_space or instruction is instruction.parent.root)
            and len(self._ranges.aliasing.buffer_of(value).values) == 1
            and self._ranges.sequence[end] in involved
            and all(map(_only_computes, involved))
        )

    def _require_complete(self) -> None:
        """Refuse an assignment that gives some value no memory, as one that is cut short does."""
        for name in self._assignment.unplaced:
            instruction = self._instruction(name)
            if instruction is None or instruction.opcode is not CONSTANT:
                raise HloError(f"it has no place for %{name}")
        for buffer in scheduled_buffers(self._ranges):
            value = buffer.values[0]
            # Not every backend allocates constants.
            needs_place = value.shape.is_array and value.instruction.opcode is not CONSTANT
            if needs_place and buffer.id not in self._assigned_buffers:
                raise HloError(f"it has no place for %{position_text(value.defining_position)}")


def _named(assigned: AssignedValue) -> str:
    index = assigned.shape_index
    return f"%{assigned.instruction}{index_text(index) if index else ''}"


def _is_same(assigned: Shape | None, ours: Shape) -> bool:
    """Whether XLA's shape is ours. Text does not give the layout of every scalar context."""
    if assigned is None or ours.is_tuple:
        return assigned is None and ours.is_tuple
    return assigned == ours if ours.rank else assigned.without_layout == ours.without_layout


def _only_computes(instruction: Instruction) -> bool:
    """Whether an instruction reads its operands and writes its result within its one step."""
    opcode = instruction.opcode
    return writes_result(opcode) and opcode.phase is Phase.WHOLE and opcode is not CUSTOM_CALL


class _Clock:
    """Translates XLA's ticks to our times. A tick has none if we lack its instruction."""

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
        """Return the times of a first and a last tick.

        The end may be any step from the last tick until the next. It is the one nearest `our_end`.
        """
        first, last = ticks
        start = min(self._at_or_after[first], self._last)
        end = min(our_end, self._at_or_after[last + 1] - 1)
        return start, max(start, self._at_or_before[last], end)
