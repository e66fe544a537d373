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
from hloscope.reports.common.phrases import name_and_line
from hloscope.reports.common.surroundings import surroundings_of
from hloscope.reports.memory.capacity import capacity_text
from hloscope.wording import human_bytes

_MOST_FLAG_BYTES = 16 << 10


@dataclass(frozen=True)
class Step:
    """One step of the schedule: an instruction, and when it runs."""

    name: str
    opcode: str
    time: int
    """Its place in the flattened schedule, counted from 0."""
    sources: tuple[SourceLine, ...]
    is_backward: bool
    """Whether its op name puts it in the backward pass."""


@dataclass(frozen=True)
class MemoryBuffer:
    """A piece of memory that is held for one stretch of the schedule, and what fills it."""

    name: str
    """The position that fills it."""
    shape: str
    """The shape at that position, with its layout."""
    bytes: int
    """Its size, with any padding."""
    sources: tuple[SourceLine, ...]
    kind: Kind
    """`argument`, `output`, `constant` or `temporary`. All but temporaries last the whole run."""
    label: str
    """What it is in the user's terms: an argument's Python name, or the operation that makes it."""
    scope: str
    """The scope in the op name of what makes it, such as `jit(f)/layer`. It may be empty."""
    memory_space: int
    """The number that a layout writes as `S(1)`. The default space is 0."""
    start: int
    """The time of the first step at which it is held."""
    end: int
    """The time of the last step at which it is held."""
    kept_by: Step | None = None
    """For a temporary, the step that needs it last. It is `None` for the other kinds."""
    copy_of: str | None = None
    """The position that it is a copy of, if any."""
    is_donated: bool = False
    """Whether it is an argument that an output takes over."""
    is_source_inferred: bool = False
    """Whether what fills it has no line of its own, so that `sources` has a neighbour's."""
    guest: str | None = None
    """For an output, the temporary that is reusing its allocation at the peak, if any."""
    function: str = ""
    """The innermost function that made it, be that the user's or a library's layer, if known."""


@dataclass(frozen=True)
class SpaceUsage:
    """The bytes that one memory space holds, in all and for each kind of buffer."""

    memory_space: int
    """The number that a layout writes as `S(1)`. The default space is 0."""
    is_host: bool
    bytes: int
    arguments: int
    outputs: int
    constants: int
    temporaries: int
    name: str = ""
    """What the platform calls it, such as `HBM` or `VMEM`."""
    is_main: bool = True
    """Whether it is part of the device's main memory, and so is measured at the report's peak.

    Any other space, such as VMEM or the host's, is measured at its own peak.
    """


def is_notable(is_host: bool, peak_bytes: int) -> bool:
    """Whether a space outside main memory deserves a mention. The JSON lists even the others."""
    return peak_bytes > (0 if is_host else _MOST_FLAG_BYTES)


@dataclass(frozen=True)
class Group:
    """The buffers at the peak that share a line, a function, a scope or a call."""

    name: str
    """What they share, such as `model.py:12` or `argument params`. It is empty if unknown."""
    bytes: int
    count: int
    """The number of buffers."""
    sources: tuple[SourceLine, ...] = ()
    """The lines that hold most or, in `by_stack`, the line of the call."""
    depth: int = 0
    """In `by_stack`, the number of calls above this one. Elsewhere it is 0."""


@dataclass(frozen=True)
class PaddedDimension:
    """A dimension whose size a tile rounds up."""

    dimension: int
    """Its index among the shape's dimensions."""
    size: int
    padded_to: int

    def __str__(self) -> str:
        return f"dimension {self.dimension} from {self.size} to {self.padded_to}"


@dataclass(frozen=True)
class Padding:
    """A buffer that takes much more memory than its data, because of its layout."""

    name: str
    """The position that fills it."""
    shape: str
    bytes: int
    """Its size with the padding."""
    data_bytes: int
    """Its size without the padding."""
    factor: float
    """`bytes` over `data_bytes`, to one decimal."""
    dimensions: tuple[PaddedDimension, ...]
    """The dimensions that the outermost tile rounds up, the most minor first."""
    sources: tuple[SourceLine, ...]
    memory_space: int = 0
    element_bits: int | None = None
    """The size to which the layout widens each element, or `None` if it does not."""

    @property
    def causes(self) -> tuple[str, ...]:
        """A phrase for each thing that the layout enlarges."""
        widened = [f"each element to {self.element_bits} bits"] if self.element_bits else []
        return (*map(str, self.dimensions), *widened)


@dataclass(frozen=True)
class Rematerialized:
    """An array that XLA itself chose to compute again or to compress, to lower the peak."""

    name: str
    shape: str
    bytes: int
    kind: Literal["recomputed", "compressed"]
    """`recomputed`, or `compressed` if it is kept in a smaller layout between its uses."""
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class ScopedMemory:
    """The VMEM that one TPU kernel works in while it runs, which is in no buffer."""

    name: str
    """The kernel's instruction."""
    bytes: int | None
    """What it uses, or `None` if the source is from before code was generated."""
    limit_bytes: int | None
    """What it may use, or `None` if the default limit holds."""
    sources: tuple[SourceLine, ...]

    def __str__(self) -> str:
        return name_and_line(self.name, self.sources)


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
    """One change to the program, with a prediction of how far it would lower the peak."""

    kind: str
    """The kind of change.

    It is one of `donate`, `rematerialize`, `chunk`, `shard`, `layout`, `padding`, `dead-loop-state`
    and `unused-argument`.
    """
    bytes: int
    """How far this change alone should lower the peak. Several savings do not add up."""
    message: str
    """What holds the memory, and what to do about it."""
    sources: tuple[SourceLine, ...]
    positions: tuple[str, ...]
    """Up to 16 of the arrays that it affects, the main one first."""


