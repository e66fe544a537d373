"""The answer of `largest_fit`: the size, and each compile that it rests on."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.reports.common.base import Report


@dataclass(frozen=True, kw_only=True)
class FitTrial:
    """One size that `largest_fit` compiled, and the verdict on it."""

    size: int
    """The number that the program was built for, such as a batch size."""
    fits: bool
    peak_bytes: int | None
    """The program's peak.

    If the compile ran out of memory, this and `needed_bytes` are the error's figure, or `None`
    unless it states the whole program's.
    """
    needed_bytes: int | None
    """What is compared with the capacity: all that XLA allocates if known, or else the peak."""
    evidence: str
    """As in `MemoryReport`. It is `error` if the compile ran out of memory."""
    reason: str
    """Why it fits or does not, as a phrase."""
    doubt: str | None
    """Why the verdict may be wrong, or `None` if there is no such reason."""


@dataclass(frozen=True, kw_only=True)
class FitReport(Report):
    """What `largest_fit` returns: the largest size that fits, and the compiles that show it."""

    size: int | None
    """The largest size that fits, or `None` if the lowest does not."""
    peak_bytes: int | None
    """The peak at that size, or `None` if nothing fits."""
    needed_bytes: int | None
    """What that size needs, as in `FitTrial`, or `None` if nothing fits."""
    next_size: int | None
    """The size after it, which does not fit, or `None` if the highest size fits."""
    reason: str | None
    """Why `next_size` does not fit, if there is one."""
    confirmed: bool
    """Whether the trials of `size` and `next_size` are both free of doubt."""
    capacity_bytes: int | None
    """The memory that a size has to fit in, or `None` if it was not given and no compile told."""
    platform: str | None
    """`cpu`, `gpu` or `tpu`, if known. The answer holds only for that platform."""
    device: str | None
    """The name of the chip, if known."""
    trials: tuple[FitTrial, ...]
    """Each size that was compiled, in the order of compiling."""
    notes: tuple[str, ...]
    """Sentences on any doubts, and on what else bears on the answer."""

    @property
    def headline(self) -> str:
        """The answer in one sentence."""
        hedge = "" if self.confirmed else ", unconfirmed"
        where = f" on {self.platform.upper()}" if self.platform else ""
        if self.size is None:
            return f"Nothing fits{where}{hedge}: {self.next_size:,} is the lowest size"
        if self.next_size is None:
            return f"{self.size:,} fits{where}{hedge}, and is the highest size to try"
        return f"{self.size:,} fits{where} and {self.next_size:,} does not{hedge}"
