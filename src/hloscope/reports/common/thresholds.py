"""Whether a size is worth listing: in itself, or as a share of some whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

KIB = 1 << 10
MIB = 1 << 20


class Threshold(NamedTuple):
    """A size meets this if it is at least `min_bytes`, and at least `min_percent` of the whole."""

    min_bytes: int
    min_percent: int = 0


Thresholds: TypeAlias = tuple[Threshold, ...]
"""Something is listed if it meets any one of its thresholds."""


def meets_any(size: int, thresholds: Thresholds, whole_bytes: Callable[[], int]) -> bool:
    """Whether a size meets a threshold. `whole_bytes` is called only if the answer needs it."""
    percents = [each.min_percent for each in thresholds if size >= each.min_bytes]
    if not percents:
        return False
    return min(percents) == 0 or 100 * size >= min(percents) * whole_bytes()
