"""The least memory that a schedule needs: XLA's `HeapSimulator`, without fragmentation.

One sweep over the live ranges. It differs from their plain sum in that constants
are free, and a result may take over an operand that dies where it is made.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable

from hloscope.analysis.values.buffer_sharing import BufferSharing, Hint
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.ir.editing.links import slots_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, COPY, SORT
from hloscope.ir.shape import POINTER_BYTES, Shape


def dense_bytes(shape: Shape) -> int:
    """The size of one value: an array's elements without padding, or a tuple's table."""
    return POINTER_BYTES * len(shape.elements) if shape.is_tuple else shape.data_bytes


def needs_heap(value: Value) -> bool:
    """Constants have their memory before the program starts."""
    return value.instruction._opcode is not CONSTANT


def minimum_bytes(ranges: LiveRanges) -> int:
    """XLA's `MinimumMemoryForModule`, with `dense_bytes` as the size of a value."""
    handed_on = {operand.id for _, operand in reused_operands(ranges)}
    taken = [0] * (len(ranges.sequence) + 1)
    freed = taken.copy()
    for buffer in ranges.aliasing.buffers:
        size = max([dense_bytes(value.shape) for value in buffer.values])
        for value in buffer.values:
            bounds = ranges.range_of(value)
            if bounds is not None and needs_heap(value):
                taken[bounds[0]] += size
                if value.id in handed_on:
                    taken[bounds[1]] -= size
                else:
                    freed[bounds[1]] += size
    peak = in_use = 0
    for more, less in zip(taken, freed, strict=True):
        peak = max(peak, in_use + more)
        in_use += more - less
    return peak


def reused_operands(
    ranges: LiveRanges,
    included: Callable[[Value], bool] = needs_heap,
    hint: Hint | None = None,
) -> list[tuple[Value, Value]]:
    """Each result that takes over the memory of a dying operand, with that operand, by time.

    Only `included` values that have a buffer to themselves take part. Of an
    instruction's results the shortest-lived chooses first, and takes the first that fits.
    """
    sharing = BufferSharing(ranges.aliasing, hint)
    found: list[tuple[Value, Value]] = []
    for time, user in enumerate(ranges.sequence):
        dying = [value for value in _dying_operands(ranges, user, time) if included(value)]
        if not dying or user._opcode is COPY:
            continue
        results = [value for value in _results(ranges, user) if included(value)]
        if hint is None and user._opcode is not SORT and len(results) > 1:
            found.extend(_paired_by_shape(sharing, results, dying))
            continue
        for result in results:
            for place, operand in enumerate(dying):
                if _may_take(sharing, result, operand):
                    found.append((result, dying.pop(place)))
                    break
    return found


def _paired_by_shape(
    sharing: BufferSharing, results: list[Value], dying: list[Value]
) -> list[tuple[Value, Value]]:
    """The same pairs in linear time, where all results of one shape get the same verdict."""
    waiting: dict[Shape, list[Value]] = {}
    for operand in reversed(dying):
        waiting.setdefault(operand.shape, []).append(operand)
    found: list[tuple[Value, Value]] = []
    for result in results:
        operands = waiting.get(result.shape, [])
        while operands:
            operand = operands.pop()
            if _may_take(sharing, result, operand):
                found.append((result, operand))
                break
    return found


def _may_take(sharing: BufferSharing, result: Value, operand: Value) -> bool:
    return sharing.can_share(operand.instruction, operand.index, result.instruction, result.index)


def _results(ranges: LiveRanges, user: Instruction) -> list[Value]:
    """The values that `user` makes in buffers of their own, the shortest-lived first."""
    table = ranges.dataflow._table
    numbers = [
        number
        for number in table.set_ids_in(user)
        if number < table.value_count and table.definers[number] is user
    ]
    if len(numbers) > 1:
        numbers = [number for _, number in sorted({(ranges._ends[n], n) for n in numbers})]
    values = [ranges.dataflow._values[number] for number in numbers]
    return [value for value in values if _is_alone(ranges, value)]


def _dying_operands(ranges: LiveRanges, user: Instruction, time: int) -> list[Value]:
    """The values that end at `user`, and that it has straight from their makers."""
    table = ranges.dataflow._table
    dying: dict[int, Value] = {}
    for operand in user._operands:
        for number in table.members(table.set_ids[table.first_slots[operand._id]]):
            if ranges._ends[number] == time and ranges._starts[number] >= 0:
                value = ranges.dataflow._values[number]
                is_direct = value.instruction is operand or slots_of(user, value.instruction)
                if is_direct and _is_alone(ranges, value):
                    dying[number] = value
    return list(dying.values())


def _is_alone(ranges: LiveRanges, value: Value) -> bool:
    return len(ranges.aliasing._buffer_of[value.id].values) == 1
