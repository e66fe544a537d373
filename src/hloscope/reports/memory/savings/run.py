"""`Run`: what the savings, and the findings about the peak, ask about one run of a module."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, partial

from hloscope import frameworks
from hloscope.analysis.arguments import framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import position_text, positions_in
from hloscope.analysis.provenance import EdgeKinds, passes_on
from hloscope.analysis.sources import SourceLine
from hloscope.analysis.target import target_of
from hloscope.buffers.attribution import Attribution
from hloscope.buffers.footprint import Footprint
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.what_if import WhatIf
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Opcode
from hloscope.ir.walks import fused_or_itself, operands_of

MOST_TRIED = 8
"""How many changes of one kind are tried, since each costs a pass over the steps."""


class Run:
    """A footprint that changes can be tried on, and what its arrays are in the user's terms.

    `analyses` are those of the footprint, which may be of a clone of `module`. What `operands`,
    `opcodes` and `main_source` say of a step is remembered, since each of its arrays may ask.
    Get it from `Analyses.get`, so that findings and savings share it.
    """

    def __init__(self, analyses: Analyses, found: Footprint) -> None:
        self.module = analyses.module
        self.analyses = found.scheduled
        self.footprint = found
        self.ranges = found.ranges
        self.what_if = WhatIf(found)
        self.framework = framework_of(analyses)
        self.may_be_on_cpu = target_of(self.analyses).platform in ("cpu", None)
        attribution = analyses.get(Attribution, found)
        self.contents = cache(attribution.contents)
        self.last_op_name = attribution.last_op_name
        self.main_source = attribution.main_source
        self.operands = cache(partial(_operands, self.what_if))
        self.opcodes = cache(_opcodes)

    def readers(self, interval: BufferInterval) -> Iterator[tuple[int, Instruction]]:
        """Yield each step that reads an interval, with its time. Fused readers are no steps."""
        for value in interval.values:
            for use in value.uses:
                if (time := self.ranges.time_of(use.instruction)) is not None:
                    yield time, use.instruction

    def only_moves(self, step: Instruction, through: EdgeKinds) -> bool:
        """Whether a step, or all that is fused in it, passes data on along edges of these kinds."""
        return all(passes_on(each, through) for each in self.opcodes(step))

    def checkpoint_name(self, intervals: Iterable[BufferInterval]) -> str:
        """Return what a checkpoint is called in the code that makes some intervals."""
        calls = (call for each in intervals for call in self.contents(each).stack)
        return frameworks.checkpoint_name(call.file for call in calls)

    def names(self, intervals: Iterable[BufferInterval]) -> Iterator[str]:
        """Yield the names that the memory report has for some intervals."""
        return (position_text(self.contents(each).value.defining_position) for each in intervals)

    def lines(self, intervals: Iterable[BufferInterval]) -> Iterator[SourceLine]:
        """Yield the line that made each interval, where there is one."""
        return (line for each in intervals for line in self.contents(each).sources[:1])


def _operands(what_if: WhatIf, step: Instruction) -> dict[BufferInterval, None]:
    """Return the intervals that a step reads, as an ordered set."""
    positions = positions_in(operands_of(step))
    return dict.fromkeys(each for position in positions for each in what_if.holding(position))


def _opcodes(step: Instruction) -> set[Opcode]:
    """Return the opcodes that are fused in a step, or else its own."""
    return {each.opcode for each in fused_or_itself(step)}


def is_carried(interval: BufferInterval) -> bool:
    """Whether a loop or a conditional hands an interval on."""
    return any(value.is_phi for value in interval.values)


def largest_first(intervals: Iterable[BufferInterval]) -> list[BufferInterval]:
    """Sort intervals as the memory report does."""
    return sorted(intervals, key=lambda each: (-each.size, each.start))
