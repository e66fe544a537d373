"""The blocks that XLA's `BufferAssigner` would give a scheduled module, without offsets.

Arguments, constants and outputs are held for the whole run. A temporary borrows an
idle output, or takes over a dying operand, or has memory of its own while it lives.
The tables of temporary tuples are left out, as they are of XLA's peak. The cost is
O(n log n), apart from bit sets as wide as the number of outputs.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from hloscope.analysis.arguments import is_argument
from hloscope.analysis.values.aliasing import Buffer, donations
from hloscope.analysis.values.buffer_sharing import Hint
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.allocation_reuse import park
from hloscope.buffers.blocks import Block, Kind, buffer_bytes
from hloscope.buffers.heap import reused_operands
from hloscope.ir.opcodes import CONSTANT


def place(ranges: LiveRanges, hint: Hint | None) -> list[Block]:
    """Every block of a run. `hint` is the backend's say on which operands can be overwritten."""
    dataflow = ranges.dataflow
    donated = {
        value.id
        for _, argument in donations(ranges.module)
        for value in dataflow.values_at(argument.instruction, argument.index)
    }
    blocks: list[Block] = []
    writable: list[Block] = []
    temporaries: list[tuple[Buffer, int]] = []
    for buffer in buffers_that_run(ranges):
        size = max([buffer_bytes(value.shape) for value in buffer.values])
        if not size:
            continue
        is_table = buffer.values[0].shape.is_tuple
        lasting = _lasting_blocks(ranges, buffer, size)
        blocks.extend(lasting)
        if is_table:
            continue
        if not lasting:
            temporaries.append((buffer, size))
        elif lasting[0].kind == "output" or lasting[0].values[0].id in donated:
            writable.append(lasting[0])
    return blocks + _heap_blocks(ranges, hint, park(ranges, hint, writable, temporaries))


def buffers_that_run(ranges: LiveRanges) -> list[Buffer]:
    """The buffers outside fusions, reducers and computations that nothing calls."""
    buffer_of = ranges.aliasing._buffer_of
    numbers = {buffer_of[value].id for value, start in enumerate(ranges._starts) if start >= 0}
    return [ranges.aliasing._buffers[number] for number in sorted(numbers)]


def _lasting_blocks(ranges: LiveRanges, buffer: Buffer, size: int) -> list[Block]:
    """The blocks of a buffer that is held for the whole run; none for a temporary.

    Until XLA has inserted its copies, a loop can put several arguments in one buffer.
    """
    arguments: list[Value] = []
    others: list[Value] = []
    kind: Kind = "temporary"
    for value in buffer.values:
        (arguments if is_argument(value) else others).append(value)
        if value.live_out:
            kind = "output"
        elif value.instruction._opcode is CONSTANT and kind == "temporary":
            kind = "constant"
    if kind == "temporary" and not arguments:
        return []
    space = buffer.values[0].shape.memory_space
    last = len(ranges.sequence) - 1
    blocks = [Block("argument", size, space, 0, last, [argument]) for argument in arguments]
    if not blocks:
        return [Block(kind, size, space, 0, last, others)]
    blocks[0].values.extend(others)
    return blocks


def _heap_blocks(ranges: LiveRanges, hint: Hint | None, buffers: list[Buffer]) -> list[Block]:
    last = len(ranges.sequence) - 1
    homes: dict[int, list[Block]] = {}  # by value id: the stays at its address
    addresses: list[list[Block]] = []
    for buffer in buffers:
        stays: list[Block] = []
        addresses.append(stays)
        for value in buffer.values:
            start = ranges._starts[value.id]
            if start >= 0:
                end = min(ranges._ends[value.id], last)
                shape = value.shape
                size = buffer_bytes(shape)
                stays.append(Block("temporary", size, shape.memory_space, start, end, [value]))
                homes[value.id] = stays
    for result, operand in reused_operands(ranges, lambda value: value.id in homes, hint):
        if result.shape.memory_space == operand.shape.memory_space:
            homes[operand.id].append(homes[result.id].pop())
            homes[result.id] = homes[operand.id]
    return [block for stays in addresses for block in join_stays(ranges, stays)]


def join_stays(ranges: LiveRanges, stays: list[Block]) -> list[Block]:
    """Turn blocks of one value each, all at one address, into blocks that never overlap.

    Values of one buffer that follow each other without a gap become one block.
    Any other value takes the memory over at the step where it starts.
    """
    if len(stays) < 2:
        return stays
    buffer_of = ranges.aliasing._buffer_of
    blocks: list[Block] = []
    for stay in sorted(stays, key=_bounds):
        value = stay.values[0]
        if blocks:
            earlier = blocks[-1]
            holder = earlier.values[-1]
            if earlier.end >= stay.start and buffer_of[holder.id] is buffer_of[value.id]:
                earlier.values.append(value)
                earlier.size = max(earlier.size, stay.size)
                earlier.end = max(earlier.end, stay.end)
                continue
            if ranges._ends[holder.id] == stay.start:
                stay.previous = earlier
            stay.end = max(stay.end, earlier.end)
            earlier.end = min(earlier.end, stay.start - 1)
            if earlier.end < earlier.start:
                blocks.pop()
        blocks.append(stay)
    return blocks


def _bounds(block: Block) -> tuple[int, int]:
    return block.start, block.end
