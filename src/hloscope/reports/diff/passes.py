"""How a module's size, copies and collectives move from pass to pass, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.reports.common.base import Report
from hloscope.reports.diff.measures import Measures


@dataclass(frozen=True)
class PassStep:
    """A module at one dumped stage of its compilation."""

    stage: str
    step: int | None
    """The number in the file's name, or `None` if the stage is not from a pass-by-pass dump."""
    pipeline: str | None
    """The pipeline that the pass is in, or `None` if there is no `step`."""
    pass_name: str | None
    """The pass that ran last, or `pipeline-start`. It is `None` if there is no `step`."""
    measures: Measures | None
    """The module's figures, or `None` if there is an `error`."""
    error: str | None
    """Why the stage could not be measured, or `None` if it was."""


@dataclass(frozen=True)
class PassHistoryReport(Report):
    """What `pass_history` returns: the figures of one module from pass to pass."""

    module: str
    steps: tuple[PassStep, ...]
    """Every dumped stage, in the order of compilation."""
