"""What every candidate that is cut from one module needs to know about that module.

It takes linear time, and as much again for each loop whose `control` is asked for.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from hloscope.edits.common.constraints import is_in_flight
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import ASYNC_START, GET_TUPLE_ELEMENT, TUPLE
from hloscope.ir.semantics.problems import Level, problems
from hloscope.ir.walks import all_instructions, first_site, operands_of

Part: TypeAlias = Instruction | Computation
"""What a candidate keeps or drops: an instruction, or a computation that nothing calls."""


class Survey:
    """The parts of a module, and how they hang together.

    Attributes:
        post_order: The computations, callees first.
        irregular: The instructions whose shapes disagree with their operands' or their callees'.
            Nothing is assumed of these: they are copied as they are, or dropped.
        followers: For the start of an asynchronous operation, what must stay if it does.
        parts: What can be dropped. A computation's instructions stand just before its first
            caller, so a run of neighbours is a piece of the program.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.post_order = module.post_order()
        self.irregular = {
            each for each in all_instructions(module) if problems(each, Level.FORM | Level.SHAPES)
        }
        self.followers: dict[Part, list[Instruction]] = {}
        starts: dict[Part, Instruction] = {}  # of each update and done
        for each in all_instructions(module):
            if each.opcode.is_continuation and is_in_flight(each.operand(0)):
                starts[each] = starts.get(each.operand(0), each.operand(0))
                self.followers.setdefault(starts[each], []).append(each)
            elif each.opcode is ASYNC_START:
                # What it wraps is also a part, since that can stay alone as a plain operation.
                self.followers[each] = [each.called_computations[0].root]
        self.parts = [part for part in self._in_program_order() if part not in starts]
        self._controls: dict[Instruction, set[Instruction]] = {}

    def _in_program_order(self) -> Iterator[Part]:
        uncalled = [each for each in self.module.computations if not each.call_site_count]
        yield from (each for each in uncalled if not each.is_entry)
        for computation in uncalled:
            yield from with_callees(computation, None)

    def control(self, loop: Instruction) -> set[Instruction]:
        """Return the instructions that decide how often a loop runs, up to its caller's inputs."""
        if loop not in self._controls:
            self._controls[loop] = _control(loop)
        return self._controls[loop]


def names_in(module: Module) -> set[str]:
    """Return the names of all computations and instructions."""
    return {each.name for each in module.computations} | {i.name for i in all_instructions(module)}


def with_callees(start: Computation, among: set[Computation] | None) -> Iterator[Instruction]:
    """Iterate over a computation, with each callee just before the first site that calls it.

    Only the callees that are `among` those are entered, or with `None` all of them.
    """
    pending = [(each, False) for each in reversed(start.instructions)]
    while pending:
        instruction, is_entered = pending.pop()
        if is_entered or not instruction.called_computations:
            yield instruction
            continue
        pending.append((instruction, True))
        for callee in reversed(dict.fromkeys(instruction.called_computations)):
            if first_site(callee) is instruction and (among is None or callee in among):
                pending += [(each, False) for each in reversed(callee.instructions)]


def _control(loop: Instruction) -> set[Instruction]:
    """Walk back from the condition, following each element of the state that it leads to."""
    body, condition = loop.while_body, loop.while_condition
    states = {*body.parameters, *condition.parameters}
    writers = (loop.operand(0), body.root)
    found = {writer for writer in writers if writer.opcode is TUPLE}
    seen: set[Instruction] = set()
    pending = [condition.root]
    while pending:
        each = pending.pop()
        if each in seen:
            continue
        seen.add(each)
        if each in states:
            pending += writers
        elif each.opcode is GET_TUPLE_ELEMENT and each.operand(0) in states:
            index = each.tuple_index or 0
            for writer in writers:
                has_element = writer.opcode is TUPLE and index < writer.operand_count
                pending.append(writer.operand(index) if has_element else writer)
        else:
            pending += operands_of(each)
            pending += [callee.root for callee in each.called_computations]
    return (found | seen) - states
