"""What `cost` says, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report

Bound: TypeAlias = Literal["arithmetic", "memory"]


@dataclass(frozen=True)
class Chip:
    """The peak rates of one device, from which `cost` works out the least time."""

    name: str
    flops_per_second: dict[str, float]
    """The rates by element type. A type that is not listed runs at the rate of `bf16`.

    `f8` and `f4` stand for all the floats of that width, and `s8` and `s4` for the integers.
    """
    bytes_per_second: float
    """The bandwidth of its main memory."""
    source: str
    """Where the rates are taken from."""


@dataclass(frozen=True)
class CostGroup:
    """The work of one line, function, call, scope, element type or direction, in one execution."""

    name: str
    """What its work has in common, such as `model.py:12`. It is empty if that is unknown."""
    flops: int
    """Its arithmetic operations. A multiply-add is two."""
    transcendentals: int
    """Its evaluations of functions such as `exp`, which are not among the `flops`."""
    bytes_accessed: int
    """The bytes that it reads and writes."""
    backward_flops: int
    """The part of `flops` that is in the backward pass, including what that recomputes."""
    recomputed_flops: int
    """The part of `flops` that a checkpoint computes again."""
    least_seconds: float | None
    """The least time that the chip needs for it, or `None` without a chip."""
    bound: Bound | None
    """Whether `arithmetic` or `memory` limits most of that time. It is `None` if there is none."""
    sources: tuple[SourceLine, ...]
    """The lines that cost most or, in `by_stack`, the line of the call."""
    depth: int = 0
    """In `by_stack`, the number of calls above this one. Elsewhere it is 0."""


@dataclass(frozen=True)
class InstructionCost:
    """The work of one instruction, in all of its runs. The figures are as in `CostGroup`."""

    name: str
    opcode: str
    runs: int
    """The number of runs that are counted. A loop of unknown length counts as one trip."""
    flops: int
    transcendentals: int
    bytes_accessed: int
    least_seconds: float | None
    bound: Bound | None
    sources: tuple[SourceLine, ...]
    is_source_inferred: bool
    """Whether the instruction has no line of its own, so that `sources` has a neighbour's."""


@dataclass(frozen=True)
class Caveat:
    """An instruction whose cost is left out or only estimated."""

    name: str
    reason: str
    """Why, as a phrase."""
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class InstructionCount:
    """How many instructions come from one line or function, once every call is inlined."""

    name: str
    """The line or the function. It is empty if that is unknown."""
    instructions: int
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class RepeatedCode:
    """Lines that a Python loop traced many times, and that a `scan` would hold once."""

    times: int
    """How often they were traced."""
    instructions: int
    """The number of instructions that they make in all."""
    spared: int
    """How many of those would go if they were traced once."""
    sources: tuple[SourceLine, ...]
    called_from: SourceLine | None
    """The line that calls them, or `None` if the module's stacks show none."""


@dataclass(frozen=True)
class FoldedWork:
    """An instruction that XLA will evaluate while it compiles, since its inputs are constants."""

    name: str
    opcode: str
    shape: str
    operations: int
    """Its arithmetic operations or, if it only moves data, the elements that it moves."""
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class LargeConstant:
    """A large array that is part of the program. Lowering may already have folded work into it."""

    name: str
    shape: str
    bytes: int
    sources: tuple[SourceLine, ...]
    """Its own lines, or else those of its users."""


@dataclass(frozen=True)
class Compiling:
    """What makes a module slow to compile."""

    instructions: int
    """The number of instructions, once every call is inlined."""
    by_source: tuple[InstructionCount, ...]
    """That number shared out by line, largest first."""
    by_function: tuple[InstructionCount, ...]
    """That number shared out by function, largest first."""
    repeats: tuple[RepeatedCode, ...]
    """The unrolled loops, with the one whose `scan` would spare most first."""
    folds: tuple[FoldedWork, ...]
    """The large work on constants, largest first. It is empty for a compiled module."""
    constants: tuple[LargeConstant, ...]
    """The constants of a million elements or more, largest first."""


@dataclass(frozen=True)
class CostReport(Report):
    """What `cost` returns: the arithmetic and the bytes of one execution, and where they go.

    The figures are as in `CostGroup`. Each grouping adds up to them, and is costliest first.
    """

    module: str
    flops: int
    transcendentals: int
    bytes_accessed: int
    is_lower_bound: bool
    """Whether some work is left out, because it is `uncounted` or the module is partial."""
    is_partitioned: bool
    """Whether the module is known to be partitioned, so that the figures are one device's."""
    is_optimized: bool
    """Whether the module is known to be compiled. Fusion lowers the bytes by far."""
    recomputed_share: float
    """The fraction of `flops` that checkpoints compute again, from 0 to 1."""
    chip: Chip | None
    """The chip that the times are for, or `None` if none was given and the source names none."""
    least_seconds: float | None
    bound: Bound | None
    by_source: tuple[CostGroup, ...]
    by_function: tuple[CostGroup, ...]
    by_scope: tuple[CostGroup, ...]
    """The work by the scope in its op name, such as `jit(f)/layer`."""
    by_type: tuple[CostGroup, ...]
    """The work by the element type that it is done in."""
    by_direction: tuple[CostGroup, ...]
    """The work by pass: `forward`, `backward`, `recomputed` or `other`."""
    instructions: tuple[InstructionCost, ...]
    """The hundred costliest instructions."""
    uncounted: tuple[Caveat, ...]
    """The instructions whose cost is left out, in whole or in part."""
    estimated: tuple[Caveat, ...]
    """The instructions whose cost is only an estimate."""
    notes: tuple[str, ...]
    """Sentences on what the figures rest on."""
    compiling: Compiling
    by_stack: tuple[CostGroup, ...] = ()
    """The tree of Python calls, in pre-order. Its groups of depth 0 add up to the whole."""
