"""The small walks over the IR that analyses, passes and reports have in common.

None copies more than it returns, so asking about an instruction with a million
users, or a computation with as many call sites, costs only what is looked at.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction
    from hloscope.ir.module import Module


def all_instructions(module: Module) -> Iterator[Instruction]:
    """Every instruction, computation by computation, in the module's order."""
    return chain.from_iterable(map(_instructions, module.computations))


def _instructions(computation: Computation) -> tuple[Instruction, ...]:
    return computation.instructions


def prerequisites(instruction: Instruction) -> list[Instruction]:
    """What must run first: the operands, then the control predecessors. There may be repeats."""
    predecessors = instruction._predecessors
    return instruction._operands + list(predecessors) if predecessors else instruction._operands


def users_of(instruction: Instruction) -> Iterable[Instruction]:
    """`instruction.users`, without the snapshot."""
    return instruction._use_counts or instruction.users


def first_site(computation: Computation) -> Instruction | None:
    """The first instruction that came to call a computation, if anything calls it."""
    for site in computation._caller_sites:
        return site
    return None


def reached_from(start: Computation) -> dict[Computation, None]:
    """All that a computation calls, however indirectly. It is not among them itself."""
    reached: dict[Computation, None] = {}
    pending = [start]
    while pending:
        for callee in pending.pop()._callees:
            if callee not in reached:
                reached[callee] = None
                pending.append(callee)
    return reached


def own_callee_count(instruction: Instruction) -> int:
    """How many callees the opcode accounts for. Those that unknown attributes name come after."""
    count = len(instruction._callees)
    if instruction._attributes._has_unknown:
        for gaps in instruction._attributes._callee_gaps.values():
            count -= len(gaps) - 1
    return count
