"""The distinct shapes of a module, which rule several findings out at the cost of one pass."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.ir.shape import Shape
from hloscope.ir.walks import all_instructions


def distinct_shapes(analyses: Analyses) -> set[Shape]:
    """Return the shapes of all instructions. Get this from `Analyses.get`."""
    return {each.shape for each in all_instructions(analyses.module)}
