"""What changed: between two modules, or from pass to pass."""

from hloscope.reports.diff.modules import Diff, diff, fingerprint

__all__ = ["Diff", "diff", "fingerprint"]
