"""The SSA values at each position, with their uses, buffers and live ranges."""

from __future__ import annotations

from hloscope.analysis.values.dataflow import table_of
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.explorer.columns import Ragged, Section, ragged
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
    use_rows, use_operands, members = Ragged(), Ragged(), Ragged()
    for set_id in range(table.set_count):
        for use in table.uses_of_set(set_id):
            use_rows.add(numbering.row(use.instruction))
            use_operands.add(use.operand_number)
        use_rows.end_row()
        use_operands.end_row()
    for buffer in aliasing.buffers:
        for value in buffer.values:
            members.add(value.id)
        members.end_row()
    return {
        "set_at": [set_id for each in numbering.instructions for set_id in table.set_ids_in(each)],
        "merged": ragged(table.merged_sets),
        "position": [numbering.position(value.instruction, value.index) for value in values],
        "is_phi": [1 if value.is_phi else 0 for value in values],
        "live_out": [1 if value.live_out else 0 for value in values],
        "use_rows": use_rows.section(),
        "use_operands": use_operands.section(),
        "buffer": [aliasing.buffer_of(value).id for value in values],
        "members": members.section(),
        **(_ranges(analyses.live_ranges()) if analyses.module.is_scheduled else {}),
    }


def _ranges(ranges: LiveRanges) -> Section:
    spans = [ranges.range_of(value) or () for value in ranges.dataflow.values]
    return {"steps": len(ranges.sequence), "range": ragged(spans)}
