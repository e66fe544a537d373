"""Fold tuples that are built only to be taken apart, and the reverse: XLA's `TupleSimplifier`.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[] parameter(0)
...   pair = (f32[], f32[]) tuple(x, x)
...   first = f32[] get-tuple-element(pair), index=0
...   ROOT y = f32[] negate(first)
... }''')
>>> print(hloscope.passes.simplify_tuples(module))
replaced %first with %x
removed %pair

Each computation is swept once, in order, so operands are folded before their users.
The time is linear.
"""

from __future__ import annotations

from hloscope.analysis.provenance import TUPLES, passes_on
from hloscope.edits.common.constraints import is_fused, is_in_flight
from hloscope.edits.common.shardings import element_shardings, fits_control_flow, sharding_of
from hloscope.edits.common.tuples import bypass
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import TUPLE
from hloscope.ir.partial import open_computations
from hloscope.ir.walks import is_async_wrapped
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.guards import requires_consistent_shapes


@requires_consistent_shapes
def simplify_tuples(module: Module) -> Changes:
    """Replace an element of a `tuple` by its operand, and a rebuilt tuple by the original.

    Tuples and elements that this leaves unused are removed. Other dead code is not.
    """
    log = Log()
    incomplete = set(open_computations(module))
    for computation in module.computations:
        if computation in incomplete:
            log.skip(computation.name, "it lacks instructions, which may use its tuples")
        elif not is_async_wrapped(computation):
            _simplify(computation, log)
    return log.result()


def try_to_fold(old: Instruction, log: Log) -> None:
    """Replace one `tuple` or `get-tuple-element` by an earlier equivalent, if that is valid."""
    new = _equivalent(old) if _is_candidate(old) else None
    if new is not None and _reason_to_skip(old, new) is None:
        _fold(old, new, log)


def _simplify(computation: Computation, log: Log) -> None:
    candidates = list(filter(_is_candidate, computation.instructions))
    pinned = _partly_read_tuples(candidates) if candidates and is_fused(computation) else set()
    remaining: list[Instruction] = []
    lost_a_user: set[Instruction] = set()
    for old in candidates:
        new = _equivalent(old)
        if new is not None:
            if old.operand(0) in pinned:
                log.skip(old.name, "it would leave unused instructions in a fusion")
            elif reason := _reason_to_skip(old, new):
                log.skip(old.name, reason)
            else:
                lost_a_user.update(old.operands)
                _fold(old, new, log)
                continue
        remaining.append(old)
    for instruction in reversed(remaining):
        if instruction in lost_a_user and _is_removable(instruction):
            lost_a_user.update(instruction.operands)
            log.change("removed", instruction.name)
            computation.remove(instruction)


def _fold(old: Instruction, new: Instruction, log: Log) -> None:
    """Replace `old` by `new`. Its users keep waiting for what its operands waited for."""
    for operand in old.operands:
        for predecessor in operand.control_predecessors:
            old.add_control_predecessor(predecessor)
    log.change("replaced", old.name, f"with %{new.name}")
    bypass(old, new)


def _is_candidate(instruction: Instruction) -> bool:
    return passes_on(instruction.opcode, TUPLES) and not instruction.has_side_effect


def _equivalent(candidate: Instruction) -> Instruction | None:
    """Return an earlier instruction that has the same value, if the operands show one."""
    index = candidate.tuple_index
    if index is None:
        return _original_tuple(candidate)
    source = candidate.operand(0)
    return source.operand(index) if source.opcode is TUPLE else None


def _original_tuple(rebuilt: Instruction) -> Instruction | None:
    """Return the tuple whose elements `rebuilt` puts together again, all of them and in order."""
    elements = rebuilt.operands
    if not elements or any(each.tuple_index != index for index, each in enumerate(elements)):
        return None
    source = elements[0].operand(0)
    is_whole = len(source.shape.elements) == len(elements)
    return source if is_whole and all(each.operand(0) is source for each in elements) else None


def _partly_read_tuples(candidates: list[Instruction]) -> set[Instruction]:
    """Return the tuples that have an element which none of their users picks."""
    return {
        each
        for each in candidates
        if each.opcode is TUPLE
        and len({user.tuple_index for user in each.users} - {None}) < each.operand_count
    }


def _reason_to_skip(old: Instruction, new: Instruction) -> str | None:
    if is_in_flight(new):
        return f"%{new.name} is in flight, and may have only one user"
    # Layouts mean nothing before they are assigned, except in a signature.
    layout_matters = old is old.parent.root or old.parent.module.is_scheduled
    if old.shape.without_layout != new.shape.without_layout or (
        layout_matters and old.shape != new.shape
    ):
        return f"%{new.name} has another layout or other dynamic dimensions"
    return _sharding_conflict(old, new)


def _sharding_conflict(old: Instruction, new: Instruction) -> str | None:
    """Return how replacing `old` by `new` would lose or contradict a sharding, if it would."""
    sharding = sharding_of(new)
    if "sharding" not in old.attributes:
        if not fits_control_flow(old, sharding):
            return f"%{new.name} is sharded unlike the loop or conditional that would return it"
    elif sharding_of(old) != sharding:
        return f"its sharding would be lost, since %{new.name} does not have it"
    if old.opcode is TUPLE and any("sharding" in each.attributes for each in old.operands):
        parts = element_shardings(sharding, new.shape)
        for index, element in enumerate(old.operands):
            own = sharding_of(element)
            if own is not None and not (parts and parts[index] == own):
                return f"the sharding of %{element.name} would be lost"
    return None


def _is_removable(instruction: Instruction) -> bool:
    return not (
        instruction.user_count
        or instruction is instruction.parent.root
        or instruction.control_successors
        or any(map(is_in_flight, instruction.operands))
    )
