"""What to change in a program, and how far each change would lower its peak."""

from hloscope.reports.memory.savings.ranking import predictions, savings

__all__ = ["predictions", "savings"]
