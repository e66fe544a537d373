"""What the copies report says, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of


@dataclass(frozen=True)
class Access:
    """An instruction that reads or writes the array that is copied."""

    name: str
    opcode: str
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class Copy:
    """One copy. `bytes` is what one run writes, and `total_bytes` all of its `runs`.

    `runs` is `None` under a loop of unknown length, where the copy counts once, and is an
    upper bound if the copy is `in_branch`. `original` is the position that is copied, behind
    any other copies. `reader` and `writer` are the instructions that force the copy, if the
    cause has any. `fusion` names the fusion whose result it is.
    """

    name: str
    opcode: str
    computation: str
    shape: str
    bytes: int
    runs: int | None
    total_bytes: int
    cause: str
    reason: str
    advice: str
    sources: tuple[SourceLine, ...]
    original: str
    reader: Access | None
    writer: Access | None
    fusion: str | None
    in_loop: bool
    in_branch: bool


@dataclass(frozen=True)
class CopyTotal:
    """The number of some copies, and the bytes that they write in one execution.

    `unknown_runs` of them are under a loop of unknown length and count once. If there are
    any, `bytes` is a lower bound.
    """

    count: int
    bytes: int
    unknown_runs: int


@dataclass(frozen=True)
class CopiesReport(Report):
    """The copies and their `totals` by cause, both costliest first.

    `prefetches` are the moves between a TPU's memories that the compiler makes only for speed,
    evictions included. They are in `prefetch_total`, and in no other total.
    """

    module: str
    is_optimized: bool
    copies: tuple[Copy, ...]
    totals: dict[str, CopyTotal]
    total: CopyTotal
    prefetches: tuple[Copy, ...] = ()
    prefetch_total: CopyTotal = CopyTotal(0, 0, 0)

    def of_cause(self, cause: str) -> tuple[Copy, ...]:
        """Return the copies with one cause, such as `"layout"`. A misspelt cause is an error."""
        wanted = one_of(CopyCause, cause, "a cause of copies")
        return tuple(each for each in (*self.copies, *self.prefetches) if each.cause == wanted)
