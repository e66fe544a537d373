"""Adds work up, with the least time that a chip needs for it: the roofline model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, final

from hloscope.reports.cost.model import Bound, Chip

_ROUNDING: Final = 1 + 1e-9


@final
class Tally:
    """Sums over some instructions. The times are of those that each resource binds."""

    def __init__(self, flops: int = 0, transcendentals: int = 0, bytes_accessed: int = 0) -> None:
        self.flops = flops
        self.transcendentals = transcendentals
        self.bytes_accessed = bytes_accessed
        self.arithmetic_seconds = 0.0
        self.memory_seconds = 0.0

    def add(self, other: Tally) -> None:
        """Add the figures of another to these."""
        self.flops += other.flops
        self.transcendentals += other.transcendentals
        self.bytes_accessed += other.bytes_accessed
        self.arithmetic_seconds += other.arithmetic_seconds
        self.memory_seconds += other.memory_seconds

    def roofline(self, chip: Chip | None) -> tuple[float | None, Bound | None]:
        """Return the least time, and what binds most of it.

        Instructions run one after another. Asynchronous ones run meanwhile, and add no time of
        their own, but all share one memory.
        """
        if chip is None:
            return None, None
        in_turn = self.arithmetic_seconds + self.memory_seconds
        moving = self.bytes_accessed / chip.bytes_per_second
        if moving > in_turn * _ROUNDING or self.memory_seconds > self.arithmetic_seconds:
            return max(moving, in_turn), "memory"
        return in_turn, "arithmetic" if in_turn else None

    def weight(self, chip: Chip | None) -> tuple[float, int, int]:
        """Return a key that sorts the costliest first."""
        seconds = self.roofline(chip)[0] or 0
        return -seconds, -self.flops - self.transcendentals, -self.bytes_accessed


def total_of(tallies: Iterable[Tally]) -> Tally:
    """Return the sum of some tallies."""
    total = Tally()
    for each in tallies:
        total.add(each)
    return total
