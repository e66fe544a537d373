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
from hloscope.ir.opcodes import (
    ASYNC_START,
    CONDITIONAL,
    FUSION,
    GET_TUPLE_ELEMENT,
    PARAMETER,
    TUPLE,
    WHILE,
)
from hloscope.ir.semantics.problems import Level, problems
from hloscope.ir.shape import MAX_NESTING, Index
from hloscope.ir.walks import (
    all_instructions,
    control_flow_callees,
    first_site,
    operands_of,
    sites_calling,
)

Part: TypeAlias = Instruction | Computation
"""What a candidate keeps or drops: an instruction, or a computation that nothing calls."""


class Survey:
    """The parts of a module, and how they hang together.

    Attributes:
        post_order: The computations, callees first.
        irregular: The instructions whose shapes disagree with their operands' or their callees'.
            Nothing is assumed of these: they are copied as they are, or dropped.
        followers: For a step of an asynchronous operation, what must stay if it does.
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
                self.followers[each] = [starts[each]]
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
        """Return the instructions that decide how often a loop runs."""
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


def argument_for(parameter: Instruction, site: Instruction) -> Instruction | None:
    """Return the operand that a site passes for a parameter, if it passes one as it is."""
    callee, number = parameter.parent, parameter.parameter_number or 0
    if not (site.opcode is FUSION or callee in control_flow_callees(site)):
        return None
    if site.opcode is CONDITIONAL:
        number += 1 + site.called_computations.index(callee)
    return site.operand(number) if number < site.operand_count else None


def _control(loop: Instruction) -> set[Instruction]:
    """Walk back from the condition, by single elements through tuples and up through callers."""
    own = (loop.while_body, loop.while_condition)
    entered: set[Computation] = set()  # from a site, whose operands are all followed anyway
    seen: set[tuple[Instruction, Index]] = set()
    pending: list[tuple[Instruction, Index]] = [(loop.while_condition.root, ())]
    while pending:
        each, index = position = pending.pop()
        if position in seen:
            continue
        seen.add(position)
        if each.opcode is GET_TUPLE_ELEMENT:
            # The cut is for a wrong shape, with which the index could grow on each trip.
            pending.append((each.operand(0), (each.tuple_index or 0, *index)[:MAX_NESTING]))
        elif each.opcode is TUPLE and index and index[0] < each.operand_count:
            pending.append((each.operand(index[0]), index[1:]))
        elif each.opcode is not PARAMETER:
            entered.update(each.called_computations)
            roots = [callee.root for callee in each.called_computations]
            pending += [(source, ()) for source in (*operands_of(each), *roots)]
        elif each.parent not in entered:
            for site in [loop] if each.parent in own else sites_calling(each.parent):
                carried = site.while_body.root if site.opcode is WHILE else None
                pending += [(e, index) for e in (argument_for(each, site), carried) if e]
    return {each for each, _ in seen if not (each.opcode is PARAMETER and each.parent in own)}
