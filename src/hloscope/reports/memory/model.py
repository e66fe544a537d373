"""What the memory report says, as plain data. Times count steps of the flattened schedule."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from hloscope.analysis.sources import SourceLine
from hloscope.analysis.target import memory_space_on
from hloscope.buffers.footprint import Evidence
from hloscope.buffers.intervals import AllocationKind as Kind
from hloscope.reports.common.base import Report
from hloscope.reports.memory.capacity import capacity_text
from hloscope.wording import human_bytes

_MOST_FLAG_BYTES = 16 << 10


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
    `function` is the innermost that made it, be that the user's or a library's layer.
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
    function: str = ""


@dataclass(frozen=True)
class SpaceUsage:
    """The bytes in one memory space by kind.

    A space that `is_main` is part of `peak_bytes`, and is measured at that step. Any other,
    such as VMEM or the host's, is measured at its own peak.
    """

    memory_space: int
    is_host: bool
    bytes: int
    arguments: int
    outputs: int
    constants: int
    temporaries: int
    name: str = ""
    is_main: bool = True


def is_notable(is_host: bool, peak_bytes: int) -> bool:
    """Whether a space outside main memory deserves a mention. The JSON lists even the others."""
    return peak_bytes > (0 if is_host else _MOST_FLAG_BYTES)


@dataclass(frozen=True)
class Group:
    """The buffers at the peak that share a line, a function, a scope or a call.

    `name` is empty if that is unknown. `sources` are the lines that hold most, or in `by_stack`
    the line of the call. There, a group lies within the last before it of a lower `depth`.
    """

    name: str
    bytes: int
    count: int
    sources: tuple[SourceLine, ...] = ()
    depth: int = 0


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
    """A buffer that takes `factor` times the memory of its data, because of its layout.

    Tiles round up its `dimensions`. `element_bits` is the size to which the layout widens
    each element, if it does.
    """

    name: str
    shape: str
    bytes: int
    data_bytes: int
    factor: float
    dimensions: tuple[PaddedDimension, ...]
    sources: tuple[SourceLine, ...]
    memory_space: int = 0
    element_bits: int | None = None

    @property
    def causes(self) -> tuple[str, ...]:
        """A phrase for each thing that the layout enlarges."""
        widened = [f"each element to {self.element_bits} bits"] if self.element_bits else []
        return (*map(str, self.dimensions), *widened)


@dataclass(frozen=True)
class Rematerialized:
    """An array that XLA itself computes again, or keeps `compressed`, to lower the peak."""

    name: str
    shape: str
    bytes: int
    kind: Literal["recomputed", "compressed"]
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class ScopedMemory:
    """The VMEM that one kernel works in while it runs, which is in no buffer.

    `bytes` is `None` until code is generated, and `limit_bytes` where the default limit holds.
    """

    name: str
    bytes: int | None
    limit_bytes: int | None
    sources: tuple[SourceLine, ...]

    def __str__(self) -> str:
        return f"%{self.name} ({self.sources[0]})" if self.sources else f"%{self.name}"


class SavingKind(StrEnum):
    """The kinds of change whose effect on the peak is predicted."""

    DONATE = "donate"
    REMATERIALIZE = "rematerialize"
    CHUNK = "chunk"
    SHARD = "shard"
    LAYOUT = "layout"
    PADDING = "padding"
    DEAD_LOOP_STATE = "dead-loop-state"
    UNUSED_ARGUMENT = "unused-argument"


@dataclass(frozen=True)
class Saving:
    """One change to the program, and the `bytes` by which it alone should lower the peak.

    `positions` name some of the arrays that it affects, the main one first.
    """

    kind: str
    bytes: int
    message: str
    sources: tuple[SourceLine, ...]
    positions: tuple[str, ...]


@dataclass(frozen=True)
class SpacePeak:
    """The peak of a memory space that is no part of the device's main memory."""

    memory_space: int
    name: str
    peak_bytes: int


@dataclass(frozen=True)
class Peak:
    """The peak of device memory and what it rests on, without the buffers that make it up.

    `other_spaces` leaves out those that hold only flags and scalars. `omissions` says what could
    not be counted: with any, the true peak may be far higher.
    """

    peak_bytes: int
    exact: bool
    evidence: Evidence
    memory_name: str = "device memory"
    other_spaces: tuple[SpacePeak, ...] = ()
    omissions: tuple[str, ...] = ()
    capacity_bytes: int | None = None


@dataclass(frozen=True)
class MemoryReport(Report):
    """The most memory that a module holds at once on one device, and what holds it.

    `buffers` add up to `peak_bytes`, and so does each grouping: `by_stack`, a tree, at depth 0.
    `exact` means that XLA's assignment and times give it. `allocated_bytes`, where the assignment
    is at hand, adds alignment and fragmentation. `timeline` has the most bytes held in each of
    up to 200 equal parts of the schedule. With `may_be_low`, `notes` name something that
    could not be counted. `savings` are the changes that would lower the peak, the largest first.
    The last two fields add up the arguments that are donated in vain, and those that could be.

    All of that is about the device's main memory, which on a TPU is HBM. `spaces` and
    `padding` have the other spaces too, after it. `host_buffers` and `on_chip_buffers` are what
    each of those holds at its own peak.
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
    device: str | None = None
    may_be_low: bool = False
    on_chip_buffers: tuple[MemoryBuffer, ...] = ()
    rematerialized: tuple[Rematerialized, ...] = ()
    scoped_vmem: tuple[ScopedMemory, ...] = ()
    by_function: tuple[Group, ...] = ()
    by_stack: tuple[Group, ...] = ()
    savings: tuple[Saving, ...] = ()
    unusable_donation_bytes: int = 0
    missed_donation_bytes: int = 0

    @property
    def headline(self) -> str:
        """The peak in one sentence, with the share of the capacity that it takes."""
        hedge = "perhaps far more than " if self.may_be_low else "" if self.exact else "about "
        memory = memory_space_on(self.platform, 0).label
        text = f"{self.module} peaks at {hedge}{human_bytes(self.peak_bytes)} of {memory}"
        if self.capacity_bytes is None:
            return text
        return f"{text}, {capacity_text(self.peak_bytes, self.capacity_bytes, self.device)}"


@dataclass(frozen=True)
class LifetimesReport(Report):
    """Every buffer of a run, largest first, beside the report of its peak.

    `schedule` names the instruction at each time, and `device_bytes` is main memory's use then.
    """

    report: MemoryReport
    schedule: tuple[str, ...]
    device_bytes: tuple[int, ...]
    buffers: tuple[MemoryBuffer, ...]

    def alive_at(self, time: int) -> tuple[MemoryBuffer, ...]:
        """Return the buffers of every memory space that are held at `time`, largest first."""
        return tuple(each for each in self.buffers if each.start <= time <= each.end)
