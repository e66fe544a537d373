"""What reports share: their base class, source lines, positions and totals."""

from hloscope.reports.common.base import Report
from hloscope.reports.common.sources import SourceLine

__all__ = ["Report", "SourceLine"]  # stored pickles look for them here
