"""Removes what an edit has left unused: XLA's `RemoveInstructionAndUnusedOperands`.

It looks only at what it removes, where `passes.remove_dead_code` analyses the whole module.
"""

from __future__ import annotations

from collections.abc import Iterable

from hloscope.edits.common.constraints import is_fused, is_sharding_annotation, is_unreadable
from hloscope.edits.common.effects import Effects
from hloscope.edits.elements import ALIASING, aliasing_text
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect, ordering
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION, Phase
from hloscope.ir.walks import is_async_wrapped, only_site


def remove_unused(*instructions: Instruction) -> None:
    """Remove those of the instructions that nothing uses, and then what only they used or called.

    Roots, effects, control predecessors and asynchronous operations stay. So do parameters,
    except a fusion's, which XLA does not allow to be unused. Removed instructions are passed over.
    """
    pending = expect.many(instructions, Instruction, "the instructions")
    effects = Effects()
    while pending:
        called: list[Computation] = []
        parameters: dict[Computation, dict[Instruction, None]] = {}
        for instruction in pending:  # grows by the operands
            if not _is_unused(instruction) or effects.of(instruction):
                continue
            computation = instruction.parent
            if instruction.parameter_number is None:
                pending += [*instruction.operands, *instruction.control_predecessors]
                called += instruction.called_computations
                computation.remove(instruction)
            elif _may_lose_parameters(computation):
                parameters.setdefault(computation, {})[instruction] = None
        remove_uncalled(called)
        pending = [
            argument
            for body, unused in parameters.items()
            for argument in drop_parameters(body, list(unused))
        ]


def _is_unused(instruction: Instruction) -> bool:
    if not unchecked.is_placed(instruction) or instruction is instruction.parent.root:
        return False
    is_awaited = instruction.user_count or instruction.control_successors
    is_whole = instruction.opcode.phase is Phase.WHOLE
    return is_whole and not is_awaited and not is_sharding_annotation(instruction)


def _may_lose_parameters(computation: Computation) -> bool:
    site = only_site(computation)
    if site is None or site.opcode is not FUSION or site.attributes.has_unknown:
        return False
    return not is_async_wrapped(site.parent) and not is_unreadable(site, ALIASING)


def tidy_fusions(released: Iterable[Instruction]) -> None:
    """Remove those of the instructions that are unused inside a fusion, where none may be."""
    remove_unused(*[i for i in released if unchecked.is_placed(i) and is_fused(i.parent)])


def remove_uncalled(candidates: Iterable[Computation]) -> list[Computation]:
    """Remove the candidates that nothing calls, and then what only they called. Return them all."""
    pending, removed = list(candidates), []
    for computation in pending:  # grows
        is_listed = unchecked.is_adopted(computation)
        if is_listed and not computation.call_site_count and not computation.is_entry:
            pending += computation.callees
            computation.module.remove_computation(computation)
            removed.append(computation)
    return removed


def drop_parameters(computation: Computation, unused: list[Instruction]) -> list[Instruction]:
    """Remove parameters and what each `call` or `fusion` passes for them, which is returned."""
    gone = {parameter.parameter_number for parameter in unused}
    kept = [number for number in range(computation.parameter_count) if number not in gone]
    new_number = {old: new for new, old in enumerate(kept)}
    released: list[Instruction] = []
    for site in computation.call_sites:
        operands = site.operands
        released += [operand for number, operand in enumerate(operands) if number in gone]
        unchecked.set_operands(site, [operands[number] for number in kept])
        if ALIASING in site.attributes:
            aliases = [
                alias._replace(operand_number=new_number[alias.operand_number])
                for alias in site.attributes[ALIASING]
                if alias.operand_number in new_number
            ]
            unchecked.set_attribute(site, ALIASING, aliasing_text(aliases))
    unchecked.erase(computation, ordering.in_order(unused))
    return released
