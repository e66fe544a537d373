"""What `check` says, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, TypeAlias

from hloscope.analysis.sources import SourceLine
from hloscope.ir.problem import Problem
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of

Outcome: TypeAlias = Literal["passed", "broken", "undecided"]


class FindingKind(StrEnum):
    """The kinds of inefficiency that `check` looks for."""

    DEAD_LOOP_STATE = "dead-loop-state"
    UNUSED_ARGUMENT = "unused-argument"
    UNUSABLE_DONATION = "unusable-donation"
    MISSED_DONATION = "missed-donation"
    COPY_IN_LOOP = "copy-in-loop"
    LARGE_CONSTANT = "large-constant"
    TILE_PADDING = "tile-padding"
    OUT_OF_MEMORY = "out-of-memory"
    LARGE_TEMPORARY = "large-temporary"
    WIDE_PRODUCT = "wide-product"
    CALLBACK_IN_LOOP = "callback-in-loop"
    REPLICATED_ARRAY = "replicated-array"
    USELESS_CHECKPOINT = "useless-checkpoint"
    LAYOUT_COPY = "layout-copy"


def known_kind(name: str) -> str:
    """Return `name` if it is a `FindingKind`, and otherwise raise `HloError`."""
    return one_of(FindingKind, name, "a kind of finding")


@dataclass(frozen=True)
class Finding:
    """One inefficiency that `check` found, with advice on removing it."""

    kind: str
    """The name that `fail_on` takes.

    It is one of `dead-loop-state`, `unused-argument`, `unusable-donation`, `missed-donation`,
    `copy-in-loop`, `large-constant`, `tile-padding`, `out-of-memory`, `large-temporary`,
    `wide-product`, `callback-in-loop`, `replicated-array`, `useless-checkpoint` and `layout-copy`.
    """
    bytes: int
    """The size of the arrays or the padding that it is about. For `out-of-memory`, the peak."""
    message: str
    sources: tuple[SourceLine, ...]
    advice: str
    positions: tuple[str, ...]
    """Up to 16 of the values that it is about, the main one first."""
    saving_bytes: int | None = None
    """How far following the advice should lower the peak, or `None` if that is not predicted."""


@dataclass(frozen=True)
class Rule:
    """How a module fared against one limit that was given to `check`."""

    rule: str
    """The limit, named as on the command line, such as `forbid all-gather`."""
    outcome: Outcome
    """`passed`, `broken`, or `undecided` if the module cannot tell, which also fails the check."""
    message: str
    """What was measured or found, or why the rule is undecided."""
    sources: tuple[SourceLine, ...] = ()
    """The lines that do most to break the rule."""


@dataclass(frozen=True)
class CheckReport(Report):
    """What `check` returns: whether a module is valid and within its limits, and what it wastes.

    The report is true if it is `ok`.
    """

    module: str
    ok: bool
    """Whether the module is valid and every rule passed."""
    error: str | None
    """The first of the `problems` as text, or `None` if the module is valid."""
    is_optimized: bool
    """Whether the module is known to be compiled. Some waste shows only then."""
    findings: tuple[Finding, ...]
    """The inefficiencies, largest first."""
    trifles: int
    """The number of findings that were too small to list."""
    rules: tuple[Rule, ...]
    problems: tuple[Problem, ...] = ()
    """All the reasons why the module is not valid."""

    def __bool__(self) -> bool:
        return self.ok

    def of_kind(self, kind: str) -> tuple[Finding, ...]:
        """Return the findings of one kind. A kind that does not exist is an error."""
        wanted = known_kind(kind)
        return tuple(each for each in self.findings if each.kind == wanted)

    @property
    def failures(self) -> tuple[str, ...]:
        """A sentence for each reason why the report is not `ok`."""
        reasons = self.problems or (() if self.error is None else (self.error,))
        invalid = (f"not valid: {each}" for each in reasons)
        failed = (each for each in self.rules if each.outcome != "passed")
        return (*invalid, *(f"{each.rule}: {each.message}" for each in failed))
