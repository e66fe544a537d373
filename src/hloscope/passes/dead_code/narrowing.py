"""One round of dead code removal: the edits that follow from one answer of `Liveness`.

First it is decided what survives of each value, and then each computation is
edited in one sweep. Where a signature wants less of a tuple than its other
users do, the wanted elements are picked out and packed again. Linear.
"""

from __future__ import annotations

from hloscope.analysis.liveness.liveness import Liveness
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, COPY, GET_TUPLE_ELEMENT, TUPLE, WHILE
from hloscope.ir.shape import Index, Shape
from hloscope.passes.changes import Log
from hloscope.passes.common.constraints import is_in_flight
from hloscope.passes.common.edits import add_element, add_tuple
from hloscope.passes.dead_code.restrictions import Policy
from hloscope.passes.dead_code.tuple_masks import (
    Kept,
    kept_of,
    narrowed,
    narrowed_attributes,
    simplified,
)
from hloscope.passes.tuples import try_to_fold


class Narrowing:
    """Decides on construction, while the analysis is fresh; `apply` makes the edits."""

    def __init__(self, policy: Policy, liveness: Liveness, log: Log) -> None:
        self._module = policy.module
        self._policy = policy
        self._liveness = liveness
        self._log = log
        # What survives of instructions and of results. Absent means all of it.
        self._kept: dict[Instruction, Kept] = {}
        self._results: dict[Computation, Kept] = {}
        self._dead: dict[Instruction, None] = {}
        self._slots: dict[Instruction, dict[int, int]] = {}
        self._wanted: dict[Instruction, list[tuple[Instruction, Kept]]] = {}
        self._root_shardings: dict[Computation, str | None] = {}
        self._order = self._module.post_order()[::-1]
        for computation in self._order:
            self._decide_signature(computation)
        for computation in self._order:
            self._decide_body(computation)

    def apply(self) -> None:
        for computation in self._order:
            if computation._callers or computation is self._module.entry:
                self._edit(computation)
            else:
                self._log.change("removed", computation.name, "(a computation)")
                self._module.remove_computation(computation)
        # With its dead elements gone, a tuple may only repeat the one that it reads.
        for instruction in self._wanted:
            if instruction.opcode is TUPLE and self._kept[instruction]:
                try_to_fold(instruction, self._log)

    def _live_part(self, instructions: list[Instruction]) -> Kept:
        """What is live in any of some instructions of one shape."""
        live: set[Index] = set()
        for instruction in instructions:
            live.update(self._liveness.live_indices(instruction))
        return kept_of(instructions[0].shape, live)

    def _decide_signature(self, computation: Computation) -> None:
        sites = [site for site in computation._caller_sites if self._liveness.runs(site)]
        if not sites or not self._policy.may_narrow(sites[0]):
            return
        site = sites[0]
        # A conditional with many branches is asked once.
        result = self._kept[site] if site in self._kept else self._live_part(sites)
        self._kept.update(dict.fromkeys(sites, result))
        if site.opcode is not WHILE or computation is site._callees[0]:
            self._results[computation] = result
        for parameter in computation._parameters:
            if site.opcode is WHILE:
                self._kept[parameter] = result
            elif site.opcode is CONDITIONAL or self._liveness.runs(parameter):
                self._kept[parameter] = self._live_part([parameter])
            else:
                self._dead[parameter] = None

    def _decide_body(self, computation: Computation) -> None:
        runs = self._liveness.runs
        for instruction in computation.instructions:
            if not runs(instruction):
                if instruction.parameter_number is None:
                    self._dead[instruction] = None
            elif instruction._operands and self._policy.may_narrow(instruction):
                self._decide(instruction)
        result = self._results.get(computation)
        if result is not None:
            texts = narrowed_attributes(computation.root, result)
            self._root_shardings[computation] = texts.get("sharding")

    def _decide(self, instruction: Instruction) -> None:
        """What survives of an instruction, and what it wants of which operands."""
        kept = self._kept
        operands = instruction._operands
        if instruction.opcode is GET_TUPLE_ELEMENT:
            if (source := kept.get(operands[0])) is not None:
                kept[instruction] = source[instruction._number]
        elif instruction.opcode is TUPLE:
            numbers = [n for n in range(len(operands)) if self._liveness.is_live(instruction, (n,))]
            parts = {number: kept.get(operands[number]) for number in numbers}
            kept[instruction] = simplified(instruction.shape, parts)
            self._wanted[instruction] = [(operands[n], part) for n, part in parts.items()]
        elif instruction.opcode is COPY:
            if instruction.shape.is_tuple:
                kept[instruction] = self._live_part([instruction])
                self._wanted[instruction] = [(operands[0], kept[instruction])]
        else:
            parameters = [p for callee in instruction._callees for p in callee._parameters]
            selector = len(operands) - len(parameters) if instruction.opcode is CONDITIONAL else 0
            self._wanted[instruction] = [(operand, None) for operand in operands[:selector]] + [
                (operand, kept.get(parameter))
                for operand, parameter in zip(operands[selector:], parameters, strict=False)
                if parameter not in self._dead
            ]

    def _edit(self, computation: Computation) -> None:
        instructions = computation.instructions
        for instruction in instructions:
            if instruction not in self._dead:
                self._narrow(instruction)
        if computation in self._results:
            root = self._projected(computation.root, self._results[computation], None)
            if root is not computation.root:
                root.set_attribute("sharding", self._root_shardings.get(computation))
                unchecked.set_root(computation, root)
        doomed = [instruction for instruction in instructions if instruction in self._dead]
        for instruction in doomed:
            self._log.change("removed", instruction.name)
        if doomed:
            unchecked.erase(computation, doomed)

    def _narrow(self, instruction: Instruction) -> None:
        kept = self._kept.get(instruction)
        wanted = self._wanted.get(instruction)
        if wanted is not None:
            operands = [self._projected(operand, part, instruction) for operand, part in wanted]
            if operands != instruction._operands:
                lost = len(instruction._operands) - len(operands)
                if lost and kept is None:
                    self._log.change("narrowed", instruction.name, f"by {lost} of its operands")
                unchecked.set_operands(instruction, operands)
        texts = {} if kept is None else narrowed_attributes(instruction, kept)
        if instruction.opcode is GET_TUPLE_ELEMENT:
            slot = self._slot(instruction._operands[0], instruction._number)
            if slot != instruction._number:
                texts["index"] = str(slot)
        if kept is not None or texts:
            shape = narrowed(instruction.shape, kept)
            if kept is not None:
                self._log.change("narrowed", instruction.name, _loss(instruction.shape, shape))
            unchecked.reshape(instruction, shape, texts)

    def _slot(self, source: Instruction, number: int) -> int:
        """Where element `number` of a tuple is, once that has been narrowed."""
        kept = self._kept.get(source)
        if kept is None:
            return number
        if source not in self._slots:
            self._slots[source] = {old: new for new, old in enumerate(kept)}
        return self._slots[source][number]

    def _projected(self, value: Instruction, want: Kept, before: Instruction | None) -> Instruction:
        """An instruction that holds just the wanted part of `value`, which is narrowed already."""
        if value in self._dead:
            return add_tuple(value.parent, [], before)
        have = self._kept.get(value)
        if want is None or want is have or want == have:
            return value
        elements: list[Instruction] = []
        for number, part in want.items():
            element = self._element(value, self._slot(value, number), before)
            self._kept[element] = None if have is None else have[number]
            elements.append(self._projected(element, part, before))
        return add_tuple(value.parent, elements, before)

    def _element(self, source: Instruction, slot: int, before: Instruction | None) -> Instruction:
        if source.opcode is TUPLE and not source._predecessors:
            operand = source._operands[slot]
            if not is_in_flight(operand):
                return operand
        return add_element(source, slot, before)


def _loss(old: Shape, new: Shape) -> str:
    count = len(old.elements) if old.is_tuple else 1
    return f"from {count} to {len(new.elements)} elements, {old.bytes - new.bytes:,} bytes less"
