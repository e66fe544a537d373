"""How much of a partial module's peak the whole program needs too, whatever is missing."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.analysis.values.aliasing import donations
from hloscope.buffers.footprint import footprint
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.instruction import Instruction
from hloscope.ir.partial import is_stand_in, knows_entry
from hloscope.ir.walks import is_entry_parameter


def least_peak_bytes(analyses: Analyses) -> int:
    """Return the peak without the memory that the missing code may have had no need for.

    That is what stand-ins hold, since a missing value may lie in another's buffer, and as much as
    is donated, since a value may be on its way to an output that takes an argument's buffer.
    """
    usage = footprint(analyses).device
    live = usage.live_at(usage.peak_time)
    certain = [each for each in live if not _is_doubtful(each)]
    if not knows_entry(analyses.module):
        return sum(each.size for each in certain)
    arguments = sum(each.size for each in live if each.kind == "argument")
    others = sum(each.size for each in certain if each.kind != "argument")
    donated = sum(argument.shape.bytes for _, argument in donations(analyses.module))
    return arguments + max(others - donated, 0)


def _is_doubtful(interval: BufferInterval) -> bool:
    return any(_stands_in(value.instruction) for value in interval.values)


def _stands_in(instruction: Instruction) -> bool:
    if is_entry_parameter(instruction):
        return not knows_entry(instruction.parent.module)
    # The call of an absent computation may well work in place.
    roots = (callee.root for callee in instruction.called_computations)
    return is_stand_in(instruction) or any(map(is_stand_in, roots))
