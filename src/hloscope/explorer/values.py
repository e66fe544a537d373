"""The SSA values at each position, with their uses, buffers and live ranges."""

from __future__ import annotations

from hloscope.analysis.values.dataflow import table_of
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.explorer.columns import Section, ragged
from hloscope.explorer.numbering import Numbering


def values_section(numbering: Numbering) -> Section:
    """Return a table of the values, and the value sets as `ValueTable` has them.

    `set_at` has the id of each position's set, and the uses have a row for each set. Listed by
    value, they would be quadratic where a computation has many callers. `merged` has the values
    of the sets whose ids count on from the last value's, and `members` those of each buffer.
    """
    analyses = numbering.analyses
    aliasing = analyses.aliasing()
    values, table = aliasing.dataflow.values, table_of(aliasing.dataflow)
    uses = [table.uses_of_set(set_id) for set_id in range(table.set_count)]
    return {
        "set_at": [set_id for each in numbering.instructions for set_id in table.set_ids_in(each)],
        "merged": ragged(table.merged_sets),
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
