"""The order of a computation's instructions, which is also its schedule.

Instructions form a doubly linked list in which each comes after its operands
and control predecessors, always. Ranks rise along the list and leave gaps, so
"which comes first?" takes constant time and an insertion amortised logarithmic
time (Dietz and Sleator, "Two algorithms for maintaining order in a list").
A new edge that points backwards moves only the instructions in its way, and
the same search finds any cycle that it would close.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from librt.vecs import vec
from mypy_extensions import i64

from hloscope.ir.walks import prerequisites

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction

_GAP: Final = 1 << 24


def in_order(instructions: list[Instruction]) -> list[Instruction]:
    """Return instructions of one computation, sorted as they stand in it."""
    return sorted(instructions, key=_rank)


def _rank(instruction: Instruction) -> int:
    return instruction._rank


def place_of(instruction: Instruction, ranks: vec[i64]) -> i64:
    """Return how many instructions stand before this one, given the ranks up to its own or beyond.

    It takes constant time while the gaps are as appending left them, and otherwise logarithmic.
    """
    rank = instruction._rank
    guess = (rank - ranks[0]) // _GAP
    if guess < len(ranks) and ranks[guess] == rank:
        return guess
    low: i64 = 0
    high: i64 = len(ranks) - 1
    while low < high:
        middle = (low + high) >> 1
        if ranks[middle] < rank:
            low = middle + 1
        else:
            high = middle
    return low


def append(computation: Computation, instruction: Instruction) -> None:
    """Link an instruction in at the end of the order."""
    last = computation._last
    instruction._previous = last
    instruction._next = None
    if last is None:
        computation._first = instruction
    else:
        last._next = instruction
        instruction._rank = last._rank + _GAP
    computation._last = instruction
    computation._snapshot = None


def insert_before(computation: Computation, instruction: Instruction, anchor: Instruction) -> None:
    """Link an instruction in just before `anchor`."""
    previous = anchor._previous
    instruction._previous = previous
    instruction._next = anchor
    anchor._previous = instruction
    computation._snapshot = None
    if previous is None:
        computation._first = instruction
        instruction._rank = anchor._rank - _GAP
    else:
        previous._next = instruction
        _spread_after(previous)


def _spread_after(base: Instruction) -> None:
    """Rank the instruction just put after `base`, respacing as few successors as will do."""
    count: i64 = 1
    first = base._next
    limit = first._next if first is not None else None
    while limit is not None and limit._rank - base._rank <= count * count:
        limit = limit._next
        count += 1
    step: i64 = _GAP if limit is None else (limit._rank - base._rank) // (count + 1)
    rank = base._rank
    while first is not None and first is not limit:
        rank += step
        first._rank = rank
        first = first._next


def unlink(computation: Computation, instruction: Instruction) -> None:
    """Take an instruction out of the order, leaving its other links alone."""
    previous = instruction._previous
    following = instruction._next
    if previous is None:
        computation._first = following
    else:
        previous._next = following
    if following is None:
        computation._last = previous
    else:
        following._previous = previous
    instruction._previous = instruction._next = None
    computation._snapshot = None


def in_the_way(inputs: list[Instruction], anchor: Instruction) -> list[Instruction]:
    """Return what must move for `inputs` to precede `anchor`, in order.

    That is those of them, and of all that they need, that stand at or after `anchor`.
    If the result holds an instruction that is to read them, the edit would close a cycle.
    """
    found = {late: None for late in inputs if late._rank >= anchor._rank}
    pending = list(found)
    while pending:
        instruction = pending.pop()
        for needed in prerequisites(instruction):
            if needed._rank >= anchor._rank and needed not in found:
                found[needed] = None
                pending.append(needed)
    return in_order(list(found))


def move_before(computation: Computation, moved: list[Instruction], anchor: Instruction) -> None:
    """Move instructions to just before `anchor`, keeping the order in which they are given."""
    for instruction in moved:
        unlink(computation, instruction)
        insert_before(computation, instruction, anchor)
        if instruction._callees:
            computation._touch_calls()