@dataclass(frozen=True)
class SpacePeak:
    """The peak of a memory space that is no part of the device's main memory."""

    memory_space: int
    """The number that a layout writes as `S(1)`."""
    name: str
    """What the platform calls it, such as `VMEM`."""
    peak_bytes: int


@dataclass(frozen=True)
class Peak:
    """The peak of a device's main memory, without the buffers that make it up.

    `exact`, `evidence` and `capacity_bytes` are as in `MemoryReport`.
    """

    peak_bytes: int
    exact: bool
    evidence: Evidence
    memory_name: str = "device memory"
    """What the platform calls its main memory: `HBM` on a TPU, and otherwise `device memory`."""
    other_spaces: tuple[SpacePeak, ...] = ()
    """The peaks of the other spaces, except those that hold only flags and scalars."""
    omissions: tuple[str, ...] = ()
    """What could not be counted. With any, the true peak may be far higher."""
    capacity_bytes: int | None = None


@dataclass(frozen=True)
class MemoryReport(Report):
    """What `memory` returns: the most that a module holds at once on a device, and what holds it.

    The figures are those of the device's main memory, which on a TPU is HBM, unless a field says
    otherwise. `buffers` add up to `peak_bytes`, and so does each grouping, largest first.
    """

    module: str
    peak_bytes: int
    exact: bool
    """Whether XLA's own buffer assignment and times give the peak."""
    evidence: Evidence
    """What the peak rests on.

    `proto` and `text` are XLA's buffer assignment with its own times, and `assignment` is one
    without them. `schedule` is hloscope's model on the compiler's schedule, and `unscheduled` that
    model on any other. `error` is what an out-of-memory error states.
    """
    basis: str
    """The evidence in words."""
    peak_at: Step
    steps: int
    """The length of the flattened schedule."""
    allocated_bytes: int | None
    """All that XLA allocates, with alignment and fragmentation.

    It is `None` without XLA's buffer assignment.
    """
    host_peak_bytes: int
    """The peak of the host's memory space."""
    spaces: tuple[SpaceUsage, ...]
    """Each memory space that is used, those outside main memory included."""
    buffers: tuple[MemoryBuffer, ...]
    """What is held at the peak, largest first."""
    host_buffers: tuple[MemoryBuffer, ...]
    """What the host's memory holds at its own peak."""
    by_source: tuple[Group, ...]
    by_scope: tuple[Group, ...]
    """The buffers by the scope in their op names. Here too, arguments go by their names."""
    padding: tuple[Padding, ...]
    """The most heavily padded buffers of the whole run: up to 50, and then 50 of other spaces."""
    timeline: tuple[int, ...]
    """The most bytes that are held in each of up to 200 equal parts of the schedule."""
    notes: tuple[str, ...]
    """Sentences on what was left out or assumed."""
    platform: str | None = None
    """`cpu`, `gpu` or `tpu`, or `None` if the source does not tell."""
    capacity_bytes: int | None = None
    """The memory that a program may use on the device, or `None` if the source does not tell."""
    device: str | None = None
    """The name of the chip, or `None` if the source does not tell."""
    may_be_low: bool = False
    """Whether `notes` name something that could not be counted, so the peak may be far higher."""
    on_chip_buffers: tuple[MemoryBuffer, ...] = ()
    """What each space that is neither main memory nor the host's holds at its own peak."""
    rematerialized: tuple[Rematerialized, ...] = ()
    """The arrays that XLA recomputes or compresses, largest first."""
    scoped_vmem: tuple[ScopedMemory, ...] = ()
    """Up to 50 TPU kernels, with the one that works in most VMEM first."""
    by_function: tuple[Group, ...] = ()
    by_stack: tuple[Group, ...] = ()
    """The tree of Python calls, in pre-order. Its groups of depth 0 add up to the peak."""
    savings: tuple[Saving, ...] = ()
    """The changes that would lower the peak, largest first. Only a compiled module has any."""
    unusable_donation_bytes: int = 0
    """The size of the arguments that are donated in vain."""
    missed_donation_bytes: int = 0
    """The size of the arguments that are not donated, though their next versions are returned."""

    @property
    def headline(self) -> str:
        """The peak in one sentence, with the share of the capacity that it takes.

        If the peak fits but a TPU's kernels may not, a sentence before it says so.
        """
        hedge = "perhaps far more than " if self.may_be_low else "" if self.exact else "about "
        memory = memory_space_on(self.platform, 0).label
        text = f"peaks at {hedge}{human_bytes(self.peak_bytes)} of {memory}"
        if self.capacity_bytes is not None:
            text += f", {capacity_text(self.peak_bytes, self.capacity_bytes, self.device)}"
        if kernels := surroundings_of(self).doubt:
            text = f"may have run out of scoped VMEM in {kernels}. It {text}"
        return f"{self.module} {text}"


@dataclass(frozen=True)
class LifetimesReport(Report):
    """What `lifetimes` returns: every buffer of a run, and when it is held."""

    report: MemoryReport
    """What `memory` says of the peak."""
    schedule: tuple[str, ...]
    """The name of the instruction at each time."""
    device_bytes: tuple[int, ...]
    """The bytes that main memory holds at each time."""
    buffers: tuple[MemoryBuffer, ...]
    """The buffers of every memory space, largest first."""

    def alive_at(self, time: int) -> tuple[MemoryBuffer, ...]:
        """Return the buffers of every memory space that are held at `time`, largest first."""
        return tuple(each for each in self.buffers if each.start <= time <= each.end)
