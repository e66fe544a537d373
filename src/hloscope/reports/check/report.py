"""`check`: verifies a module, lists its findings, and compares it with the user's limits."""

from __future__ import annotations

from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.verify import verify, verify_operations
from hloscope.reports.check.findings import findings_in
from hloscope.reports.check.model import CheckReport
from hloscope.reports.check.rules import Limits, Names, RuleChecker, Size
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.donation import donation


def check(
    source: object,
    *,
    max_peak: Size | None = None,
    forbid: Names = (),
    fail_on: Names = (),
    max_collective_bytes: Size | None = None,
    min_size: Size | None = None,
    module: str | int | None = None,
    stage: str | int | None = None,
) -> CheckReport:
    """Say whether a module is valid and within the limits, and what it wastes.

    Sizes are bytes, or text such as `"14GiB"`. `forbid` names opcodes, and finds a
    collective however it is wrapped. Findings fail the check only if `fail_on` names
    their kind. `min_size` replaces the usual thresholds for listing a finding. Unreadable
    input and a misspelt name or size raise `HloError`; an invalid module does not.
    """
    limits = Limits.parse(
        max_peak=max_peak,
        forbid=forbid,
        fail_on=fail_on,
        max_collective_bytes=max_collective_bytes,
        min_size=min_size,
    )
    analyses = analyses_of(source, module, stage)
    name = analyses.module.name
    is_optimized = bool(target_of(analyses).is_optimized)
    with collector_paused():
        try:
            verify(analyses.module)
            verify_operations(analyses.module)
            donated = donation(analyses)  # refuses a header that names what the entry lacks
        except HloError as error:
            invalid = CheckReport(name, False, str(error), is_optimized, (), 0, ())
            return marked(invalid, analyses.module)
        findings, too_small = findings_in(analyses, donated, limits.min_size)
        rules = tuple(RuleChecker(analyses, findings).check(limits))
    is_ok = all(rule.outcome == "passed" for rule in rules)
    report = CheckReport(name, is_ok, None, is_optimized, findings, too_small, rules)
    return marked(report, analyses.module)
