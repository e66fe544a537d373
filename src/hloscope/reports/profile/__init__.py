"""`profile`: measured time, joined to a module's instructions and lines."""

from hloscope.reports.profile.model import ProfileReport
from hloscope.reports.profile.report import profile

__all__ = ["ProfileReport", "profile"]
