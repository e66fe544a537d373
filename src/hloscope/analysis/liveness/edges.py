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

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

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

_Targets: TypeAlias = list[Position | Instruction]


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
    starts = [Position(start.instruction, start.index + each) for each in start.shape.indices]
    steps = follow_values(starts, liveness)
    return list(dict.fromkeys(reader for step in steps for reader in step.readers))


class ValueStep(NamedTuple):
    """A position, the positions that its value is `passed_to` next, and its own `readers`."""

    position: Position
    passed_to: list[Position]
    readers: list[Instruction]


def follow_values(starts: Iterable[Position], liveness: Liveness) -> list[ValueStep]:
    """Return a step for each position that values reach from `starts`, breadth first.

    However many the starts, the answer is linear in the module.
    """
    finder = _TargetFinder(liveness)
    reached = list(starts)
    seen = set(reached)
    steps: list[ValueStep] = []
    for position in reached:  # grows as positions are reached
        targets = list(finder.of(position))
        passed_to = list(dict.fromkeys(each for each in targets if isinstance(each, Position)))
        readers = [each for each in targets if isinstance(each, Instruction)]
        steps.append(ValueStep(position, passed_to, readers))
        reached += [each for each in passed_to if each not in seen]
        seen.update(passed_to)
    return steps


class _TargetFinder:
    """Finds where the value of one position goes next."""

    def __init__(self, liveness: Liveness) -> None:
        self._liveness = liveness
        # The users of each tuple by the element that they pick, or under `None` if they take all.
        self._users: dict[Instruction, dict[int | None, list[Instruction]]] = {}

    def of(self, position: Position) -> Iterator[Position | Instruction]:
        """Yield each position that a value passes to next, and each instruction that reads it."""
        instruction, index = position.instruction, position.index
        if flow_of(instruction) is Flow.WHILE:
            yield from _loop_state(instruction, index)
        for user in self._users_of(position):
            for number in links.operand_numbers(user, instruction):
                yield from self._pass_to(user, number, index)
        if instruction is instruction.parent.root:
            for site in instruction.parent.call_sites:
                yield from self._return_to(site, instruction.parent, index)

    def _users_of(self, position: Position) -> list[Instruction]:
        """Return the instruction's users, except those that pick another element of a tuple."""
        instruction = position.instruction
        if not position.index and not instruction.shape.is_tuple:
            return list(instruction.users)
        by_element = self._users.get(instruction)
        if by_element is None:
            by_element = {}
            for user in instruction.users:
                element = user.tuple_index if flow_of(user) is Flow.ELEMENT else None
                by_element.setdefault(element, []).append(user)
            self._users[instruction] = by_element
        picking = by_element.get(position.index[0], []) if position.index else []
        return picking + by_element.get(None, [])

    def _pass_to(self, user: Instruction, operand_number: int, index: Index) -> _Targets:
        flow, callees = flow_of(user), user.called_computations
        if callees and not self._liveness.runs(user):
            return [user]
        if flow is Flow.ELEMENT:
            return [Position(user, index[1:])]
        if flow is Flow.TUPLE:
            return [Position(user, (operand_number, *index))]
        if flow is Flow.FORWARD and operand_number == 0:
            return [Position(user, index)]
        if flow is Flow.WHILE:
            return _loop_state(user, index)
        if flow is Flow.CALL:
            if operand_number >= callees[0].parameter_count:  # a fusion may have extra operands
                return []
            return [Position(callees[0].parameter(operand_number), index)]
        if flow is Flow.CONDITIONAL and operand_number > 0:
            return [Position(each, index) for each in callees[operand_number - 1].parameters]
        return [user]

    def _return_to(self, site: Instruction, callee: Computation, index: Index) -> _Targets:
        if not self._liveness.runs(site):
            return [site]
        if passes_arguments(site):
            return [Position(site, index)]
        if flow_of(site) is Flow.WHILE and site.while_body is callee:
            return _loop_state(site, index)
        return [site]


def _loop_state(loop: Instruction, index: Index) -> _Targets:
    holders = (loop, *loop.while_body.parameters, *loop.while_condition.parameters)
    return [Position(each, index) for each in holders]
