"""Corrects intervals for what the TPU's compiler does outside XLA's common buffer assignment."""

from __future__ import annotations

from typing import Final

from hloscope.analysis.prefetches import CONCAT_BITCAST
from hloscope.analysis.scratch import is_sparse_core_scratch
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.opcodes import CONSTANT, FUSION
from hloscope.ir.walks import MAIN_THREAD, sites_calling

_TABLE_ENTRY_BYTES: Final = 4
_LARGEST_GRANULE: Final = 512


def join_slices(intervals: list[BufferInterval], ranges: LiveRanges) -> None:
    """End the slices of a prefetch as `ConcatBitcast` starts: its result lies where they do."""
    for interval in intervals:
        is_joined = ranges.sequence[interval.end].custom_call_target == CONCAT_BITCAST
        if is_joined and interval.kind == "temporary" and interval.start < interval.end:
            interval.end -= 1


def model_on_tpu(
    intervals: list[BufferInterval], ranges: LiveRanges, granule_bytes: int | None
) -> list[BufferInterval]:
    """Return the intervals of the common model as a TPU has them. Some are edited in place.

    A tuple's table takes whole granules. The SparseCore's scratch is not in the peak of HBM.
    """
    granule = granule_bytes or _LARGEST_GRANULE
    kept = _embedded_constants(ranges)
    for interval in intervals:
        value = interval.values[0]
        if value.shape.is_tuple:
            entries = len(value.shape.elements) * _TABLE_ENTRY_BYTES
            interval.size = -(-entries // granule) * granule
        if interval.memory_space or not is_sparse_core_scratch(value):
            kept.append(interval)
    return kept


def _embedded_constants(ranges: LiveRanges) -> list[BufferInterval]:
    """Return the constants of reducers and comparators, each of which takes a whole tile."""
    found: list[BufferInterval] = []
    steps, last = ranges.spans, len(ranges.sequence) - 1
    for computation in ranges.module.computations:
        is_applied = any(site.opcode is not FUSION for site in sites_calling(computation))
        if computation in steps or not is_applied or computation.thread != MAIN_THREAD:
            continue
        for each in computation.instructions:
            if each.opcode is CONSTANT and each.shape.is_array:
                values = list(ranges.dataflow.values_at(each))
                size, space = each.shape.bytes, each.shape.memory_space
                found.append(BufferInterval("constant", size, space, 0, last, values))
    return found
