"""`cost`: where the arithmetic, the bytes and the compile time go."""

from hloscope.reports.cost.model import CostReport
from hloscope.reports.cost.report import cost

__all__ = ["CostReport", "cost"]
