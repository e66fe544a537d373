"""What a baseline holds, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hloscope.reports.diff.causes import FLOPS as FLOPS
from hloscope.reports.diff.causes import PEAK as PEAK
from hloscope.reports.diff.lines import Line
from hloscope.wording import human_bytes, human_flops

COLLECTIVE_BYTES, COPIES, COPY_BYTES = "collective_bytes", "copies", "copy_bytes"

COMPILED, UNCOMPILED = "compiled", "uncompiled"

EVIDENCE = ESTIMATE, ASSIGNMENT, EXACT = "estimate", "assignment", "exact"
"""What a peak can rest on, the weakest first."""

LINES_PER_FIGURE = 20
"""A file lists the lines that have the most of each figure, and no more."""


class Figure(NamedTuple):
    """What a figure is called in a rule, and how to format it."""

    title: str
    format: Callable[[int], str]


FIGURES = {
    PEAK: Figure("peak", human_bytes),
    COLLECTIVE_BYTES: Figure("collective bytes", human_bytes),
    COPIES: Figure("copies", "{:,}".format),
    COPY_BYTES: Figure("copied bytes", human_bytes),
    FLOPS: Figure("FLOPs", human_flops),
}
"""By their keys in the file."""


@dataclass(frozen=True)
class Baseline:
    """The figures of a module, and the lines that they are owed to.

    A figure that is in `uncounted` is a lower bound. That says how many of each kind of thing
    it leaves out, such as `{"while": 1}`.
    """

    module: str
    platform: str | None
    stage: str
    evidence: str
    totals: Mapping[str, int]
    uncounted: Mapping[str, Mapping[str, int]]
    lines: tuple[Line, ...]

    def largest(self, figure: str) -> list[Line]:
        """Return the lines that a file lists for the sake of one figure, largest first."""
        owners = (line for line in self.lines if figure in line.shares)
        return sorted(owners, key=lambda line: -line.shares[figure])[:LINES_PER_FIGURE]
