"""Whether a module is valid, wasteful or over budget."""

from hloscope.reports.check.model import CheckReport, Finding, Kind, Rule
from hloscope.reports.check.report import check

__all__ = ["CheckReport", "Finding", "Kind", "Rule", "check"]
