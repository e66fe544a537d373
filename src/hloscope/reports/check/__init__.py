"""Whether a module is valid, wasteful or over budget."""

from hloscope.reports.check.model import CheckReport, Finding, FindingKind, Rule
from hloscope.reports.check.report import check

__all__ = ["CheckReport", "Finding", "FindingKind", "Rule", "check"]
