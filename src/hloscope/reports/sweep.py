"""The result of a sweep over a dump for each module, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

from hloscope.reports.common.base import Report

R = TypeVar("R")


@dataclass(frozen=True)
class Answer(Report, Generic[R]):
    """The result for one module: a `report`, or else an `error` that says why there is none."""

    module: str
    stage: str
    file: str | None
    report: R | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
