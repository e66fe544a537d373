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
    """One inefficiency. `positions` name the values that it concerns, the main one first.

    `saving_bytes` is how far following the advice should lower the peak, where that is predicted.
    """

    kind: str
    bytes: int
    message: str
    sources: tuple[SourceLine, ...]
    advice: str
    positions: tuple[str, ...]
    saving_bytes: int | None = None


@dataclass(frozen=True)
class Rule:
    """How the module fared against one rule, which is written as on the command line.

    A rule is `undecided` where the module cannot show that it holds. That fails the check too.
    """

    rule: str
    outcome: Outcome
    message: str
    sources: tuple[SourceLine, ...] = ()


@dataclass(frozen=True)
class CheckReport(Report):
    """The verdict on a module. It is `ok`, and true, if the module is valid and every rule passed.

    `problems` are all the reasons why a module is not valid, and `error` is the first of them.
    `findings` are largest first, and `trifles` counts those that were too small to list.
    """

    module: str
    ok: bool
    error: str | None
    is_optimized: bool
    findings: tuple[Finding, ...]
    trifles: int
    rules: tuple[Rule, ...]
    problems: tuple[Problem, ...] = ()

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
