"""What holds the memory at the peak, and which line of the user's program made it."""

from hloscope.reports.memory.model import LifetimesReport, MemoryBuffer, MemoryReport, Peak
from hloscope.reports.memory.report import holders, lifetimes, memory, peak

__all__ = [
    "LifetimesReport",
    "MemoryBuffer",
    "MemoryReport",
    "Peak",
    "holders",
    "lifetimes",
    "memory",
    "peak",
]
