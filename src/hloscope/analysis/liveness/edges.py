"""Where a position takes its value from and passes it to, as the sound liveness rules see it.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   packed = (f32[8]) tuple(x)
...   unpacked = f32[8] get-tuple-element(packed), index=0
...   unused = f32[8] negate(unpacked)
...   ROOT zero = f32[] constant(0)
... }''')
>>> [reader.position for reader in hloscope.why(module, "x").readers]
['unused']

These steps explain what is dead, since the solver only ever walks the live positions.
A step costs the size of its answer.
"""

from __future__ import annotations

from collections.abc import Iterable

from hloscope.analysis import provenance
from hloscope.analysis.liveness.liveness import Liveness
from hloscope.analysis.liveness.solver import followed_flow
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import TUPLES, EdgeKind, passes_on
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.shape import Index

_TUPLES_AND_PARAMETERS = TUPLES | {EdgeKind.PARAMETER}


def flow_of(instruction: Instruction) -> Flow:
    """Return how the sound rules see an instruction: a fusion as `CALL`, a copy as `FORWARD`."""
    return followed_flow(instruction, True)


def only_refers(instruction: Instruction) -> bool:
    """Return whether this is a tuple, an element of one or a parameter, which writes no array."""
    is_followed = flow_of(instruction) is not Flow.COMPUTE
    return is_followed and passes_on(instruction.opcode, _TUPLES_AND_PARAMETERS)


def inputs_of(position: Position) -> list[Position]:
    """Return the positions whose value this one holds unchanged.

    There are none where the rules take a value to be computed. The parameter of a loop's
    body or condition has none either, since the `while` stands for the state.
    """
    flow = flow_of(position.instruction)
    if flow is Flow.COMPUTE:
        return []
    edges = provenance.sources(position)
    if flow is Flow.PARAMETER:
        edges = [edge for edge in edges if edge.call and passes_arguments(edge.call.site)]
    return [edge.position for edge in edges]


def passes_arguments(site: Instruction) -> bool:
    """Return whether the rules follow a site's operands into its callees, and the results out."""
    return flow_of(site) in (Flow.CALL, Flow.CONDITIONAL)


def readers_of(start: Position, liveness: Liveness) -> list[Instruction]:
    """Return the instructions that compute with a dead position's value, wherever it is passed.

    For a tuple, they are those that compute with any part of it. A call that does not run
    counts as a reader, since its callee may be live for the sake of other calls.
    """
    return list(_ReaderSearch(start, liveness).readers)


class _ReaderSearch:
    """Follows a value forwards, breadth first, on construction."""

    def __init__(self, start: Position, liveness: Liveness) -> None:
        self.readers: dict[Instruction, None] = {}
        self._liveness = liveness
        self._reached = [Position(start.instruction, start.index + i) for i in start.shape.indices]
        self._seen = set(self._reached)
        # The users of each tuple by the element that they pick, or under `None` if they take all.
        self._users: dict[Instruction, dict[int | None, list[Instruction]]] = {}
        if flow_of(start.instruction) is Flow.WHILE:
            for position in list(self._reached):
                self._enter_loop(position.instruction, position.index)
        for position in self._reached:  # grows as positions are reached
            for user in self._users_of(position):
                for number in links.operand_numbers(user, position.instruction):
                    self._pass_to(user, number, position.index)
            if position.instruction is position.instruction.parent.root:
                self._return(position.instruction.parent, position.index)

    def _users_of(self, position: Position) -> list[Instruction]:
        """Return the instruction's users, except those that pick another element of a tuple."""
        instruction = position.instruction
        if not position.index and not instruction.shape.is_tuple:
            return list(instruction.users)
        by_element = self._users.get(instruction)
        if by_element is None:
            by_element = self._users[instruction] = {}
            for user in instruction.users:
                element = user.tuple_index if flow_of(user) is Flow.ELEMENT else None
                by_element.setdefault(element, []).append(user)
        picking = by_element.get(position.index[0], []) if position.index else []
        return picking + by_element.get(None, [])

    def _pass_to(self, user: Instruction, operand_number: int, index: Index) -> None:
        flow, callees = flow_of(user), user.called_computations
        if callees and not self._liveness.runs(user):
            self.readers[user] = None
        elif flow is Flow.ELEMENT:
            self._reach([user], index[1:])
        elif flow is Flow.TUPLE:
            self._reach([user], (operand_number, *index))
        elif flow is Flow.FORWARD and operand_number == 0:
            self._reach([user], index)
        elif flow is Flow.WHILE:
            self._enter_loop(user, index)
        elif flow is Flow.CALL:
            if operand_number < callees[0].parameter_count:  # a fusion may have extra operands
                self._reach([callees[0].parameter(operand_number)], index)
        elif flow is Flow.CONDITIONAL and operand_number > 0:
            self._reach(callees[operand_number - 1].parameters, index)
        else:
            self.readers[user] = None

    def _return(self, computation: Computation, index: Index) -> None:
        for site in computation.call_sites:
            if not self._liveness.runs(site):
                self.readers[site] = None
            elif passes_arguments(site):
                self._reach([site], index)
            elif flow_of(site) is Flow.WHILE and site.while_body is computation:
                self._enter_loop(site, index)
            else:
                self.readers[site] = None

    def _enter_loop(self, loop: Instruction, index: Index) -> None:
        self._reach([loop, *loop.while_body.parameters, *loop.while_condition.parameters], index)

    def _reach(self, instructions: Iterable[Instruction], index: Index) -> None:
        for instruction in instructions:
            position = Position(instruction, index)
            if position not in self._seen:
                self._seen.add(position)
                self._reached.append(position)
