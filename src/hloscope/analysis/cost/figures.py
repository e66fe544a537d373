"""The figures that a cost analysis gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final, NamedTuple

MOST: Final = 1 << 256
"""Where counts stop. Nested loops could otherwise make numbers too long to print."""


@dataclass(frozen=True)
class Cost:
    """What an instruction or a module computes, and how many bytes it reads and writes.

    A multiply-add is two `flops`. An `exp`, a `sqrt` or the like is one of the `transcendentals`,
    and no flop.
    """

    flops: int
    transcendentals: int
    bytes_accessed: int


class Arithmetic(NamedTuple):
    """What one run of an instruction computes.

    `bytes_accessed` is given only by a kernel that states its own. A `guess` says why the
    figures are an estimate.
    """

    flops: int = 0
    transcendentals: int = 0
    bytes_accessed: int | None = None
    guess: str = ""


class UncountableError(Exception):
    """The cost of an instruction is unknown. The message says why, as a phrase."""
