"""The result of a sweep over a dump for each module, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

from hloscope.reports.common.base import Report

R = TypeVar("R")


@dataclass(frozen=True)
class Answer(Report, Generic[R]):
    """What `sweep` gives for one module of a dump: a report, or else an error."""

    module: str
    """The module's label in the dump."""
    stage: str
    file: str | None
    """The name of the file that it was read from."""
    report: R | None = None
    """What the question returned, or `None` if there is an `error`."""
    error: str | None = None
    """Why there is no report, or `None` if there is one."""
    warnings: tuple[str, ...] = ()
    """The texts of the warnings that reading the module and answering gave."""
