"""`check`: verifies a module, lists its findings, and compares it with the user's limits."""

from __future__ import annotations

import os
from dataclasses import replace

from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.errors import HloError, warn
from hloscope.ir.module import Module
from hloscope.ir.problem import Problem
from hloscope.ir.verify import problems
from hloscope.reports.check.findings import findings_in
from hloscope.reports.check.limits import Limits, Names, Size
from hloscope.reports.check.memory_use import why_kernels_may_not_fit
from hloscope.reports.check.model import CheckReport, Finding, Rule
from hloscope.reports.check.rules import RuleChecker
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.surroundings import with_surroundings
from hloscope.reports.donation import donation


def check(
    source: object,
    *,
    max_peak: Size | None = None,
    forbid: Names = (),
    fail_on: Names = (),
    max_collective_bytes: Size | None = None,
    max_flops: Size | None = None,
    min_size: Size | None = None,
    module: str | int | None = None,
    stage: str | int | None = None,
    max_allocated: Size | None = None,
    baseline: str | os.PathLike[str] | None = None,
    update: bool = False,
    tolerance: str | float | None = None,
) -> CheckReport:
    """Say whether a module is valid and within the limits, and what it wastes.

    Sizes are bytes, or text such as `"14GiB"`, and `max_flops` may be text such as `"2.5T"`.
    `forbid` names opcodes or the targets of custom calls, and finds a collective however it is
    wrapped. Findings fail the check only if `fail_on` names their kind. `min_size` replaces the
    usual thresholds for listing a finding.

    `baseline` is a file whose peak, collective bytes, copies and FLOPs must not be exceeded by
    more than `tolerance`, such as `"5%"` or `0.05`. With `update`, it is written instead.

    Unreadable input and a misspelt name or size raise `HloError`; an invalid module does not.
    """
    limits = Limits.parse(
        max_peak=max_peak,
        forbid=forbid,
        fail_on=fail_on,
        max_collective_bytes=max_collective_bytes,
        max_flops=max_flops,
        min_size=min_size,
        max_allocated=max_allocated,
        baseline=baseline,
        update=update,
        tolerance=tolerance,
    )
    analyses = analyses_of(source, module, stage)
    subject = analyses.module
    is_optimized = bool(target_of(analyses).is_optimized)
    findings: tuple[Finding, ...] = ()
    rules: tuple[Rule, ...] = ()
    too_small, doubt = 0, None
    with collector_paused():
        found = problems(subject)
        if all(_is_about_bounds(each, subject) for each in found):
            try:
                donated = donation(analyses)
            except HloError as error:  # XLA overlooks a loop whose state changes its shape
                found.append(Problem(str(error)))
            else:
                findings, too_small = findings_in(analyses, donated, limits.min_size)
                doubt = why_kernels_may_not_fit(analyses)
                asked = replace(limits, baseline=None) if found else limits
                rules = tuple(RuleChecker(analyses, findings).check(asked))
    if found and limits.update:
        warn(f"{limits.baseline} was not written: the module is not valid")
    is_ok = not found and all(rule.outcome == "passed" for rule in rules)
    first = str(found[0]) if found else None
    report = CheckReport(
        subject.name, is_ok, first, is_optimized, findings, too_small, rules, tuple(found)
    )
    report = marked(report, subject)
    if doubt is None:
        return report
    warn(doubt)
    return with_surroundings(report, subject, doubt=doubt)


def _is_about_bounds(problem: Problem, module: Module) -> bool:
    """XLA cannot compile an array with no bound, but the analyses can still tell of the rest."""
    name = problem.instruction
    return name is not None and module.instruction(name).shape.is_unbounded
