"""What the copies report says, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of


@dataclass(frozen=True)
class Access:
    """An instruction that reads or writes the array in question."""

    name: str
    opcode: str
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class Copy:
    """One copy. `bytes` is what one run writes, and `total_bytes` all of its `runs`.

    `runs` is `None` under a loop of unknown length, which then counts once, and an
    upper bound `in_branch`. `original` is the position that is copied, looking through
    other copies. `reader` and `writer` are the instructions that force it, where there
    are such. `fusion` names the fusion whose result it is.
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
    """Sums over one execution: a lower bound if `unknown_runs` of the copies count only once."""

    count: int
    bytes: int
    unknown_runs: int


@dataclass(frozen=True)
class CopiesReport(Report):
    """The copies and their `totals` by cause, both costliest first."""

    module: str
    is_optimized: bool
    copies: tuple[Copy, ...]
    totals: dict[str, CopyTotal]
    total: CopyTotal

    def of_cause(self, cause: str) -> tuple[Copy, ...]:
        """Those with one cause, such as `"layout"`. A cause that does not exist is an error."""
        wanted = one_of(CopyCause, cause, "a cause of copies")
        return tuple(each for each in self.copies if each.cause == wanted)
