"""Models the memory that XLA's `BufferAssigner` gives a scheduled module, without offsets.

>>> from hloscope.buffers.placement import assign_buffers
>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[8] parameter(0)
...   wide = f32[4,8] broadcast(x), dimensions={1}
...   squared = f32[4,8] multiply(wide, wide)
...   ROOT row = f32[1,8] slice(squared), slice={[0:1], [0:8]}
... }''')
>>> for each in assign_buffers(hloscope.Analyses(module)):
...     print(each.values[0], each.kind, each.size, each.start, each.end)
x{} argument 32 0 3
row{} output 32 0 3
wide{} temporary 128 1 1
squared{} temporary 128 2 3

Arguments, constants and outputs are allocated for the whole run. A temporary reuses an
output's allocation if the compiler allows that, or overwrites an operand at its last use as
`%squared` does, or else has memory of its own while it is live. The pointer tables of
temporary tuples are left out, as they are of XLA's peak. The cost is O(n log n), apart from
operations on bit sets that are as wide as the number of outputs.
"""

from __future__ import annotations

from hloscope.analysis.arguments import is_argument
from hloscope.analysis.backend import buffer_sharing_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.analysis.values.aliasing import Buffer, donations
from hloscope.analysis.values.buffer_sharing import BufferSharing
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.flattened_schedule import NO_TIME
from hloscope.analysis.values.live_ranges import LiveRanges, start_time
from hloscope.buffers.allocation_reuse import reuse_allocations
from hloscope.buffers.heap import reused_operands
from hloscope.buffers.intervals import (
    AllocationKind,
    BufferInterval,
    buffer_bytes,
    merge_colocated,
    scheduled_buffers,
    value_interval,
)
from hloscope.buffers.recorded_reuse import recorded_reuse
from hloscope.ir.opcodes import CONSTANT
from hloscope.ir.partial import knows_result


def assign_buffers(analyses: Analyses) -> list[BufferInterval]:
    """Return every interval of one run. It is an error if the module has no schedule."""
    ranges = analyses.live_ranges()
    sharing = buffer_sharing_of(analyses)
    donated = {
        value.id
        for _, argument in donations(analyses.module)
        for value in ranges.dataflow.values_at(argument.instruction, argument.index)
    }
    intervals: list[BufferInterval] = []
    outputs: list[BufferInterval] = []
    temporaries: list[tuple[Buffer, int]] = []
    last_step = len(ranges.sequence) - 1
    has_outputs = knows_result(analyses.module)  # The last line of an excerpt is no result.
    for buffer in scheduled_buffers(ranges):
        size = max([buffer_bytes(value.shape) for value in buffer.values])
        if not size:
            continue
        whole_run = _whole_run_intervals(buffer, size, last_step, has_outputs)
        intervals.extend(whole_run)
        if buffer.values[0].shape.is_tuple:
            continue
        if not whole_run:
            temporaries.append((buffer, size))
        elif whole_run[0].kind == "output" or whole_run[0].values[0].id in donated:
            outputs.append(whole_run[0])
    target = target_of(analyses)
    idle = outputs if target.reuses_outputs else []
    unassigned = reuse_allocations(ranges, sharing, idle, temporaries)
    recorded = recorded_reuse(ranges) if target.platform == "tpu" else []
    return intervals + _heap_intervals(ranges, sharing, unassigned, recorded)


def _whole_run_intervals(
    buffer: Buffer, size: int, last_step: int, has_outputs: bool
) -> list[BufferInterval]:
    """Return the intervals of an argument, a constant or an output, and none for a temporary.

    There can be several: until XLA has inserted its copies, a loop can put more than one
    argument in a buffer, and the caller still provides memory for each.
    """
    arguments: list[Value] = []
    others: list[Value] = []
    kind: AllocationKind = "temporary"
    for value in buffer.values:
        (arguments if is_argument(value) else others).append(value)
        if value.live_out and has_outputs:
            kind = "output"
        elif value.instruction.opcode is CONSTANT and kind == "temporary":
            kind = "constant"
    if kind == "temporary" and not arguments:
        return []
    space = buffer.values[0].shape.memory_space
    if not arguments:
        return [BufferInterval(kind, size, space, 0, last_step, others)]
    intervals = [BufferInterval("argument", size, space, 0, last_step, [a]) for a in arguments]
    intervals[0].values.extend(others)
    return intervals


def _heap_intervals(
    ranges: LiveRanges,
    sharing: BufferSharing,
    buffers: list[Buffer],
    recorded: list[tuple[Value, Value]],
) -> list[BufferInterval]:
    """Return the intervals of the temporaries that XLA would leave to its heap simulator.

    Each buffer has an address of its own, unless it overwrites an operand and takes that one's.
    `recorded` are the results and operands of which the compiler says so. They go before the rules.
    """
    addresses: list[list[BufferInterval]] = []  # each is the list of the intervals that lie there
    address_of: dict[int, list[BufferInterval]] = {}  # by value id
    for buffer in buffers:
        address: list[BufferInterval] = []
        addresses.append(address)
        for value in buffer.values:
            if start_time(ranges, value) != NO_TIME:
                address.append(value_interval(ranges, value))
                address_of[value.id] = address
    results = {result.id for result, _ in recorded}
    operands = {operand.id for _, operand in recorded}
    by_rule = reused_operands(ranges, sharing, lambda value: value.id in address_of)
    others = [each for each in by_rule if each[0].id not in results and each[1].id not in operands]
    for result, operand in recorded + others:
        is_in_heap = result.id in address_of and operand.id in address_of
        if is_in_heap and result.shape.memory_space == operand.shape.memory_space:
            _join_addresses(address_of, operand, result)
    return [each for address in addresses for each in merge_colocated(ranges, address)]


def _join_addresses(address_of: dict[int, list[BufferInterval]], one: Value, other: Value) -> None:
    """Move the intervals at the less used of two values' addresses to the other address."""
    kept, emptied = address_of[one.id], address_of[other.id]
    if kept is emptied:
        return
    if len(kept) < len(emptied):
        kept, emptied = emptied, kept
    for interval in emptied:
        address_of[interval.values[0].id] = kept
    kept.extend(emptied)
    emptied.clear()
