"""Counts the instructions that are read, as a measure of a command's work that needs no clock."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Workload:
    """How many instructions were read, in all modules together."""

    instructions: int = 0


_CURRENT: ContextVar[Workload] = ContextVar("workload")


def add_to_workload(instructions: int) -> None:
    """Count some instructions, if this thread is inside `measured_workload`."""
    _CURRENT.get(Workload()).instructions += instructions


@contextmanager
def measured_workload() -> Iterator[Workload]:
    """Count what this thread reads in the block. An enclosing block does not count it too."""
    workload = Workload()
    token = _CURRENT.set(workload)
    try:
        yield workload
    finally:
        _CURRENT.reset(token)
