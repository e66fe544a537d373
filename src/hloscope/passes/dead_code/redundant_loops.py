"""Bypasses the loops of which only state that they never change is needed.

Removing one such loop can show that another is one too: the loop around it, or the loop that gave
it its counter. To find them all at once, every loop's unchanged state is bypassed in a clone, and
one liveness analysis shows which loops that leaves unread. The time is linear.
"""

from __future__ import annotations

from typing import TypeAlias

from hloscope.analysis.cache import Analyses
from hloscope.analysis.liveness.liveness import liveness_with_demands
from hloscope.edits.common.constraints import is_in_flight
from hloscope.edits.common.tuples import element_of
from hloscope.ir import unchecked
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import TUPLE, WHILE
from hloscope.ir.walks import following
from hloscope.passes.changes import Log
from hloscope.passes.dead_code.restrictions import Restrictions
from hloscope.passes.tuples import try_to_fold

_Element: TypeAlias = tuple[Instruction, int]  # a tuple, and an index into it
_Unchanged: TypeAlias = dict[Instruction, set[int]]  # by loop, inner and earlier ones first


def bypass_redundant_loops(restrictions: Restrictions, log: Log) -> None:
    """Make the users of each redundant loop read what went into it, which leaves it dead.

    The module must have no dead code, so that the last loop of a chain shows itself by its users.
    """
    unchanged = _unchanged_state(restrictions)
    redundant = {loop for loop, kept in unchanged.items() if _is_only_picked_at(loop, kept)}
    if redundant:
        redundant |= _unread_once_bypassed(restrictions.analyses.module, unchanged)
    for loop, kept in unchanged.items():
        if loop in redundant:
            _bypass(loop, kept, log)


def _unchanged_state(restrictions: Restrictions) -> _Unchanged:
    """Return the elements that each loop passes on as they are, perhaps through inner loops."""
    unchanged: _Unchanged = {}
    inputs: dict[_Element, _Element] = {}  # what went into each of those elements

    def origin(value: Instruction, index: int) -> _Element:
        if value.opcode is TUPLE and (picked := value.operand(index).tuple_index) is not None:
            value, index = value.operand(index).operand(0), picked
        return inputs.get((value, index), (value, index))

    for computation in restrictions.analyses.module.post_order():
        for loop in computation.instructions:
            if loop.opcode is WHILE and _may_go(loop, restrictions):
                body = loop.while_body
                for index in range(len(loop.shape.elements)):
                    if origin(body.root, index) == (body.parameter(0), index):
                        unchanged.setdefault(loop, set()).add(index)
                        inputs[loop, index] = origin(loop.operand(0), index)
    return unchanged


def _may_go(loop: Instruction, restrictions: Restrictions) -> bool:
    return (
        restrictions.may_narrow(loop)
        and not restrictions.analyses.side_effects().has_side_effect(loop)
        and loop.shape.compatible(loop.operand(0).shape)
        and not is_in_flight(loop.operand(0))
    )


def _picked_index(user: Instruction) -> int | None:
    return None if user.has_side_effect else user.tuple_index


def _is_only_picked_at(loop: Instruction, indices: set[int]) -> bool:
    is_used = loop.user_count > 0 and loop is not loop.parent.root
    return is_used and indices.issuperset(map(_picked_index, loop.users))


def _unread_once_bypassed(module: Module, unchanged: _Unchanged) -> set[Instruction]:
    """Return the loops that nothing would read if all unchanged state were bypassed."""
    trial = module.clone()
    twins = {loop: trial.instruction(loop.name) for loop in unchanged}
    for loop, kept in unchanged.items():
        _bypass(twins[loop], kept, Log())
    analyses = Analyses(trial)
    demands = Restrictions(analyses, across_calls=True).demands
    liveness = liveness_with_demands(analyses.side_effects(), demands)
    return {loop for loop, twin in twins.items() if not any(map(liveness.runs, twin.users))}


def _bypass(loop: Instruction, kept: set[int], log: Log) -> None:
    """Take the elements in `kept` from the loop's operand. That changes no value."""
    initial = loop.operand(0)
    for user in loop.users:
        if _picked_index(user) in kept:
            log.change("replaced", user.name, f"with what went into %{loop.name}")
            user.replace_operand(0, initial)
            try_to_fold(user, log)
    others = [user for user in loop.users if _picked_index(user) is None]
    if others or loop is loop.parent.root:
        before = following(loop)
        indices = range(len(loop.shape.elements))
        elements = [element_of(initial if n in kept else loop, n, before) for n in indices]
        rebuilt = loop.parent.add(TUPLE, loop.shape, elements, before=before)
        unchecked.set_attribute(rebuilt, "sharding", loop.attributes.text("sharding"))
        log.change("added", rebuilt.name, f"to pass on what went into %{loop.name}")
        unchecked.redirect(loop, rebuilt, others)
