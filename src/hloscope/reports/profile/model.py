"""What `profile` says, as plain data. Every time is that of one device, over the whole trace."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report

Category: TypeAlias = Literal["compute", "collective", "copy", "control-flow"]


@dataclass(frozen=True)
class TimedInstruction:
    """The measured time of one instruction, and the rates that it achieved.

    `runs` is how often it ran. `count` is its kernels or events, of which one run may have
    several. A loop's `seconds` leave its body out. `flops` and `bytes_accessed` are for all of
    the runs. They and their rates are `None` where the cost is not known.

    `category` is "compute", "collective", "copy" or "control-flow". `is_source_inferred` says that
    the instruction has no source line of its own, so that `sources` has the nearest.
    """

    name: str
    opcode: str
    category: Category
    seconds: float
    count: int
    runs: int
    flops: int | None
    bytes_accessed: int | None
    flops_per_second: float | None
    bytes_per_second: float | None
    sources: tuple[SourceLine, ...]
    is_source_inferred: bool


@dataclass(frozen=True)
class TimeGroup:
    """The measured time of one source line, function, call, scope, element type or direction.

    The rates are over all of the `seconds`. They, `flops` and `bytes_accessed` are `None` if more
    than 5% of that time is work whose cost is not known. `depth` is the level in the tree of
    `ProfileReport.by_stack`, and is 0 in the other groupings.
    """

    name: str
    seconds: float
    flops: int | None
    bytes_accessed: int | None
    flops_per_second: float | None
    bytes_per_second: float | None
    sources: tuple[SourceLine, ...]
    depth: int = 0


@dataclass(frozen=True)
class Timeline:
    """How a device spent the `seconds` from the module's first event to its last.

    They are the sum of compute, exposed collectives, exposed copies, other and idle. A collective
    is exposed while nothing computes, and a copy while nothing computes and no collective runs.
    `other_seconds` is the overhead of loops, other programs, and work that matches no instruction.
    """

    seconds: float
    compute_seconds: float
    collective_seconds: float
    exposed_collective_seconds: float
    copy_seconds: float
    exposed_copy_seconds: float
    other_seconds: float
    idle_seconds: float


@dataclass(frozen=True)
class NamedTime:
    """The time of a kernel or of a program, in `count` events."""

    name: str
    seconds: float
    count: int


@dataclass(frozen=True)
class DeviceTime:
    """The time of the module's instructions on one device."""

    name: str
    seconds: float


@dataclass(frozen=True)
class ProfileReport(Report):
    """Where the time of one program went. Each figure is the mean over the `devices` that ran it.

    `seconds` is the sum of the `instructions`, which may overlap. The lists named `by_...` group
    those instructions, and each adds up to `seconds`. `by_stack` is the tree of Python calls in
    pre-order, and adds up at depth 0. `unmatched` has the kernels that belong to no instruction
    and to no other program, and `programs` all the programs in the profile. The lists of times are
    slowest first, apart from `devices`. `notes` say what the figures rest on.
    """

    module: str
    platform: str
    seconds: float
    unmatched_seconds: float
    timeline: Timeline
    devices: tuple[DeviceTime, ...]
    instructions: tuple[TimedInstruction, ...]
    by_source: tuple[TimeGroup, ...]
    by_function: tuple[TimeGroup, ...]
    by_scope: tuple[TimeGroup, ...]
    by_type: tuple[TimeGroup, ...]
    by_direction: tuple[TimeGroup, ...]
    unmatched: tuple[NamedTime, ...]
    programs: tuple[NamedTime, ...]
    notes: tuple[str, ...]
    by_stack: tuple[TimeGroup, ...] = ()
