"""Which copies cost most, and what causes each."""

from hloscope.reports.copies.model import Access, CopiesReport, Copy, CopyTotal
from hloscope.reports.copies.report import copies, copy_at

__all__ = ["Access", "CopiesReport", "Copy", "CopyTotal", "copies", "copy_at"]
