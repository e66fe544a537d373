"""Reports on what changed between two modules, or from pass to pass."""

from hloscope.reports.diff.modules import DiffReport, diff, fingerprint

__all__ = ["DiffReport", "diff", "fingerprint"]
