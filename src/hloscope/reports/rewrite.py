"""What `rewrite` and `extract` did, as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hloscope.ir.module import Module
from hloscope.ir.verifier.regressions import KnownProblems
from hloscope.passes.changes import Change, Skip
from hloscope.passes.registry import PASSES
from hloscope.reports.common.base import Report
from hloscope.reports.common.subject import marked
from hloscope.wording import listing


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


def run_pass(name: str, module: Module) -> PassRun:
    """Run the registered pass of this name, which edits the module, and return what it did."""
    changes = PASSES[name](module)
    sizes = len(module.computations), module.instruction_count
    return PassRun(name, changes.changed, changes.skipped, *sizes)


def run_passes(names: Sequence[str], module: Module) -> list[PassRun]:
    """Run these passes in order. It is an `HloError` if they bring in a problem."""
    if not names:
        return []
    known = KnownProblems(module)
    runs = [run_pass(name, module) for name in names]
    known.require_no_new(module, f"running {listing(names)}")
    return runs


def written_module(module: Module, output: str, passes: Iterable[PassRun]) -> WrittenModule:
    """Describe a module that was saved to `output` after `passes` ran on it."""
    report = WrittenModule(
        module.name,
        output,
        len(module.computations),
        module.instruction_count,
        tuple(parameter.shape.without_layout for parameter in module.entry.parameters),
        module.entry.root.shape.without_layout,
        tuple(passes),
    )
    return marked(report, module)
