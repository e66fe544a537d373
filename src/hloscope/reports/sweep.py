"""What a sweep over a dump says of each module, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

from hloscope.reports.common.base import Report

R = TypeVar("R")


@dataclass(frozen=True)
class Answer(Report, Generic[R]):
    """What came of one module: a `report`, or else an `error` that says why not."""

    module: str
    stage: str
    file: str | None
    report: R | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
