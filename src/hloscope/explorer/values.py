"""The SSA values at each position, with their uses, buffers and live ranges."""

from __future__ import annotations

from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.explorer.columns import Section, ragged
from hloscope.explorer.numbering import Numbering


def values_section(numbering: Numbering) -> Section:
    """Return a table of the values.

    `held` instead lists the value set of each position, and `members` the values of each buffer.
    """
    analyses = numbering.analyses
    aliasing = analyses.aliasing()
    dataflow = aliasing.dataflow
    values = dataflow.values
    uses = [value.uses for value in values]
    value_sets = [
        [value.id for value in dataflow.values_at(instruction, index)]
        for instruction in numbering.instructions
        for index in instruction.shape.indices
    ]
    return {
        "held": ragged(value_sets),
        "position": [numbering.position(value.instruction, value.index) for value in values],
        "is_phi": [int(value.is_phi) for value in values],
        "live_out": [int(value.live_out) for value in values],
        "use_rows": ragged([[numbering.rows[use.instruction] for use in each] for each in uses]),
        "use_operands": ragged([[use.operand_number for use in each] for each in uses]),
        "buffer": [aliasing.buffer_of(value).id for value in values],
        "members": ragged([[value.id for value in buffer.values] for buffer in aliasing.buffers]),
        **(_ranges(analyses.live_ranges()) if analyses.module.is_scheduled else {}),
    }


def _ranges(ranges: LiveRanges) -> Section:
    spans = [ranges.range_of(value) or () for value in ranges.dataflow.values]
    return {"steps": len(ranges.sequence), "range": ragged(spans)}
