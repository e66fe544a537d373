"""Why the peak and the FLOPs of two modules differ, by line and by function.

A figure that is the same in both is not looked into, so equal modules cost nothing here.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.attribution import CostAttribution, Place
from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.groups import Grouper, line_name
from hloscope.reports.diff.growth import Growth, growth_by_line, growth_by_name, summed
from hloscope.reports.diff.lines import Line, file_name, lines_of, paired_lines
from hloscope.reports.diff.measures import Measures
from hloscope.reports.memory import Peak, holders

PEAK, FLOPS = "peak_bytes", "flops"


class Shares(NamedTuple):
    """The parts of one figure of one module, by name.

    Where a dump names no functions, files stand for them, and those may lie in any folder.
    """

    by_source: Counter[str]
    by_function: Counter[str]


def peak_shares(analyses: Analyses, *, estimate: bool) -> Shares:
    """Return what holds the peak, as `memory` has it."""
    report = holders(analyses, estimate=estimate)
    return Shares(
        summed((each.name, each.bytes) for each in report.by_source),
        summed((file_name(each.name), each.bytes) for each in report.by_function),
    )


def flop_shares(analyses: Analyses) -> Shares:
    """Return what the FLOPs are owed to, as `cost` has it, but without its work on the bytes."""
    attribution = analyses.get(CostAttribution)
    flops: Counter[Place] = Counter()
    for instruction, contexts in attribution.work():
        if attribution.costs.of(instruction).flops:
            for context, runs in contexts.items():
                for share in attribution.shares(instruction, context):
                    flops[share.place] += runs * share.flops
    functions = Grouper(flops, len).by_function()
    return Shares(
        summed((line_name(place), count) for place, count in flops.items()),
        summed((file_name(each.name), flops[place]) for each in functions for place in each.items),
    )


class Causes:
    """Looks into the figures that differ in two modules, and tells where their lines went."""

    def __init__(
        self,
        old: Analyses,
        new: Analyses,
        peaks: tuple[Peak, Peak] | tuple[None, None],
        measures: tuple[Measures, Measures],
    ) -> None:
        self._sides = old, new
        self._shares: dict[str, list[Shares]] = {}
        if peaks[0] and peaks[1] and peaks[0].peak_bytes != peaks[1].peak_bytes:
            self._shares[PEAK] = [
                peak_shares(analyses, estimate=each.evidence in ("schedule", "unscheduled"))
                for analyses, each in ((old, peaks[0]), (new, peaks[1]))
            ]
        if len({each.flops for each in measures} - {None}) == 2:
            self._shares[FLOPS] = [flop_shares(old), flop_shares(new)]

    def by_source(self, figure: str) -> tuple[Growth, ...]:
        """Return the changes by line, which add up to that of the figure."""
        if figure not in self._shares:
            return ()
        return growth_by_line(figure, self._lines[0], self._lines[1], self._pairs)

    def by_function(self, figure: str) -> tuple[Growth, ...]:
        """Return the changes by function, which add up to that of the figure."""
        if figure not in self._shares:
            return ()
        return growth_by_name(*(each.by_function for each in self._shares[figure]))

    def moved(self, line: SourceLine) -> SourceLine:
        """Return the place of an older line in the newer module, or the line if it is gone."""
        return self._moves.get(str(line), line)

    @cached_property
    def _moves(self) -> dict[str, SourceLine]:
        return {was.name: now.source for now, was in self._pairs.items() if now.source}

    @cached_property
    def _lines(self) -> list[list[Line]]:
        return [
            lines_of(analyses, {key: both[side].by_source for key, both in self._shares.items()})
            for side, analyses in enumerate(self._sides)
        ]

    @cached_property
    def _pairs(self) -> dict[Line, Line]:
        return paired_lines(*self._lines)
