"""How much of a partial module's peak the whole program needs too, whatever is missing."""

from __future__ import annotations

from collections import Counter

from hloscope.analysis.cache import Analyses
from hloscope.analysis.values.aliasing import donations
from hloscope.buffers.footprint import footprint
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.instruction import Instruction
from hloscope.ir.partial import is_stand_in, knows_donations, knows_entry
from hloscope.ir.walks import is_entry_parameter


def least_peak_bytes(analyses: Analyses) -> int:
    """Return the peak without the memory that the missing code may have had no need for.

    A stand-in may lie in another value's buffer, and so may all that an unknown caller runs. A
    temporary may lie in an idle output, and either in a donated argument. Without its header,
    any argument may be donated. Whatever shares with what, the largest array needs its bytes.
    """
    module, found = analyses.module, footprint(analyses)
    usage = found.device
    largest = max((each.size for each in usage.intervals if not _is_doubtful(each)), default=0)
    if not knows_entry(module):
        return largest
    counts = found.scheduled.run_counts()
    sizes: Counter[str] = Counter()
    for each in usage.live_at(usage.peak_time):
        has_caller = all(counts.runs(value.instruction) for value in each.values)
        if each.kind == "argument" or (has_caller and not _is_doubtful(each)):
            sizes[each.kind] += each.size
    donated = sum(argument.shape.bytes for _, argument in donations(module))
    if not knows_donations(module):
        donated = sizes["argument"]
    others = max(sizes["output"], sizes["temporary"]) - donated
    return max(largest, sizes["argument"] + sizes["constant"] + max(others, 0))


def _is_doubtful(interval: BufferInterval) -> bool:
    return any(_stands_in(value.instruction) for value in interval.values)


def _stands_in(instruction: Instruction) -> bool:
    if is_entry_parameter(instruction):
        return not knows_entry(instruction.parent.module)
    # The call of an absent computation may well work in place.
    roots = (callee.root for callee in instruction.called_computations)
    return is_stand_in(instruction) or any(map(is_stand_in, roots))
