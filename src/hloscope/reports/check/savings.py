"""Gives each finding that promises memory the figure that `memory` predicts for its change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.buffers.footprint import footprint
from hloscope.reports.check.model import Finding, FindingKind
from hloscope.reports.memory.model import SavingKind
from hloscope.reports.memory.savings import predictions

_REMEDIES: dict[str, tuple[SavingKind, ...]] = {
    FindingKind.MISSED_DONATION: (SavingKind.DONATE,),
    FindingKind.USELESS_CHECKPOINT: (SavingKind.REMATERIALIZE,),
    FindingKind.LARGE_TEMPORARY: (SavingKind.CHUNK, SavingKind.REMATERIALIZE),
    FindingKind.REPLICATED_ARRAY: (SavingKind.SHARD,),
    FindingKind.LAYOUT_COPY: (SavingKind.LAYOUT,),
    FindingKind.TILE_PADDING: (SavingKind.PADDING,),
    FindingKind.DEAD_LOOP_STATE: (SavingKind.DEAD_LOOP_STATE,),
    FindingKind.UNUSED_ARGUMENT: (SavingKind.UNUSED_ARGUMENT,),
}


def with_savings(analyses: Analyses, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield the findings. A saving goes to the first of its kind that is about the same arrays."""
    is_wanted = target_of(analyses).is_optimized and any(f.kind in _REMEDIES for f in findings)
    unclaimed = list(predictions(analyses, footprint(analyses))) if is_wanted else []
    for finding in findings:
        kinds, positions = _REMEDIES.get(finding.kind, ()), set(finding.positions)
        alike = (s for s in unclaimed if s.kind in kinds and positions.intersection(s.positions))
        # Of several remedies, one that saves nothing does not show that the advice would not.
        saving = next((each for each in alike if each.bytes or len(kinds) == 1), None)
        if saving is not None:
            unclaimed.remove(saving)
        yield finding if saving is None else replace(finding, saving_bytes=saving.bytes)
