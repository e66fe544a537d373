"""What reports share: their base class, the loading of a source, and small helpers."""

from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report

__all__ = ["Report", "SourceLine"]  # stored pickles look for them here
