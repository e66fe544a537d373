"""What a candidate will look like, given the parts that it keeps. No instruction is made here.

A computation *stands* if a kept instruction calls it. Otherwise whatever is kept of it is
*lifted* to where its first caller was. So any set of parts gives a candidate, and each kept
instruction is in it at most once. The time is linear in the parts and the computations.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from hloscope.edits.common.constraints import is_in_flight, reason_to_keep_call
from hloscope.edits.common.loop_config import can_renumber_config
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import (
    ASYNC_DONE,
    ASYNC_START,
    CALL,
    CONDITIONAL,
    FUSION,
    GET_TUPLE_ELEMENT,
    TUPLE,
    WHILE,
)
from hloscope.ir.shape import Index
from hloscope.ir.walks import first_site, users_of
from hloscope.shrinking.survey import Part, Survey


@dataclass(frozen=True)
class Style:
    """How a candidate closes the gaps that dropped instructions leave."""

    bridges: bool = True
    """A dropped value is replaced by any kept one of its shape that it was computed from."""
    adds_inputs: bool = True
    """Failing that it becomes a parameter, passed down from the entry, and not a constant."""
    is_bare: bool = False
    """It is as small as can be, for a fault that lies in the text and not in what is computed.

    Any value of the right shape fills a gap, a value that lost its users is not made an output,
    and a loop that lost its counter runs no trips.
    """
    keeps_shapes: bool = False
    """No kept instruction changes its shape, though parts of it go unread."""
    takes_tuples: bool = False
    """A wide tuple becomes one parameter, which not every way of running a module can supply."""


class Plan:
    """Which computations a candidate has, and which of their signatures change.

    Attributes:
        kept: The kept parts, with what follows them.
        callers: Each standing computation, with the kept instructions that call it.
        lifted: The computations whose kept instructions move to their caller.
        threads: The execution thread on which each of both kinds ends up.
        results: For a computation that may change its signature and is no loop's, the indices
            of its old result that it still returns.
        states: For a loop whose state may change, the elements that remain.
        postponed: The kept tuples that such signatures shape, which are made when those are known.
    """

    def __init__(self, survey: Survey, parts: Iterable[Part], style: Style) -> None:
        self.survey = survey
        self.style = style
        self.kept: set[Part] = set()
        self.callers: dict[Computation, list[Instruction]] = {survey.module.entry: []}
        self.threads: dict[Computation, str] = {}
        self.results: dict[Computation, list[Index]] = {}
        self.states: dict[Instruction, list[int]] = {}
        self.postponed: set[Instruction] = set()
        self._filled: set[Computation] = set()
        self._unread: set[Computation] = set()  # nothing depends on the shape of their results
        self._sites: dict[Computation, list[Instruction]] = {}
        self._keep(list(parts))
        for sites in self._sites.values():
            for site in sites:
                for callee in self.callees(site):
                    self.callers.setdefault(callee, []).append(site)
        self.lifted = self._filled - self.callers.keys()
        self._plan_result([survey.module.entry], [], is_whole=style.keeps_shapes)
        for computation in reversed(survey.post_order):
            if computation in self.callers or computation in self.lifted:
                self.threads[computation] = self._thread(computation)
                for site in self._sites.get(computation, ()):
                    self._plan_site(site)

    def is_empty(self, computation: Computation) -> bool:
        """Return whether no instruction of a computation is kept, nor lifted into it."""
        return computation not in self._filled

    def branches(self, conditional: Instruction) -> list[int]:
        """Return the branches that stay: those that hold something, if any number is allowed."""
        branches = conditional.branch_computations
        if conditional.operand(0).shape.element_type == "pred" or self._is_opaque(conditional):
            return list(range(len(branches)))
        return [n for n, branch in enumerate(branches) if not self.is_empty(branch)] or [0]

    def callees(self, site: Instruction) -> tuple[Computation, ...]:
        """Return the computations that a kept instruction still calls."""
        callees = site.called_computations
        if site.opcode is not CONDITIONAL or self._is_opaque(site):
            return callees
        return tuple(callees[number] for number in self.branches(site))

    def is_read(self, instruction: Instruction) -> bool:
        """Return whether anything kept depends on the shape of an instruction."""
        return self._is_returned(instruction) or bool(self._readers(instruction))

    def has_control(self, loop: Instruction) -> bool:
        """Return whether all is kept that decides how often a loop runs."""
        return loop in self.survey.irregular or self.survey.control(loop) <= self.kept

    def _keep(self, parts: list[Part]) -> None:
        for part in parts:  # grows by the followers
            if part in self.kept:
                continue
            self.kept.add(part)
            parts += self.survey.followers.get(part, ())
            if isinstance(part, Computation):
                self.callers[part] = []
                continue
            if part.called_computations:
                self._sites.setdefault(part.parent, []).append(part)
            host: Instruction | None = part
            while host is not None and host.parent not in self._filled:
                self._filled.add(host.parent)
                host = first_site(host.parent)

    def _thread(self, computation: Computation) -> str:
        """A callee that shared its caller's thread follows that caller when it is lifted."""
        if computation in self.lifted:
            host = first_site(computation)
            return self.survey.module.entry.thread if host is None else self.threads[host.parent]
        for site in self.callers[computation]:
            if site.parent.thread == computation.thread:
                return self.threads[site.parent]
        return computation.thread

    def _is_opaque(self, instruction: Instruction) -> bool:
        return instruction.attributes.has_unknown or instruction in self.survey.irregular

    def _is_returned(self, instruction: Instruction) -> bool:
        computation = instruction.parent
        return instruction is computation.root and computation not in self._unread

    def _readers(self, instruction: Instruction) -> list[Instruction]:
        return [user for user in users_of(instruction) if user in self.kept]

    def _picked(self, readers: list[Instruction]) -> set[int] | None:
        """Return the elements that the readers of a tuple pick, or `None` if one takes it all."""
        if all(each.opcode is GET_TUPLE_ELEMENT and not self._is_opaque(each) for each in readers):
            return {each.tuple_index or 0 for each in readers}
        return None

    def _written(self, roots: list[Instruction]) -> set[int] | None:
        """Return the elements that kept instructions supply, or `None` if one supplies them all."""
        found: set[int] = set()
        for root in filter(self.kept.__contains__, roots):
            if root.opcode is not TUPLE or self._is_opaque(root) or self._readers(root):
                return None
            found |= {n for n, operand in enumerate(root.operands) if operand in self.kept}
        return found

    def _plan_site(self, site: Instruction) -> None:
        callees = self.callees(site)
        if self._is_opaque(site) or any(len(self.callers[each]) > 1 for each in callees):
            return
        if site.opcode is WHILE:
            self._plan_state(site)
            return
        result = _result_of(site)
        if result is not None and not self._is_opaque(result):
            readers = self._readers(result)
            is_whole = self.style.keeps_shapes or self._is_returned(result)
            self._plan_result(list(callees), readers, is_whole=is_whole)

    def _plan_result(
        self, callees: list[Computation], readers: list[Instruction], *, is_whole: bool
    ) -> None:
        roots = [callee.root for callee in callees]
        picked = None if is_whole else self._picked(readers)
        written = self._written(roots)
        indices: list[Index] = [()]
        if picked is not None and written is not None:
            indices = [(number,) for number in sorted(picked | written)]
            self.postponed.update(filter(self.kept.__contains__, roots))
        if not (is_whole or readers or len(callees) > 1):
            self._unread.update(callees)
        self.results.update(dict.fromkeys(callees, indices))

    def _plan_state(self, loop: Instruction) -> None:
        if self.style.keeps_shapes or self._is_returned(loop) or not loop.shape.is_tuple:
            return
        body, initial = loop.while_body, loop.operand(0)
        holders = (loop, body.parameter(0), loop.while_condition.parameter(0))
        picked = self._picked([each for holder in holders for each in self._readers(holder)])
        written = set() if body.root is holders[1] else self._written([body.root])
        if picked is None or written is None or not can_renumber_config(loop):
            return
        self.states[loop] = sorted(picked | written)
        if body.root.opcode is TUPLE and body.root in self.kept:
            self.postponed.add(body.root)
        is_private = self._readers(initial) == [loop] and initial is not initial.parent.root
        is_plain = initial.opcode is TUPLE and not self._is_opaque(initial)
        if is_plain and is_private and initial in self.kept:
            self.postponed.add(initial)


def later_steps(start: Instruction) -> list[Instruction]:
    """Return the updates and the done of an asynchronous operation, while each has one user."""
    steps = [start]
    while is_in_flight(steps[-1]) and steps[-1].user_count == 1:
        steps.append(steps[-1].users[0])
    return steps[1:]


def _result_of(site: Instruction) -> Instruction | None:
    """Return the instruction that gives a callee's result, if the callee's signature is free."""
    if site.opcode is ASYNC_START:
        steps = later_steps(site)
        is_bound = site.operand_count == site.called_computations[0].parameter_count and all(
            step.operand_count == 1 and step.shape == site.shape for step in steps[:-1]
        )
        return steps[-1] if is_bound and steps and steps[-1].opcode is ASYNC_DONE else None
    if site.opcode is CALL:
        return site if reason_to_keep_call(site) is None else None
    return site if site.opcode is FUSION or site.opcode is CONDITIONAL else None
