"""How a module's size, copies and collectives move from pass to pass, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.reports.common.base import Report
from hloscope.reports.diff.measures import Measures


@dataclass(frozen=True)
class PassStep:
    """A module after one pass. `measures` is `None` if its file gave an `error`."""

    stage: str
    step: int | None
    pipeline: str | None
    pass_name: str | None
    measures: Measures | None
    error: str | None


@dataclass(frozen=True)
class PassHistoryReport(Report):
    """Every dumped stage of one module, in the order of compilation."""

    module: str
    steps: tuple[PassStep, ...]
