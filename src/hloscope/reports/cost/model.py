"""What `cost` says, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report

Bound: TypeAlias = Literal["arithmetic", "memory"]


@dataclass(frozen=True)
class Chip:
    """The peak rates of one device, and their `source`.

    `flops_per_second` is by element type. A type that it does not list runs at the rate of "bf16".
    """

    name: str
    flops_per_second: dict[str, float]
    bytes_per_second: float
    source: str


@dataclass(frozen=True)
class CostGroup:
    """The work of one line, function, call, scope, element type or direction, in one execution.

    `backward_flops` includes `recomputed_flops` that the backward pass does. Given a chip, the
    work takes at least `least_seconds`, and most of that is `bound` by arithmetic or by memory.
    Only the groups of `by_stack` have a `depth`.
    """

    name: str
    flops: int
    transcendentals: int
    bytes_accessed: int
    backward_flops: int
    recomputed_flops: int
    least_seconds: float | None
    bound: Bound | None
    sources: tuple[SourceLine, ...]
    depth: int = 0


@dataclass(frozen=True)
class InstructionCost:
    """The work of one instruction in all of its `runs`."""

    name: str
    opcode: str
    runs: int
    flops: int
    transcendentals: int
    bytes_accessed: int
    least_seconds: float | None
    bound: Bound | None
    sources: tuple[SourceLine, ...]
    is_source_inferred: bool


@dataclass(frozen=True)
class Caveat:
    """An instruction whose cost is unknown or estimated, and why."""

    name: str
    reason: str
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class InstructionCount:
    """How many instructions come from one line or function, once every call is inlined."""

    name: str
    instructions: int
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class RepeatedCode:
    """Lines that were traced `times` times into `instructions`. With a scan, some are `spared`."""

    times: int
    instructions: int
    spared: int
    sources: tuple[SourceLine, ...]
    called_from: SourceLine | None


@dataclass(frozen=True)
class FoldedWork:
    """An instruction that XLA will evaluate while it compiles, since its inputs are constants."""

    name: str
    opcode: str
    shape: str
    operations: int
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class LargeConstant:
    """An array that is part of the program. Lowering may already have folded work into it."""

    name: str
    shape: str
    bytes: int
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class Compiling:
    """What makes a module slow to compile. `instructions` is the count with every call inlined."""

    instructions: int
    by_source: tuple[InstructionCount, ...]
    by_function: tuple[InstructionCount, ...]
    repeats: tuple[RepeatedCode, ...]
    folds: tuple[FoldedWork, ...]
    constants: tuple[LargeConstant, ...]


@dataclass(frozen=True)
class CostReport(Report):
    """The work of one execution, which is that of one device if the module `is_partitioned`.

    The figures are a lower bound if anything is `uncounted`. Each grouping adds up to them, and
    is costliest first, as are the first hundred `instructions`. `notes` say what they rest on.
    `by_stack` is a tree in pre-order, which adds up at depth 0.
    """

    module: str
    flops: int
    transcendentals: int
    bytes_accessed: int
    is_lower_bound: bool
    is_partitioned: bool
    is_optimized: bool
    recomputed_share: float
    chip: Chip | None
    least_seconds: float | None
    bound: Bound | None
    by_source: tuple[CostGroup, ...]
    by_function: tuple[CostGroup, ...]
    by_scope: tuple[CostGroup, ...]
    by_type: tuple[CostGroup, ...]
    by_direction: tuple[CostGroup, ...]
    instructions: tuple[InstructionCost, ...]
    uncounted: tuple[Caveat, ...]
    estimated: tuple[Caveat, ...]
    notes: tuple[str, ...]
    compiling: Compiling
    by_stack: tuple[CostGroup, ...] = ()
