"""A finding before its size has been weighed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from hloscope.analysis.sources import SourceLine, few_lines
from hloscope.reports.check.model import Finding, FindingKind
from hloscope.reports.check.thresholds import BY_KIND
from hloscope.reports.common.positions import few_positions
from hloscope.reports.common.thresholds import Thresholds


class Candidate(NamedTuple):
    """A finding, and the thresholds that decide whether it is listed."""

    finding: Finding
    thresholds: Thresholds


def candidate(
    kind: FindingKind,
    size: int,
    message: str,
    advice: str,
    sources: Iterable[SourceLine],
    positions: Iterable[str],
) -> Candidate:
    """Return a candidate with its kind's usual thresholds, and a few lines and positions."""
    finding = Finding(
        kind.value, size, message, few_lines(sources), advice, few_positions(positions)
    )
    return Candidate(finding, BY_KIND[kind])
