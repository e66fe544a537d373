"""The only writers of the IR's two-way links. They check nothing: edits do that first.

Each function costs what it touches.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import ASYNC_START

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction

_WIDE: Final = 32


def add_use(operand: Instruction, user: Instruction) -> None:
    """Count one use of `operand` by `user`. Most instructions have one use, and need no dict."""
    counts = operand._use_counts
    if counts is None:
        first = operand._only_user
        if first is None:
            operand._only_user = user
            return
        counts = operand._use_counts = {first: 1}
        operand._only_user = None
    counts[user] = counts.get(user, 0) + 1


def drop_use(operand: Instruction, user: Instruction) -> None:
    """Stop counting one use of `operand` by `user`."""
    counts = operand._use_counts
    if counts is None:
        operand._only_user = None
    elif counts[user] > 1:
        counts[user] -= 1
    else:
        del counts[user]


def set_operand(user: Instruction, number: int, operand: Instruction) -> None:
    """Replace one operand, and update the users of the old one and the new."""
    old = user._operands[number]
    if user._operand_numbers is not None:
        user._operand_numbers[old].remove(number)
        user._operand_numbers.setdefault(operand, set()).add(number)
    drop_use(old, user)
    user._operands[number] = operand
    add_use(operand, user)


def set_operands(user: Instruction, operands: list[Instruction]) -> None:
    """Replace all the operands. The instruction keeps the list that it is given."""
    for operand in user._operands:
        drop_use(operand, user)
    user._operands = operands
    user._operand_numbers = None
    for operand in operands:
        add_use(operand, user)


def operand_numbers(user: Instruction, operand: Instruction) -> list[int]:
    """Return the operand numbers at which `user` reads `operand`.

    A wide user keeps an index, so that replacing each of its operands is not quadratic.
    """
    if len(user._operands) <= _WIDE:
        return [number for number, other in enumerate(user._operands) if other is operand]
    if user._operand_numbers is None:
        user._operand_numbers = {}
        for number, other in enumerate(user._operands):
            user._operand_numbers.setdefault(other, set()).add(number)
    return sorted(user._operand_numbers.get(operand, ()))


def add_control_edge(before: Instruction, after: Instruction) -> None:
    """Make `after` wait for `before`, unless it does already."""
    if before._successors is None:
        before._successors = {}
    if after._predecessors is None:
        after._predecessors = {}
    before._successors[after] = None
    after._predecessors[before] = None


def drop_control_edge(before: Instruction, after: Instruction) -> None:
    """Remove a control edge, which must exist, from both its ends."""
    if before._successors is not None and after._predecessors is not None:
        del before._successors[after]
        del after._predecessors[before]


def add_calls(site: Instruction, caller: Computation) -> None:
    """Count the references that `site` makes. Callees learn only of callers in their module."""
    caller._sites[site] = None
    if site._opcode is ASYNC_START:
        caller._async_starts += 1
    caller._touch_calls()
    for callee in site._callees:
        caller._callees[callee] = caller._callees.get(callee, 0) + 1
        if caller._module is not None:
            add_caller(site, caller, callee)


def drop_calls(site: Instruction, caller: Computation) -> None:
    """Stop counting the references that `site` makes."""
    del caller._sites[site]
    if site._opcode is ASYNC_START:
        caller._async_starts -= 1
    caller._touch_calls()
    for callee in site._callees:
        _decrement(caller._callees, callee)
        if caller._module is not None:
            drop_caller(site, caller, callee)


def set_callees(site: Instruction, caller: Computation, callees: tuple[Computation, ...]) -> None:
    """Replace the callees of `site`, which is in `caller`, and update the counts on both sides."""
    if site._callees:
        drop_calls(site, caller)
    site._callees = callees
    if callees:
        add_calls(site, caller)


def add_caller(site: Instruction, caller: Computation, callee: Computation) -> None:
    """Tell `callee` of one reference from `site`, and keep `caller` at a higher level."""
    callee._callers[caller] = callee._callers.get(caller, 0) + 1
    callee._caller_sites[site] = None
    if caller._level <= callee._level:
        _restore_levels(caller, callee)


def drop_caller(site: Instruction, caller: Computation, callee: Computation) -> None:
    """Make `callee` forget one reference from `site`."""
    _decrement(callee._callers, caller)
    callee._caller_sites.pop(site, None)


def _decrement(counts: dict[Computation, int], key: Computation) -> None:
    if counts[key] > 1:
        counts[key] -= 1
    else:
        del counts[key]


def _restore_levels(caller: Computation, callee: Computation) -> None:
    """Put every caller above its callees again, which is what makes cycle checks cheap."""
    if not callee._callees:
        callee._level = caller._level - 1
        return
    # Old levels order the ancestors, so each is settled before its callers are looked at.
    pending = [(caller._level, caller._id, caller)]
    queued = {caller}
    caller._level = callee._level + 1
    while pending:
        lower = heapq.heappop(pending)[2]
        for upper in lower._callers:
            if upper._level <= lower._level:
                if upper not in queued:
                    queued.add(upper)
                    heapq.heappush(pending, (upper._level, upper._id, upper))
                upper._level = lower._level + 1


def calls_transitively(upper: Computation, lower: Computation) -> bool:
    """Return whether `upper` is or reaches `lower`. Only levels between the two are searched."""
    seen = {lower}
    pending = [lower] if upper._callees else []
    while pending:
        for caller in pending.pop()._callers:
            if caller._level <= upper._level and caller not in seen:
                seen.add(caller)
                pending.append(caller)
    return upper in seen
