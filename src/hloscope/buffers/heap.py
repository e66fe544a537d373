"""The least memory that a schedule needs: XLA's `HeapSimulator`, without fragmentation.

>>> from hloscope.buffers.heap import minimum_bytes
>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[8] parameter(0)
...   a = f32[8] negate(x)
...   ROOT b = f32[8] sine(a)
... }''')
>>> minimum_bytes(hloscope.LiveRanges(module))
64

All three arrays are live at the last step, but `%b` can overwrite `%a`, whose last use it
is. Apart from that, and from constants, which are free, the answer is the highest sum of
the live values. It takes one sweep over the live ranges.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable

from hloscope.analysis.values.buffer_sharing import BufferSharing
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.flattened_schedule import NO_TIME
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.ir.editing.links import operand_numbers
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, COPY, SORT
from hloscope.ir.shape import Shape, dense_bytes


def _needs_heap(value: Value) -> bool:
    """Whether a value is no constant. Constants have their memory before the program starts."""
    return value.instruction.opcode is not CONSTANT


def minimum_bytes(ranges: LiveRanges) -> int:
    """Return XLA's `MinimumMemoryForModule`, with `dense_bytes` as the size of a value."""
    overwritten = {operand.id for _, operand in reused_operands(ranges)}
    allocated = [0] * (len(ranges.sequence) + 1)
    freed = allocated.copy()
    for buffer in ranges.aliasing.buffers:
        size = max([dense_bytes(value.shape) for value in buffer.values])
        for value in buffer.values:
            bounds = ranges.range_of(value)
            if bounds is not None and _needs_heap(value):
                allocated[bounds[0]] += size
                if value.id in overwritten:
                    allocated[bounds[1]] -= size
                else:
                    freed[bounds[1]] += size
    peak = in_use = 0
    for more, less in zip(allocated, freed, strict=True):
        peak = max(peak, in_use + more)
        in_use += more - less
    return peak


def reused_operands(
    ranges: LiveRanges,
    sharing: BufferSharing | None = None,
    included: Callable[[Value], bool] = _needs_heap,
) -> list[tuple[Value, Value]]:
    """Return each result that overwrites an operand at its last use, with that operand, by time.

    `sharing` defaults to the rules that hold on every backend. Only `included` values that
    have a buffer to themselves take part. Among the results of one instruction the
    shortest-lived chooses first, and takes the first operand that it may overwrite.
    """
    if sharing is None:
        sharing = BufferSharing(ranges.aliasing)
    found: list[tuple[Value, Value]] = []
    for time, user in enumerate(ranges.sequence):
        dying = [value for value in _dying_operands(ranges, user, time) if included(value)]
        if not dying or user.opcode is COPY:
            continue
        results = [value for value in _results(ranges, user) if included(value)]
        if sharing._hint is None and user.opcode is not SORT and len(results) > 1:
            found.extend(_paired_by_shape(sharing, results, dying))
            continue
        for result in results:
            for place, operand in enumerate(dying):
                if _can_overwrite(sharing, result, operand):
                    found.append((result, dying.pop(place)))
                    break
    return found


def _paired_by_shape(
    sharing: BufferSharing, results: list[Value], dying: list[Value]
) -> list[tuple[Value, Value]]:
    """Pair many results with operands in linear time, by trying each operand only once.

    That is right only where the rules treat all results of one shape alike, which those
    for a `sort` and those of a backend do not.
    """
    waiting: dict[Shape, list[Value]] = {}
    for operand in reversed(dying):
        waiting.setdefault(operand.shape, []).append(operand)
    found: list[tuple[Value, Value]] = []
    for result in results:
        operands = waiting.get(result.shape, [])
        while operands:
            operand = operands.pop()
            if _can_overwrite(sharing, result, operand):
                found.append((result, operand))
                break
    return found


def _can_overwrite(sharing: BufferSharing, result: Value, operand: Value) -> bool:
    return sharing.can_share(operand.instruction, operand.index, result.instruction, result.index)


def _results(ranges: LiveRanges, user: Instruction) -> list[Value]:
    """Return the values that `user` defines in buffers of their own, the shortest-lived first."""
    table = ranges.dataflow._table
    numbers = [
        number
        for number in table.set_ids_in(user)
        if number < table.value_count and table.definers[number] is user
    ]
    if len(numbers) > 1:
        numbers = [number for _, number in sorted({(ranges._ends[n], n) for n in numbers})]
    values = [ranges.dataflow._values[number] for number in numbers]
    return [value for value in values if _has_own_buffer(ranges, value)]


def _dying_operands(ranges: LiveRanges, user: Instruction, time: int) -> list[Value]:
    """Return the values whose last use is `user`, and whose definitions are its operands."""
    table = ranges.dataflow._table
    dying: dict[int, Value] = {}
    for operand in user._operands:
        for number in table.members(table.set_ids[table.first_slots[operand._id]]):
            if ranges._ends[number] == time and ranges._starts[number] != NO_TIME:
                value = ranges.dataflow._values[number]
                is_direct = value.instruction is operand or operand_numbers(user, value.instruction)
                if is_direct and _has_own_buffer(ranges, value):
                    dying[number] = value
    return list(dying.values())


def _has_own_buffer(ranges: LiveRanges, value: Value) -> bool:
    return len(ranges.aliasing._buffer_of[value.id].values) == 1
