"""What the copies report says, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of


@dataclass(frozen=True)
class Access:
    """An instruction that forces a copy, by reading or writing the array that is copied."""

    name: str
    opcode: str
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class Copy:
    """One copy of an array, with its cost and its cause."""

    name: str
    opcode: str
    computation: str
    shape: str
    """The shape of the result, with its layout."""
    bytes: int
    """The size that one run writes, with any padding."""
    runs: int | None
    """How often it runs in one execution, or `None` under a loop of unknown length."""
    total_bytes: int
    """The size that all its runs write. If their number is unknown, it counts one."""
    cause: str
    """Why the copy is there.

    It is one of `layout`, `memory-space`, `prefetch`, `eviction`, `not-donated`,
    `read-write-conflict`, `own-operand`, `loop-state`, `donated-elsewhere`, `constant`,
    `duplicate`, `branch`, `sharding-constraint` and `unknown`.
    """
    reason: str
    """The cause as a sentence, which names the instructions involved."""
    advice: str
    """What may remove the copy. It is empty if there is no known remedy."""
    sources: tuple[SourceLine, ...]
    """The lines of the instructions involved, since XLA's own copies have none."""
    original: str
    """The position that is copied, behind any other copies."""
    reader: Access | None
    """The instruction whose read forces the copy, if the cause has one."""
    writer: Access | None
    """The instruction whose write forces the copy, if the cause has one."""
    fusion: str | None
    """The fusion whose result the copy is, or `None` if it is not fused."""
    in_loop: bool
    in_branch: bool
    """Whether it is under a conditional, which makes `runs` an upper bound."""


@dataclass(frozen=True)
class CopyTotal:
    """The sum of some copies, over one execution of the module."""

    count: int
    """The number of copies in the code."""
    bytes: int
    """The size that all their runs write."""
    unknown_runs: int
    """How many of them are under a loop of unknown length.

    Those count once, which makes `bytes` a lower bound.
    """


@dataclass(frozen=True)
class CopiesReport(Report):
    """What `copies` returns: every copy in a module, with its cost and its cause."""

    module: str
    is_optimized: bool
    """Whether the module is known to be compiled. XLA adds nearly all copies while it compiles."""
    copies: tuple[Copy, ...]
    """The copies, costliest first."""
    totals: dict[str, CopyTotal]
    """The sums by cause, costliest first."""
    total: CopyTotal
    prefetches: tuple[Copy, ...] = ()
    """The moves between a TPU's memories that the compiler makes only for speed.

    Evictions are among them. They are in `prefetch_total`, and in no other total.
    """
    prefetch_total: CopyTotal = CopyTotal(0, 0, 0)

    def of_cause(self, cause: str) -> tuple[Copy, ...]:
        """Return the copies with one cause, such as `"layout"`. A misspelt cause is an error."""
        wanted = one_of(CopyCause, cause, "a cause of copies")
        return tuple(each for each in (*self.copies, *self.prefetches) if each.cause == wanted)
