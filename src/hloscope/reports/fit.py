"""The answer of `largest_fit`: the size, and each compile that it rests on."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.reports.common.base import Report


@dataclass(frozen=True, kw_only=True)
class FitTrial:
    """One size that was compiled, and why it `fits` or not, in `reason`.

    `needed_bytes` is compared with the capacity: all that XLA allocates if that is known, and
    otherwise the peak. If the compile ran out of memory, `evidence` is "error", and both figures
    are the error's, or `None` unless it states the whole program's. `doubt` says why the verdict
    may be wrong.
    """

    size: int
    fits: bool
    peak_bytes: int | None
    needed_bytes: int | None
    evidence: str
    reason: str
    doubt: str | None


@dataclass(frozen=True, kw_only=True)
class FitReport(Report):
    """The largest size that fits in `capacity_bytes`, or `None` if the lowest does not.

    `next_size` is the one after it, which does not fit, for `reason`. Both are `None` if the
    highest size fits. `trials` are in the order of compiling. The answer is `confirmed` if neither
    of the two sizes has a doubt. It holds for the `platform` that they were compiled for.
    """

    size: int | None
    peak_bytes: int | None
    needed_bytes: int | None
    next_size: int | None
    reason: str | None
    confirmed: bool
    capacity_bytes: int | None
    platform: str | None
    device: str | None
    trials: tuple[FitTrial, ...]
    notes: tuple[str, ...]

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
