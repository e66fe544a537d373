"""One rewrite: whether a rule's result may take the place of its match, and putting it there.

Everything is checked before the first edit, and each step costs what it touches.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from hloscope.analysis.async_chains import continues_chain
from hloscope.edits.common.buffers import FixedBuffers, makes_its_buffer
from hloscope.edits.common.constraints import is_in_flight
from hloscope.edits.common.effects import Effects
from hloscope.edits.common.shardings import fits_control_flow, sharding_of
from hloscope.edits.common.tuples import bypass
from hloscope.edits.unused import remove_uncalled
from hloscope.errors import EditError
from hloscope.ir import unchecked
from hloscope.ir.chains import next_steps, previous_step
from hloscope.ir.editing import ordering, preconditions
from hloscope.ir.editing.additions import Additions
from hloscope.ir.element_formats import FLOAT_FORMATS
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import BITCAST, PARAMETER, Flow
from hloscope.ir.shape import Shape
from hloscope.ir.walks import operands_of, users_of
from hloscope.passes.changes import Log


def discard(module: Module, additions: Additions, keep: Callable[[Instruction], bool]) -> None:
    """Remove all that a rule has added, except what is to be kept and what that needs."""
    computations = additions.computations()
    inner = set(computations)
    added = [each for each in additions.instructions() if each.parent not in inner]
    for each in reversed(ordering.in_order(added)):
        if not (each.user_count or keep(each) or each is each.parent.root):
            each.parent.remove(each)
    for computation in computations:  # grows, since a removal may leave a callee uncalled
        if computation in inner and not computation.call_site_count:
            inner.remove(computation)
            computations += computation.callees
            module.remove_computation(computation)


class Replacement:
    """The replacement of `old` by `new`, which a rule has either added or found.

    `opened` are the instructions that the pattern looked inside, which the rule has accounted for.
    """

    def __init__(
        self,
        old: Instruction,
        new: Instruction,
        opened: list[Instruction],
        additions: Additions,
        effects: Effects,
        *,
        replaces_effects: bool,
    ) -> None:
        self._old, self._new = old, new
        self._opened = opened
        self._effects = effects
        self._replaces_effects = replaces_effects
        self._is_added = additions.is_new(new)
        self.added = ordering.in_order(
            [each for each in additions.instructions() if each.parent is old.parent]
        )
        self._orphans: list[Instruction] = []

    def _find_orphans(self) -> tuple[list[Instruction], list[Instruction]]:
        """Return what will lose its last user, users first: what can go, and what must stay."""
        going = [self._old]
        staying: list[Instruction] = []
        lost: Counter[Instruction] = Counter()
        accounted_for = set(self._opened if self._replaces_effects else ())
        for instruction in going:  # grows
            for operand in dict.fromkeys(operands_of(instruction)):
                lost[operand] += 1
                is_needed = operand is self._new or operand is operand.parent.root
                if lost[operand] < operand.user_count or is_needed:
                    continue
                has_effect = operand not in accounted_for and self._effects.of(operand)
                must_stay = operand.opcode is PARAMETER or operand.control_successors or has_effect
                (staying if must_stay else going).append(operand)
        return going[1:], staying

    def obstacle(self, fixed: FixedBuffers, *, is_fused: bool) -> str | None:
        """Return why the replacement would break or lose something, or `None` if it would not.

        Raises `EditError` if the rule is at fault, because its result could not stand there.
        """
        old, new = self._old, self._new
        if _differ_in_precision(old.shape, new.shape):
            return "the replacement has another precision"
        if new.opcode is not old.opcode or not self._is_added:
            for each in filter(is_in_flight, (old, new)):
                return f"%{each.name} is in flight, and must keep its one user"
        preconditions.require_substitute(old, new)
        if old in ordering.in_the_way([new], old):
            raise EditError(f"cannot replace %{old.name} with %{new.name}, which depends on it")
        if old.opcode is PARAMETER:
            return "it is a parameter"
        if reason := self._lost_meaning() or self._layout_conflict() or self._sharding_conflict():
            return reason
        if not is_fused and (reason := self._buffer_conflict(fixed)):
            return reason
        self._orphans, staying = self._find_orphans()
        for each in staying:
            if is_fused or is_in_flight(each):
                place = "in a fusion" if is_fused else "in flight"
                return f"it would leave %{each.name} unused {place}"
        going = {old, *self._orphans}
        for step in map(previous_step, filter(continues_chain, (old, *self._orphans))):
            if step not in going and going.issuperset(next_steps(step)):  # a barrier still holds it
                return f"it would leave %{step.name} unused in flight"
        return None

    def _lost_meaning(self) -> str | None:
        """Return what the matched instructions mean beyond their values, if anything."""
        old = self._old
        for each in dict.fromkeys([old, *self._opened]):
            if not self._replaces_effects and each.attributes.has_unknown:
                return f"%{each.name} has an attribute that hloscope does not know"
            is_inner = each is not old and each.operand_count and each.parent is old.parent
            if is_inner and (each.control_predecessors or each.control_successors):
                return f"the control edges of %{each.name} would be bypassed"
        if not self._replaces_effects and self._effects.of(old):
            return "it has a side effect, and the rule does not say effects=True"
        return None

    def _buffer_conflict(self, fixed: FixedBuffers) -> str | None:
        """Return why the replacement is unsafe now that XLA has inserted its copies, if it is."""
        old, new = self._old, self._new
        is_like_old = new.opcode is old.opcode and operands_of(new) == operands_of(old)
        if old in fixed and not (self._is_added and (makes_its_buffer(new) or is_like_old)):
            return "XLA has inserted its copies, and needs a buffer of its own there"
        safe = set(operands_of(old) if self._is_added else ())  # read where `old` read them
        for each in [new, *(operand for added in self.added for operand in operands_of(added))]:
            if each in fixed.overwritten and each not in safe:
                return f"XLA has inserted its copies, and may have overwritten %{each.name} by then"
        return None

    def _takes_layout(self) -> bool:
        """Return whether `new` computes the same in any layout, and is the rule's to change."""
        new = self._new
        return (
            self._is_added and new.shape.is_array and new.opcode.flow in (Flow.COMPUTE, Flow.COPY)
        )

    def _layout_conflict(self) -> str | None:
        old, new = self._old, self._new
        if old.shape.without_layout != new.shape.without_layout:
            return "the replacement has other dynamic dimensions"
        if old.shape == new.shape or self._takes_layout():
            return None
        # Before they are assigned, layouts mean something only in a signature and to a bitcast.
        matters = old is old.parent.root or old.parent.module.is_scheduled
        if matters or any(user.opcode is BITCAST for user in users_of(old)):
            return "the replacement has another layout"
        return None

    def _sharding_conflict(self) -> str | None:
        wanted, given = sharding_of(self._old), sharding_of(self._new)
        if wanted == given:
            return None
        if wanted is not None and not self._is_added:
            return f"its sharding would be lost, since %{self._new.name} does not have it"
        if not fits_control_flow(self._old, given):
            return "the replacement is sharded unlike the loop or conditional that would return it"
        return None

    def apply(self, rule_name: str, log: Log) -> list[Instruction]:
        """Make a replacement that has no `obstacle`, and remove what it leaves dead.

        Returns the instructions that stay and have lost a user.
        """
        old, new = self._old, self._new
        computation = old.parent
        for each in self.added:
            log.change("added", each.name)
        log.change("replaced", old.name, f"with %{new.name} by {rule_name}")
        if self._replaces_effects or any(map(self._effects.of, self.added)):
            self._effects.forget(computation)
        removed = [old, *self._orphans]
        touched = {operand: None for each in removed for operand in operands_of(each)}
        callees = [callee for each in removed for callee in each.called_computations]
        if self._is_added:
            self._hand_over()
        bypass(old, new)
        for orphan in self._orphans:
            log.change("removed", orphan.name)
            computation.remove(orphan)
        for callee in remove_uncalled(callees):
            log.change("removed", callee.name)
        return list(filter(unchecked.is_placed, touched))

    def _hand_over(self) -> None:
        """Give the added instructions what `old` has besides its value."""
        old, new = self._old, self._new
        if old.shape != new.shape and self._takes_layout():
            unchecked.reshape(new, old.shape, {})
        for key in ("sharding", "frontend_attributes"):  # as in XLA's ReplaceInstruction
            if key in old.attributes and key not in new.attributes:
                unchecked.set_attribute(new, key, old.attributes.text(key))
        added = set(self.added)
        for each in self.added:
            unchecked.inherit_metadata(each, old)
            if added.isdisjoint(operands_of(each)):  # the others come after one of these
                for predecessor in old.control_predecessors:
                    each.add_control_predecessor(predecessor)
        for predecessor in old.control_predecessors:
            old.remove_control_predecessor(predecessor)


def _differ_in_precision(a: Shape, b: Shape) -> bool:
    """Return whether two arrays differ only as the operands of mixed-precision arithmetic may."""
    types = {a.element_type, b.element_type}
    return len(types) == 2 and types <= FLOAT_FORMATS.keys() and a.dimensions == b.dimensions
