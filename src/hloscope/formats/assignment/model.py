"""XLA's `BufferAssignment` as plain data, the same whichever file it was read from.

Values refer to instructions by name. The caller matches those names with a module.
A tick is one step of XLA's logical time, and a clock names the instruction at each tick.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hloscope.ir.shape import Index, Shape


class AssignedValue(NamedTuple):
    """One value, with its offset and size in an allocation.

    `shape` is `None` for a tuple's table. `ticks` are the first and last tick of
    the allocation's clock at which the value is alive, where XLA recorded them.
    """

    instruction: str
    shape_index: Index
    shape: Shape | None
    offset: int
    size: int
    ticks: tuple[int, int] | None = None


@dataclass(frozen=True)
class Allocation:
    """One block that the runtime allocates. Thread-local ones, on the stack, are left out.

    `lives_out` says that it may hold a part of the result. `clock` is empty if XLA recorded no
    live ranges for it.
    """

    size: int
    memory_space: int
    is_parameter: bool
    is_constant: bool
    lives_out: bool
    values: Sequence[AssignedValue]
    clock: Sequence[str] = ()

    @property
    def is_temporary(self) -> bool:
        """Whether this holds neither a parameter, a constant nor a part of the result."""
        return not (self.is_parameter or self.is_constant or self.lives_out)


@dataclass(frozen=True)
class Assignment:
    """Where XLA put every value.

    With `is_heap_trace`, a clock ticks each time a value is given memory, and names
    the instruction that defines it. Otherwise it ticks once per instruction.
    `callers` maps the root of a computation to an instruction that calls it, where the
    file says so. Some versions leave asynchronous computations out of the module's text.
    `unplaced` are the instructions with a value that has a live range but no allocation.
    """

    allocations: Sequence[Allocation]
    is_heap_trace: bool = False
    callers: Mapping[str, str] = field(default_factory=dict)
    unplaced: Sequence[str] = ()
