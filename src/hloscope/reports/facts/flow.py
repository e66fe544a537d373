"""The sections of the facts document that are built on the dataflow."""

from __future__ import annotations

from typing import Any

from hloscope.analysis.base import Rules
from hloscope.analysis.cache import Analyses
from hloscope.analysis.values.dataflow import Value
from hloscope.buffers.heap import minimum_bytes
from hloscope.reports.facts.members import Members


def values(analyses: Analyses, rules: Rules) -> Members:
    """Describe each value of the dataflow without phis: its positions and its uses."""
    return ((str(value), _value(value)) for value in analyses.dataflow(rules=rules).values)


def values_ssa(analyses: Analyses, rules: Rules) -> Members:
    """Describe each value of the dataflow in SSA form, and say whether it is a phi."""
    dataflow = analyses.dataflow(ssa=True, rules=rules)
    return ((str(value), {**_value(value), "is_phi": value.is_phi}) for value in dataflow.values)


def _value(value: Value) -> dict[str, Any]:
    uses = [[u.instruction.name, u.operand_number, list(u.operand_index)] for u in value.uses]
    return {
        "positions": sorted(map(str, value.positions)),
        "live_out": value.live_out,
        "uses": sorted(uses),
    }


def buffers(analyses: Analyses, rules: Rules) -> list[list[str]]:
    """List the values of each buffer that alias analysis finds."""
    return sorted(sorted(map(str, buffer)) for buffer in analyses.aliasing(rules=rules).buffers)


def live_ranges(analyses: Analyses, rules: Rules) -> dict[str, Any]:
    """Return the flattened schedule, and the first and last time of each computation and value."""
    ranges = analyses.live_ranges(rules=rules)
    bounds = ((value, ranges.range_of(value)) for value in ranges.dataflow.values)
    return {
        "sequence": [instruction.name for instruction in ranges.sequence],
        "computations": {each.name: list(span) for each, span in ranges.spans.items()},
        "values": {str(value): list(times) for value, times in bounds if times is not None},
    }


def memory(analyses: Analyses, rules: Rules) -> dict[str, int]:
    """Return the least memory that the schedule needs, as XLA's `MinimumMemoryForModule` does."""
    return {"minimum_bytes": minimum_bytes(analyses.live_ranges(rules=rules))}
