"""Where a position takes its value from and passes it to, one step at a time.

These are the edges that the sound liveness rules follow, for explaining what is dead:
the solver only ever walks the live ones. A step costs the size of its answer.
"""

from __future__ import annotations

from typing import final

from hloscope.analysis.liveness.liveness import Liveness
from hloscope.analysis.liveness.solver import followed_flow
from hloscope.analysis.position import Position
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.shape import Index


def flow_of(instruction: Instruction) -> Flow:
    """How the sound rules see an instruction. A fusion is a `CALL`, and a copy a `FORWARD`."""
    return followed_flow(instruction, True)


def is_plumbing(instruction: Instruction) -> bool:
    """Whether this is a tuple, an element of one or a parameter, which only refer to arrays."""
    return flow_of(instruction) in (Flow.TUPLE, Flow.ELEMENT, Flow.PARAMETER)


def inputs_of(position: Position) -> list[Position]:
    """The positions whose value this one holds unchanged.

    There are none where a value is computed. The parameter of a loop has none either,
    since the `while` stands for the state.
    """
    instruction, index = position.instruction, position.index
    operands = instruction._operands
    flow = flow_of(instruction)
    if flow is Flow.ELEMENT:
        return _at([operands[0]], (instruction._number, *index))
    if flow is Flow.TUPLE:
        return _at([operands[index[0]]], index[1:]) if index else []
    if flow is Flow.FORWARD:
        return _at([operands[0]], index)
    if flow is Flow.WHILE:
        return _at([instruction._callees[0].root, operands[0]], index)
    if flow is Flow.CALL or flow is Flow.CONDITIONAL:
        return _at([callee.root for callee in instruction._callees], index)
    return _at(_arguments(instruction), index) if flow is Flow.PARAMETER else []


def _arguments(parameter: Instruction) -> list[Instruction]:
    computation = parameter.parent
    found: list[Instruction] = []
    for site in computation._caller_sites:
        flow = flow_of(site)
        if flow is Flow.CALL:
            found.append(site._operands[parameter._number])
        elif flow is Flow.CONDITIONAL:
            found += [
                site._operands[i + 1] for i, c in enumerate(site._callees) if c is computation
            ]
    return found


def _at(instructions: list[Instruction], index: Index) -> list[Position]:
    return [Position(instruction, index) for instruction in instructions]


@final
class Readers:
    """The instructions that compute with a dead position's value, wherever it is passed to.

    For a tuple, those that compute with any part of it. A call that does not run counts as
    a reader, since its callee may be live for the sake of other calls.
    """

    def __init__(self, start: Position, liveness: Liveness) -> None:
        self.instructions: dict[Instruction, None] = {}
        self._liveness = liveness
        self._reached = [Position(start.instruction, start.index + i) for i in start.shape.indices]
        self._seen = set(self._reached)
        self._users: dict[Instruction, dict[int, list[Instruction]]] = {}
        if flow_of(start.instruction) is Flow.WHILE:
            for position in list(self._reached):
                self._enter_loop(position.instruction, position.index)
        for position in self._reached:  # grows
            for user in self._users_of(position):
                for slot in links.slots_of(user, position.instruction):
                    self._pass_to(user, slot, position.index)
            if position.instruction is position.instruction.parent._root:
                self._return(position.instruction.parent, position.index)

    def _users_of(self, position: Position) -> list[Instruction]:
        """The users, less those that pick another element of a wide tuple."""
        instruction = position.instruction
        if not position.index and not instruction._shape.is_tuple:
            return list(instruction.users)
        by_element = self._users.get(instruction)
        if by_element is None:
            by_element = self._users[instruction] = {}
            for user in instruction.users:
                element = user._number if flow_of(user) is Flow.ELEMENT else -1
                by_element.setdefault(element, []).append(user)
        picking = by_element.get(position.index[0], []) if position.index else []
        return picking + by_element.get(-1, [])

    def _pass_to(self, user: Instruction, slot: int, index: Index) -> None:
        flow = flow_of(user)
        if user._callees and not self._liveness.runs(user):
            self.instructions[user] = None
        elif flow is Flow.ELEMENT:
            self._reach([user], index[1:])
        elif flow is Flow.TUPLE:
            self._reach([user], (slot, *index))
        elif flow is Flow.FORWARD and not slot:
            self._reach([user], index)
        elif flow is Flow.WHILE:
            self._enter_loop(user, index)
        elif flow is Flow.CALL:
            # A fusion may have more operands than parameters.
            self._reach(user._callees[0]._parameters[slot : slot + 1], index)
        elif flow is Flow.CONDITIONAL and slot:
            self._reach(user._callees[slot - 1]._parameters, index)
        else:
            self.instructions[user] = None

    def _return(self, computation: Computation, index: Index) -> None:
        for site in computation.call_sites:
            flow = flow_of(site)
            if not self._liveness.runs(site):
                self.instructions[site] = None
            elif flow is Flow.CALL or flow is Flow.CONDITIONAL:
                self._reach([site], index)
            elif flow is Flow.WHILE and site._callees[0] is computation:
                self._enter_loop(site, index)
            else:
                self.instructions[site] = None

    def _enter_loop(self, loop: Instruction, index: Index) -> None:
        self._reach([loop, *loop._callees[0]._parameters, *loop._callees[1]._parameters], index)

    def _reach(self, instructions: list[Instruction], index: Index) -> None:
        for position in _at(instructions, index):
            if position not in self._seen:
                self._seen.add(position)
                self._reached.append(position)
