"""What an edit must respect once XLA has inserted its copies.

Until then HLO has only values. From then on each loop, branch and in-place update overwrites the
buffer that it is given, and XLA does not look again at whether anything still needs it.
"""

from __future__ import annotations

from collections import Counter

from hloscope.analysis.provenance import writes_result
from hloscope.analysis.values.aliasing import Aliasing, donations
from hloscope.edits.common.tuples import add_element, add_tuple
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, COPY, InPlace
from hloscope.ir.origin import BEFORE_SCHEDULING
from hloscope.ir.verify import is_well_formed
from hloscope.ir.walks import all_instructions, is_entry_parameter


def has_copies(module: Module) -> bool:
    """Return whether XLA has inserted its copies: the module is scheduled, or inside `jax.jit`."""
    return module.is_scheduled or module.origin.stage == BEFORE_SCHEDULING


class FixedBuffers:
    """The instructions whose buffers XLA has decided on. These are plain sets, made in linear time.

    Attributes:
        overwritten: Those with a buffer that holds several values in turn.
        outputs: Those with a buffer that the entry returns.
    """

    def __init__(self, module: Module) -> None:
        self.overwritten: set[Instruction] = set()
        self.outputs: set[Instruction] = set()
        if not has_copies(module):
            return
        if not is_well_formed(module):  # so its values cannot be followed
            self.overwritten.update(all_instructions(module))
            return
        for buffer in Aliasing(module).buffers:
            is_shared, is_output = len(buffer) > 1, buffer.live_out
            if is_shared or is_output:
                holders = [p.instruction for value in buffer for p in value.positions]
                self.overwritten.update(holders if is_shared else ())
                self.outputs.update(holders if is_output else ())

    def pass_on(self, old: Instruction, new: Instruction) -> None:
        """Note that `new` takes over the buffer of `old`."""
        for holders in (self.overwritten, self.outputs):
            if old in holders:
                holders.add(new)

    def __contains__(self, instruction: Instruction) -> bool:
        return instruction in self.overwritten or instruction in self.outputs


def makes_its_buffer(value: Instruction) -> bool:
    """Return whether an instruction writes one array to a buffer that nothing held before."""
    opcode = value.opcode
    computes = writes_result(opcode) and opcode is not CONSTANT
    may_overwrite = opcode.in_place not in (InPlace.NEVER, InPlace.DECLARED)
    return computes and value.shape.is_array and not may_overwrite and not opcode.is_continuation


def expendable(values: list[Instruction], before: Instruction | None) -> list[Instruction]:
    """Return values that may be overwritten or given away: themselves, or if need be copies."""
    if not values or not has_copies(values[0].parent.module):
        return values
    counts = Counter(values)
    return [
        value if counts[value] == 1 and _is_spare(value) else _copy(value, before)
        for value in values
    ]


def _is_spare(value: Instruction) -> bool:
    return makes_its_buffer(value) and not value.user_count and value is not value.parent.root


def _copy(value: Instruction, before: Instruction | None) -> Instruction:
    """Copy each array of a value. A `copy` of a tuple would copy only its table."""
    if value.shape.is_array:
        return value.parent.add(COPY, value.shape, [value], before=before)
    if not value.shape.is_tuple:
        return value
    elements = [add_element(value, index, before) for index in range(len(value.shape.elements))]
    return add_tuple(value.parent, [_copy(element, before) for element in elements], before)


def overwritten_inputs(module: Module) -> list[Instruction]:
    """Return the constants and undonated arguments whose buffers the module would write to."""
    if not is_well_formed(module):
        return []
    donated = {argument for _, argument in donations(module)}
    return [
        value.instruction
        for buffer in Aliasing(module).buffers
        if len(buffer) > 1
        for value in buffer
        if value.instruction.opcode is CONSTANT or is_entry_parameter(value.instruction)
        if value.defining_position not in donated and value.shape.is_array
    ]
