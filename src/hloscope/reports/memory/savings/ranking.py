"""Predicts the savings of every kind, and ranks those that are worth making."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.buffers.footprint import Footprint
from hloscope.reports.common.thresholds import MIB, Threshold, Thresholds, meets_any
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.checkpoints import checkpoints
from hloscope.reports.memory.savings.chunks import chunks
from hloscope.reports.memory.savings.dead import dead_arrays
from hloscope.reports.memory.savings.donation import donations
from hloscope.reports.memory.savings.layouts import layouts
from hloscope.reports.memory.savings.padding import padded_arrays
from hloscope.reports.memory.savings.run import Run
from hloscope.reports.memory.savings.scans import scan_checkpoints
from hloscope.reports.memory.savings.sharding import shardings

_PREDICTORS = (
    donations,
    scan_checkpoints,
    checkpoints,
    chunks,
    shardings,
    layouts,
    padded_arrays,
    dead_arrays,
)

# Shares are of the peak. A change that costs time must save more than one that costs nothing.
_FREE = (
    Threshold(16 * MIB, min_percent=2),
    Threshold(4 * MIB, min_percent=10),
    Threshold(MIB, min_percent=30),
)
_COSTLY = (Threshold(16 * MIB, min_percent=10), Threshold(MIB, min_percent=50))
_THRESHOLDS: dict[str, Thresholds] = {
    SavingKind.REMATERIALIZE: _COSTLY,
    SavingKind.SHARD: _COSTLY,
    SavingKind.CHUNK: _COSTLY[:1],
}


def _can_predict(analyses: Analyses, found: Footprint) -> bool:
    """Whether a footprint is close enough to the real one for a change in it to mean anything."""
    is_whole = not analyses.module.is_partial and not found.omissions
    return is_whole and found.evidence != "unscheduled"


def predictions(analyses: Analyses, found: Footprint) -> tuple[Saving, ...]:
    """Return every change that was tried, even if it saves nothing, the largest saving first."""
    return analyses.get(_predictions, found)


def savings(analyses: Analyses, found: Footprint) -> tuple[Saving, ...]:
    """Return the `predictions` that are no trifles."""
    return tuple(
        each
        for each in predictions(analyses, found)
        if meets_any(each.bytes, _THRESHOLDS.get(each.kind, _FREE), lambda: found.device.peak_bytes)
    )


def _predictions(analyses: Analyses, found: Footprint) -> tuple[Saving, ...]:
    if not _can_predict(analyses, found):
        return ()
    run = analyses.get(Run, found)
    tried = (each for predictor in _PREDICTORS for each in predictor(run))
    return tuple(sorted(tried, key=lambda each: -each.bytes))
