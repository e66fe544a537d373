"""Makes the record of a saving."""

from __future__ import annotations

from collections.abc import Iterable

from hloscope.analysis.sources import SourceLine, few_lines
from hloscope.reports.common.positions import few_positions
from hloscope.reports.memory.model import Saving, SavingKind


def saving(
    kind: SavingKind,
    size: int,
    message: str,
    sources: Iterable[SourceLine],
    positions: Iterable[str],
) -> Saving:
    """Return a saving with a few of its lines and positions."""
    return Saving(kind.value, size, message, few_lines(sources), few_positions(positions))
