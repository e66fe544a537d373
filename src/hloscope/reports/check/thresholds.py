"""How large a finding must be for `check` to list it.

A size matters in itself or as a fraction of the program, so that a small reproduction
of a problem shows what the full program would.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from hloscope.reports.check.model import FindingKind

KIB = 1 << 10
MIB = 1 << 20


class Threshold(NamedTuple):
    """A size meets this if it is at least `min_bytes`, and at least `min_percent` of the whole."""

    min_bytes: int
    min_percent: int = 0


Thresholds: TypeAlias = tuple[Threshold, ...]
"""A finding is listed if it meets any one of its thresholds."""

_NEVER_USEFUL = (Threshold(MIB), Threshold(16, min_percent=10))

BY_KIND: dict[FindingKind, Thresholds] = {
    FindingKind.DEAD_LOOP_STATE: _NEVER_USEFUL,
    FindingKind.UNUSED_ARGUMENT: _NEVER_USEFUL,
    FindingKind.UNUSABLE_DONATION: _NEVER_USEFUL,
    FindingKind.MISSED_DONATION: (
        Threshold(64 * MIB),
        Threshold(4 * MIB, min_percent=10),
        Threshold(64 * KIB, min_percent=30),
    ),
    FindingKind.COPY_IN_LOOP: (
        Threshold(16 * MIB),
        Threshold(MIB, min_percent=1),
        Threshold(KIB, min_percent=10),
    ),
    FindingKind.LARGE_CONSTANT: (Threshold(MIB),),
    FindingKind.TILE_PADDING: (Threshold(16 * MIB), Threshold(256 * KIB, min_percent=5)),
    FindingKind.OUT_OF_MEMORY: (Threshold(0),),
    FindingKind.LARGE_TEMPORARY: (Threshold(256 * MIB),),
    FindingKind.WIDE_PRODUCT: (Threshold(64 * KIB),),
    FindingKind.CALLBACK_IN_LOOP: (Threshold(0),),
    FindingKind.REPLICATED_ARRAY: (
        Threshold(64 * MIB, min_percent=10),
        Threshold(16 * MIB, min_percent=50),
    ),
    FindingKind.USELESS_CHECKPOINT: (Threshold(MIB),),
    FindingKind.LAYOUT_COPY: (Threshold(64 * MIB, min_percent=10), Threshold(MIB, min_percent=25)),
}

SMALL_REPLICATED_LEAVES: Thresholds = (Threshold(1024 * MIB, min_percent=10),)
"""For a pytree with no large array, which plain data parallelism is right to replicate."""

SEVERAL_UNUSED_LEAVES: Thresholds = (Threshold(MIB), Threshold(64 * KIB, min_percent=10))
"""Higher than for one unused argument, since a record of small fields is usually passed whole."""

ROUTINE_COPY: Thresholds = (Threshold(1024 * MIB), Threshold(32 * MIB, min_percent=10))
"""For a copy of an array that each trip of its loop would write in full anyway."""


def meets_any(size: int, thresholds: Thresholds, whole_bytes: Callable[[], int]) -> bool:
    """Whether a size meets a threshold. `whole_bytes` is called only if the answer needs it."""
    percents = [each.min_percent for each in thresholds if size >= each.min_bytes]
    if not percents:
        return False
    return min(percents) == 0 or 100 * size >= min(percents) * whole_bytes()
