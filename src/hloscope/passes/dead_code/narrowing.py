"""One round of dead code elimination: the edits that follow from one liveness analysis.

The round first plans what remains of each value, and then edits each computation in one
sweep. Where a signature wants less of a tuple than the tuple's other users do, the wanted
elements are picked out and packed again. The time is linear.
"""

from __future__ import annotations

from hloscope.analysis.liveness.liveness import liveness_with_demands
from hloscope.edits.common.tuple_masks import (
    WHOLE,
    Mask,
    mask_of,
    narrowed_attributes,
    narrowed_shape,
    narrowed_sharding,
    tuple_mask,
)
from hloscope.edits.common.tuples import add_tuple, element_of
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, COPY, TUPLE, WHILE
from hloscope.ir.shape import Index, Shape
from hloscope.ir.walks import sites_calling
from hloscope.passes.changes import Log
from hloscope.passes.dead_code.restrictions import Restrictions
from hloscope.passes.tuples import try_to_fold


class Narrowing:
    """A plan to remove what is dead. The constructor makes it, and `apply` carries it out.

    The two steps are apart because liveness refuses to answer after the first edit.
    """

    def __init__(self, restrictions: Restrictions, log: Log) -> None:
        analyses = restrictions.analyses
        self._module = analyses.module
        self._restrictions = restrictions
        self._liveness = liveness_with_demands(analyses.side_effects(), restrictions.demands)
        self._log = log
        self._dead: set[Instruction] = set()
        # What remains of each instruction, and of each computation's result. The default is all.
        self._masks: dict[Instruction, Mask] = {}
        self._result_masks: dict[Computation, Mask] = {}
        self._result_shardings: dict[Computation, str | None] = {}
        # The operands that an instruction keeps, and how much of each it wants.
        self._wanted: dict[Instruction, list[tuple[Instruction, Mask]]] = {}
        self._new_indices: dict[Instruction, dict[int, int]] = {}
        self._callers_first = self._module.post_order()[::-1]
        for computation in self._callers_first:
            self._plan_signature(computation)
        for computation in self._callers_first:
            self._plan_body(computation)

    def apply(self) -> None:
        """Remove the dead instructions and computations, and narrow the others."""
        for computation in self._callers_first:
            if computation.call_site_count or computation.is_entry:
                self._edit(computation)
            else:
                self._log.change("removed", computation.name, "(a computation)")
                self._module.remove_computation(computation)
        # With its dead elements gone, a tuple may only repeat the one that it reads.
        for instruction in self._wanted:
            if instruction.opcode is TUPLE and self._mask(instruction) is not WHOLE:
                try_to_fold(instruction, self._log)

    def _mask(self, instruction: Instruction) -> Mask:
        return self._masks.get(instruction, WHOLE)

    def _live_mask(self, instructions: list[Instruction]) -> Mask:
        """Return the mask of what is live in any of `instructions`, which have one shape."""
        live: set[Index] = set()
        for instruction in instructions:
            live.update(self._liveness.live_indices(instruction))
        return mask_of(instructions[0].shape, live)

    def _plan_signature(self, computation: Computation) -> None:
        """Plan what remains of the parameters, of the result and of the sites that call it."""
        sites = [site for site in sites_calling(computation) if self._liveness.runs(site)]
        if not sites or not self._restrictions.may_narrow(sites[0]):
            return
        site = sites[0]
        # The branches of a conditional share one mask, which is worked out for the first.
        result = self._masks[site] if site in self._masks else self._live_mask(sites)
        self._masks.update(dict.fromkeys(sites, result))
        if site.opcode is not WHILE or computation is site.while_body:
            self._result_masks[computation] = result
        for parameter in computation.parameters:
            if site.opcode is WHILE:
                self._masks[parameter] = result
            elif site.opcode is CONDITIONAL or self._liveness.runs(parameter):
                self._masks[parameter] = self._live_mask([parameter])
            else:
                self._dead.add(parameter)

    def _plan_body(self, computation: Computation) -> None:
        for instruction in computation.instructions:
            if not self._liveness.runs(instruction):
                if instruction.parameter_number is None:
                    self._dead.add(instruction)
            elif instruction.operand_count and self._restrictions.may_narrow(instruction):
                self._plan_instruction(instruction)
        result = self._result_masks.get(computation, WHOLE)
        if result is not WHOLE:
            self._result_shardings[computation] = narrowed_sharding(computation.root, result)

    def _plan_instruction(self, instruction: Instruction) -> None:
        """Plan what remains of an instruction, and what it wants of which operands."""
        operands = instruction.operands
        if instruction.tuple_index is not None:
            source = self._mask(operands[0])
            if source is not WHOLE:
                self._masks[instruction] = source[instruction.tuple_index]
        elif instruction.opcode is TUPLE:
            elements = {
                number: self._mask(operand)
                for number, operand in enumerate(operands)
                if self._liveness.is_live(instruction, (number,))
            }
            self._masks[instruction] = tuple_mask(instruction.shape, elements)
            self._wanted[instruction] = [(operands[n], mask) for n, mask in elements.items()]
        elif instruction.opcode is COPY:
            if instruction.shape.is_tuple:
                mask = self._masks[instruction] = self._live_mask([instruction])
                self._wanted[instruction] = [(operands[0], mask)]
        else:
            self._wanted[instruction] = self._wanted_arguments(instruction)

    def _wanted_arguments(self, site: Instruction) -> list[tuple[Instruction, Mask]]:
        """Return the operands of a call site that remain, each with its parameter's mask."""
        wanted: list[tuple[Instruction, Mask]] = []
        arguments = site.operands
        if site.opcode is CONDITIONAL:
            wanted.append((arguments[0], WHOLE))
            arguments = arguments[1:]
            parameters = tuple(branch.parameter(0) for branch in site.branch_computations)
        else:
            parameters = site.called_computations[0].parameters
        for argument, parameter in zip(arguments, parameters, strict=True):
            if parameter not in self._dead:
                wanted.append((argument, self._mask(parameter)))
        return wanted

    def _edit(self, computation: Computation) -> None:
        dead: list[Instruction] = []
        for instruction in computation.instructions:
            if instruction in self._dead:
                dead.append(instruction)
            else:
                self._narrow(instruction)
        if computation in self._result_masks:
            root = self._project(computation.root, self._result_masks[computation], None)
            if root is not computation.root:
                unchecked.set_attribute(root, "sharding", self._result_shardings.get(computation))
                unchecked.set_root(computation, root)
        for instruction in dead:
            self._log.change("removed", instruction.name)
        if dead:
            unchecked.erase(computation, dead)

    def _narrow(self, instruction: Instruction) -> None:
        """Give an instruction its planned operands and shape. Its operands are narrowed already."""
        mask = self._mask(instruction)
        if instruction in self._wanted:
            operands = [self._project(*wanted, instruction) for wanted in self._wanted[instruction]]
            if tuple(operands) != instruction.operands:
                lost = instruction.operand_count - len(operands)
                if lost and mask is WHOLE:
                    self._log.change("narrowed", instruction.name, f"by {lost} of its operands")
                unchecked.set_operands(instruction, operands)
        texts = {} if mask is WHOLE else narrowed_attributes(instruction, mask)
        if instruction.tuple_index is not None:
            index = self._new_index(instruction.operand(0), instruction.tuple_index)
            if index != instruction.tuple_index:
                texts["index"] = str(index)
        if mask is not WHOLE or texts:
            shape = narrowed_shape(instruction.shape, mask)
            if mask is not WHOLE:
                self._log.change("narrowed", instruction.name, _describe(instruction.shape, shape))
            unchecked.reshape(instruction, shape, texts)

    def _new_index(self, source: Instruction, index: int) -> int:
        """Return where element `index` of a tuple is once the tuple has been narrowed."""
        mask = self._mask(source)
        if mask is WHOLE:
            return index
        if source not in self._new_indices:
            self._new_indices[source] = {old: new for new, old in enumerate(mask)}
        return self._new_indices[source][index]

    def _project(self, value: Instruction, want: Mask, before: Instruction | None) -> Instruction:
        """Return an instruction that gives just the wanted part of `value`, adding one if need be.

        `value` is narrowed already, while `want` numbers its elements as they were.
        """
        if value in self._dead:
            return add_tuple(value.parent, [], before)
        have = self._mask(value)
        if want is WHOLE or want is have or want == have:
            return value
        elements: list[Instruction] = []
        for index, inner in want.items():
            element = element_of(value, self._new_index(value, index), before)
            self._masks[element] = WHOLE if have is WHOLE else have[index]
            elements.append(self._project(element, inner, before))
        return add_tuple(value.parent, elements, before)


def _describe(old: Shape, new: Shape) -> str:
    count = len(old.elements) if old.is_tuple else 1
    return f"from {count} to {len(new.elements)} elements, {old.bytes - new.bytes:,} bytes less"
