"""What rules say when a module cannot show that they hold, or shows it only for now."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.errors import warn
from hloscope.reports.check.model import Rule

PARTIAL = "the module is partial, and what is missing may break the rule"
UNPARTITIONED = "the module is not partitioned yet, so most collectives are still to come"


def undecided(rule: str, reason: str) -> Rule:
    """Warn that a rule cannot be judged, and return that outcome."""
    warn(f"cannot judge {rule}: {reason}")
    return Rule(rule, "undecided", reason)


def warn_not_compiled(analyses: Analyses, rule: str, reason: str) -> None:
    """Warn that compiling the module can still change a rule's outcome."""
    is_unknown = analyses.module.is_partial and target_of(analyses).is_optimized is None
    state = "may not be" if is_unknown else "is not"
    warn(f"{rule} was judged on a module that {state} compiled yet, and {reason}")
