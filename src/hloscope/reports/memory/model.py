"""What the memory report says, as plain data. Times count steps of the flattened schedule."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.sources import SourceLine
from hloscope.buffers.footprint import Evidence
from hloscope.buffers.intervals import AllocationKind as Kind
from hloscope.reports.common.base import Report
from hloscope.wording import human_bytes

_GROUPS_PRINTED = 5


@dataclass(frozen=True)
class Step:
    """An instruction and its time in the schedule. `is_backward` puts it in the backward pass."""

    name: str
    opcode: str
    time: int
    sources: tuple[SourceLine, ...]
    is_backward: bool


@dataclass(frozen=True)
class MemoryBuffer:
    """A piece of memory that is held from `start` to `end`, both included.

    `name` is the position that fills it. `label` says what it is in the user's
    terms: an argument's Python name, or the operation that computes it. A
    temporary is kept alive by `kept_by`; the other kinds last the whole run.
    `is_source_inferred` means that what fills it has no line, so the nearest was taken.
    `guest` is the temporary that is reusing this output's allocation at the peak.
    """

    name: str
    shape: str
    bytes: int
    sources: tuple[SourceLine, ...]
    kind: Kind
    label: str
    scope: str
    memory_space: int
    start: int
    end: int
    kept_by: Step | None = None
    copy_of: str | None = None
    is_donated: bool = False
    is_source_inferred: bool = False
    guest: str | None = None


@dataclass(frozen=True)
class SpaceUsage:
    """The bytes in one memory space by kind, at the device's peak or, for the host, at its own."""

    memory_space: int
    is_host: bool
    bytes: int
    arguments: int
    outputs: int
    constants: int
    temporaries: int


@dataclass(frozen=True)
class Group:
    """The buffers at the peak that share a line or a scope. `name` is empty if that is unknown."""

    name: str
    bytes: int
    count: int


@dataclass(frozen=True)
class PaddedDimension:
    """A dimension whose size a tile rounds up."""

    dimension: int
    size: int
    padded_to: int

    def __str__(self) -> str:
        return f"dimension {self.dimension} from {self.size} to {self.padded_to}"


@dataclass(frozen=True)
class Padding:
    """A buffer that takes `factor` times the memory of its data, because of its tiles."""

    name: str
    shape: str
    bytes: int
    data_bytes: int
    factor: float
    dimensions: tuple[PaddedDimension, ...]
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class Peak:
    """The peak of device memory and what it rests on, without the buffers that make it up."""

    peak_bytes: int
    exact: bool
    evidence: Evidence


@dataclass(frozen=True)
class MemoryReport(Report):
    """The most memory that a module holds at once on one device, and what holds it.

    `buffers` add up to `peak_bytes`, and so does each grouping. `exact` means that
    the figure is XLA's own. `allocated_bytes`, where XLA's assignment is at hand,
    adds alignment and fragmentation. `timeline` has the most bytes held in each of
    up to 200 equal parts of the schedule.
    """

    module: str
    peak_bytes: int
    exact: bool
    evidence: Evidence
    basis: str
    peak_at: Step
    steps: int
    allocated_bytes: int | None
    host_peak_bytes: int
    spaces: tuple[SpaceUsage, ...]
    buffers: tuple[MemoryBuffer, ...]
    host_buffers: tuple[MemoryBuffer, ...]
    by_source: tuple[Group, ...]
    by_scope: tuple[Group, ...]
    padding: tuple[Padding, ...]
    timeline: tuple[int, ...]
    notes: tuple[str, ...]
    platform: str | None = None
    capacity_bytes: int | None = None

    def __str__(self) -> str:
        """Return the peak and the lines that hold most of it."""
        peak = f"{'' if self.exact else 'about '}{human_bytes(self.peak_bytes)}"
        groups = self.by_source[:_GROUPS_PRINTED]
        rows = [f"  {human_bytes(each.bytes):>8}  {each.name or 'unknown'}" for each in groups]
        return "\n".join([f"{self.module} peaks at {peak} of device memory", *rows])


@dataclass(frozen=True)
class LifetimesReport(Report):
    """Every buffer of a run, largest first, beside the report of its peak.

    `schedule` names the instruction at each time, and `device_bytes` is what is held then.
    """

    report: MemoryReport
    schedule: tuple[str, ...]
    device_bytes: tuple[int, ...]
    buffers: tuple[MemoryBuffer, ...]

    def alive_at(self, time: int) -> tuple[MemoryBuffer, ...]:
        """Return the buffers of every memory space that are held at `time`, largest first."""
        return tuple(each for each in self.buffers if each.start <= time <= each.end)
