"""The `.hlo` cases for dataflow, aliasing and live ranges, and ways to name their values."""

from pathlib import Path

from hloscope.analysis.position import position_text
from hloscope.formats.text.parser import parse_module

CASES = Path(__file__).parents[1] / "analysis" / "values"


def case(name):
    return parse_module((CASES / f"{name}.hlo").read_text())


def names(values):
    return sorted(position_text(value.defining_position) for value in values)


def key(value):
    """Return a value as `slow_values` represents it."""
    return tuple(value.defining_position)
