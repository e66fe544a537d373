"""How large a finding must be for `check` to list it.

A size matters in itself or as a fraction of the program, so that a small reproduction
of a problem shows what the full program would.
"""

from __future__ import annotations

from hloscope.reports.check.model import FindingKind
from hloscope.reports.common.thresholds import KIB, MIB, Threshold, Thresholds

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
