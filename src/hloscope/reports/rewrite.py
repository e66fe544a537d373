"""What `rewrite` and `extract` did, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.passes.changes import Change, Skip
from hloscope.reports.common.base import Report


@dataclass(frozen=True)
class PassRun:
    """One pass, and the size of the module after it."""

    name: str
    changed: tuple[Change, ...]
    skipped: tuple[Skip, ...]
    computations: int
    instructions: int


@dataclass(frozen=True)
class WrittenModule(Report):
    """A module that was written to `output`, and the passes that ran on it first."""

    module: str
    output: str
    computations: int
    instructions: int
    parameters: tuple[str, ...]
    result: str
    passes: tuple[PassRun, ...]
