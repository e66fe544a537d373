"""What `profile` says, as plain data. Every time is that of one device, over the whole trace."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report

Category: TypeAlias = Literal["compute", "collective", "copy", "control-flow"]


@dataclass(frozen=True)
class TimedInstruction:
    """One instruction. `count` is its kernels or events, of which each of its `runs` has some.

    A loop's `seconds` leave its body out. The figures of the cost are for all of the runs, and
    `None` where they are not known.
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
    """The instructions of one line, function, call, scope, element type or direction.

    The rates are over all of the `seconds`. The figures of the cost are `None` if more than 5% of
    that time is work that is not counted. Only the groups of `by_stack` have a `depth`.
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
    """The `seconds` from the module's first event to its last, counting each moment once.

    They are the sum of compute, exposed collectives, exposed copies, other and idle. A collective
    is exposed while nothing computes, and a copy while nothing else of those two runs. Other is
    the overhead of loops, other programs, and work that matches no instruction.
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
    """One program of a profile. Each figure is the mean over the `devices` that ran it.

    `seconds` is the sum of the `instructions`, which may overlap, and each grouping adds up to it.
    `unmatched` is the work that belongs to no instruction and to no other program. `programs`
    are all that ran. Each list but that of the devices is slowest first. `by_stack` is a tree in
    pre-order, which adds up at depth 0.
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
