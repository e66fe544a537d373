"""Which instructions a pass may merge, repeat or move without changing what the module does."""

from __future__ import annotations

from hloscope.edits.common.buffers import FixedBuffers
from hloscope.edits.common.constraints import is_fused, is_in_flight
from hloscope.edits.common.custom_fusions import is_custom_body
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CUSTOM_CALL, PARAMETER, TUPLE, Flow, Phase
from hloscope.ir.semantics.problems import Level, problems
from hloscope.ir.verify import is_well_formed, verify
from hloscope.ir.walks import is_async_wrapped


def movable_instructions(module: Module) -> set[Instruction]:
    """Return the instructions whose value depends only on their operands, wherever they run.

    That leaves out parameters, effects, collectives, custom calls, barriers, asynchronous steps,
    tokens, whatever calls any of these or has control edges, and code that XLA needs as it is.
    Once XLA has inserted its copies, it also leaves out outputs and what is overwritten in place.
    The set is a plain one, which edits do not update. The time is linear in the module.
    """
    expect.one(module, Module, "the module")
    if not is_well_formed(module):
        verify(module)  # which overlooks, as XLA does, a loop whose state changes shape
    fixed = FixedBuffers(module)
    impure: set[Computation] = set()
    movable: set[Instruction] = set()
    for computation in module.post_order():
        found: list[Instruction] = []
        for instruction in computation.instructions:
            if not _is_pure(instruction) or not impure.isdisjoint(instruction.called_computations):
                impure.add(computation)
            elif _is_free(instruction):
                found.append(instruction)
        if is_fused(computation):  # each output is written to a buffer of its own
            root = computation.root
            outputs = {root, *(root.operands if root.opcode is TUPLE else ())}
            found = [each for each in found if each not in outputs]
        else:  # an element of a tuple only names a buffer that is there already
            found = [each for each in found if each not in fixed or each.tuple_index is not None]
        if not _stays_as_it_is(computation):
            movable.update(found)
    return movable


def _is_pure(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    is_opaque = opcode is CUSTOM_CALL or opcode.collective or opcode.phase is not Phase.WHOLE
    return not is_opaque and not instruction.has_side_effect


def _is_free(instruction: Instruction) -> bool:
    """Return whether nothing but its operands and users says when an instruction runs."""
    if instruction.opcode is PARAMETER or instruction.opcode.flow is Flow.FORWARD:
        return False
    if instruction.control_predecessors or instruction.control_successors:
        return False
    if any(map(is_in_flight, instruction.operands)) or problems(instruction, Level.SHAPES):
        return False
    return all(leaf.is_array and not leaf.is_buffer for _, leaf in instruction.shape.leaves())


def _stays_as_it_is(computation: Computation) -> bool:
    """Return whether a kernel or the partitioner relies on a computation's very instructions."""
    if is_custom_body(computation) or is_async_wrapped(computation):
        return True
    return any(each.opcode == "domain" for each in computation.instructions)
