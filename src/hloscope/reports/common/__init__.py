"""What reports share: their base class, their subject, named choices, positions and totals."""

from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report

__all__ = ["Report", "SourceLine"]  # stored pickles look for them here
