"""Folding tuples that are built only to be taken apart, and the reverse: XLA's `TupleSimplifier`.

One sweep in order, so operands are folded before their users. Linear.
"""

from __future__ import annotations

from hloscope.analysis.provenance import TUPLES, passes_on
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import TUPLE
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.constraints import follows_values, is_fused, is_in_flight, is_wrapped
from hloscope.passes.common.edits import bypass
from hloscope.passes.common.shardings import element_shardings, fits_peers


@follows_values
def simplify_tuples(module: Module) -> Changes:
    """Replace an element of a `tuple` by its operand, and a rebuilt tuple by the original.

    Tuples and elements that this leaves unused are removed. Other dead code is not.
    """
    log = Log()
    for computation in module.computations:
        if not is_wrapped(computation):
            _simplify(computation, log)
    return log.result()


def _simplify(computation: Computation, log: Log) -> None:
    plumbing = [each for each in computation.instructions if _is_plumbing(each)]
    pinned = _tuples_to_keep(plumbing) if plumbing and is_fused(computation) else set()
    loosened: set[Instruction] = set()
    for old in plumbing:
        new = _equivalent(old)
        if new is None:
            continue
        if old.operands[0] in pinned:
            log.skip(old.name, "it would leave unused instructions in a fusion")
        elif reason := _obstacle(old, new):
            log.skip(old.name, reason)
        else:
            loosened.update(old.operands)
            _fold(old, new, log)
    for instruction in reversed(plumbing):
        if instruction in loosened and instruction._parent and _is_spare(instruction):
            loosened.update(instruction.operands)
            log.change("removed", instruction.name)
            computation.remove(instruction)


def try_to_fold(old: Instruction, log: Log) -> None:
    """Fold one `tuple` or `get-tuple-element`, if it can be."""
    new = _equivalent(old)
    if new is not None and _obstacle(old, new) is None:
        _fold(old, new, log)


def _fold(old: Instruction, new: Instruction, log: Log) -> None:
    for skipped in old.operands:
        for predecessor in skipped.control_predecessors:
            old.add_control_predecessor(predecessor)
    log.change("replaced", old.name, f"with %{new.name}")
    bypass(old, new)


def _is_plumbing(instruction: Instruction) -> bool:
    return passes_on(instruction.opcode, TUPLES) and not instruction.has_side_effect


def _equivalent(plumbing: Instruction) -> Instruction | None:
    """An earlier instruction that has the same value."""
    if plumbing.opcode is TUPLE:
        return _original(plumbing)
    source = plumbing._operands[0]
    return source._operands[plumbing._number] if source.opcode is TUPLE else None


def _original(rebuilt: Instruction) -> Instruction | None:
    """The tuple whose elements `rebuilt` puts together again, all of them and in order."""
    elements = rebuilt.operands
    if not elements or any(each.tuple_index != index for index, each in enumerate(elements)):
        return None
    source = elements[0]._operands[0]
    is_whole = len(source.shape.elements) == len(elements)
    return source if is_whole and all(each._operands[0] is source for each in elements) else None


def _tuples_to_keep(plumbing: list[Instruction]) -> set[Instruction]:
    """The tuples of a fusion that hold something which none of their users picks."""
    return {
        each
        for each in plumbing
        if each.opcode is TUPLE
        and len({user.tuple_index for user in each.users} - {None}) < len(each._operands)
    }


def _obstacle(old: Instruction, new: Instruction) -> str | None:
    if is_in_flight(new):
        return f"%{new.name} is in flight, and may have only one user"
    # Layouts mean nothing before they are assigned, except in a signature.
    binding = old is old.parent.root or old.parent.module.is_scheduled
    if old.shape.without_layout != new.shape.without_layout or (binding and old.shape != new.shape):
        return f"%{new.name} has another layout or other dynamic dimensions"
    if old.sharding is None:
        if not fits_peers(old, new.sharding):
            return f"%{new.name} is sharded unlike the loop or conditional that would return it"
    elif old.sharding != new.sharding:
        return f"its sharding would be lost, since %{new.name} does not have it"
    if old.opcode is TUPLE and any(element.sharding for element in old._operands):
        parts = element_shardings(new, new.sharding)
        for number, element in enumerate(old._operands):
            if element.sharding and parts[number : number + 1] != [element.sharding]:
                return f"the sharding of %{element.name} would be lost"
    return None


def _is_spare(instruction: Instruction) -> bool:
    return not (
        instruction.user_count
        or instruction is instruction.parent.root
        or instruction.control_successors
        or any(map(is_in_flight, instruction.operands))
    )
