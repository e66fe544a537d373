"""Compares matched instructions. Each difference is reported once, where the edit was made.

An instruction whose operand was merely inserted, removed or replaced has not changed: only the
operand is reported. The time is linear in the edges.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, TypeAlias, final

from hloscope.analysis.diff.digests import ModuleDigests
from hloscope.analysis.diff.elements import is_plain_element, path_of, producer_of
from hloscope.analysis.diff.labels import PAYLOAD, UNKNOWN_VALUE
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, CONSTANT, GET_TUPLE_ELEMENT
from hloscope.ir.shape import index_text
from hloscope.ir.walks import SHORTHAND_CALLEE

Detail: TypeAlias = tuple[str, str, str]
"""The name of what differs, its old text and its new text."""

# Bounds the search through added or removed instructions, which keeps the time linear.
_MAX_SEARCH_STEPS: Final = 200


@final
class Differences:
    """The differences between two modules, which `compare` adds to for each pair of computations.

    `changed` maps an instruction of the new module to its match in the old one, and to how they
    differ. `rescheduled` lists the new computations whose instructions come in another order.
    `uncompared` lists the new instructions of which one side's text leaves something out.
    """

    def __init__(
        self,
        before: ModuleDigests,
        after: ModuleDigests,
        partners: dict[Computation, Computation],
    ) -> None:
        self.added: Final[list[Instruction]] = []
        self.removed: Final[list[Instruction]] = []
        self.changed: Final[dict[Instruction, tuple[Instruction, list[Detail]]]] = {}
        self.uncompared: Final[list[Instruction]] = []
        self.rescheduled: Final[list[Computation]] = []
        self._before: Final = before
        self._after: Final = after
        self._partners: Final = partners
        self._new_of: dict[Instruction, Instruction] = {}
        self._old_of: dict[Instruction, Instruction] = {}
        self._edited_elements: Final[dict[tuple[Instruction, Instruction], bool]] = {}

    def compare(
        self, old: Computation, new: Computation, pairs: list[tuple[Instruction, Instruction]]
    ) -> None:
        """Record the differences between two computations, given their matched instructions."""
        self._new_of = dict(pairs)
        if self._before.digest(old) != self._after.digest(new):
            self._old_of = {now: was for was, now in pairs}
            self._compare_graphs(old, new)
        for was, now in pairs:
            if was._opcode is CONSTANT and now._opcode is CONSTANT and self._is_unknown(was, now):
                self.uncompared.append(now)
        if old.module._is_scheduled and new.module._is_scheduled and self._is_reordered(old):
            self.rescheduled.append(new)

    def _compare_graphs(self, old: Computation, new: Computation) -> None:
        self._pair_elements(old, new)
        for was in old.instructions:
            if was in self._new_of:
                self._compare_labels(was, self._new_of[was])
                self._compare_operands(was, self._new_of[was])
                self._compare_callees_and_control(was, self._new_of[was])
            elif not is_plain_element(was):
                self.removed.append(was)
        for now in new.instructions:
            if now not in self._old_of and not is_plain_element(now):
                self.added.append(now)
        self._compare_parameters(old, new)
        if not self._is_same_input(old.root, new.root):
            self._record_on_root(new, ("root", f"%{old.root._name}", f"%{new.root._name}"))
        if old._thread != new._thread:
            self._record_on_root(new, ("thread", old._thread, new._thread))

    def _record(self, was: Instruction, now: Instruction, detail: Detail) -> None:
        details = self.changed.setdefault(now, (was, []))[1]
        if not details or details[-1] != detail:
            details.append(detail)

    def _record_on_root(self, new: Computation, detail: Detail) -> None:
        if new.root in self._old_of:
            self._record(self._old_of[new.root], new.root, detail)

    def _pair_elements(self, old: Computation, new: Computation) -> None:
        """Match each `get-tuple-element` that is plain on one side only, such as a former root."""
        for was, now in _element_pairs(old, new, self._new_of):
            self._new_of[was] = now
            self._old_of[now] = was

    def _is_unknown(self, was: Instruction, now: Instruction) -> bool:
        """Return whether the value of either constant was left out of its dump."""
        labels = self._after.labels
        return labels.value(was) == UNKNOWN_VALUE or labels.value(now) == UNKNOWN_VALUE

    def _compare_labels(self, was: Instruction, now: Instruction) -> None:
        labels = self._after.labels
        if labels.of(was) == labels.of(now):
            return
        if was._opcode.name != now._opcode.name:
            self._record(was, now, ("opcode", was._opcode.name, now._opcode.name))
        if was._shape._text != now._shape._text:
            self._record(was, now, ("shape", was._shape._text, now._shape._text))
        if labels.value(was) != labels.value(now) and not self._is_unknown(was, now):
            self._record(was, now, ("value", was.literal or "", now.literal or ""))
        before, after = labels.attributes(was), labels.attributes(now)
        keys = {key for key in {*before, *after} if before.get(key) != after.get(key)}
        unknown = keys & _unknown_attributes(was, now)
        if unknown:
            self.uncompared.append(now)
        for key in sorted(keys - unknown):
            if key == PAYLOAD:
                self._record(was, now, (key, before.get(key, ""), after.get(key, "")))
            else:
                texts = (was._attributes.text(key) or "", now._attributes.text(key) or "")
                self._record(was, now, (key, texts[0], texts[1]))

    def _compare_operands(self, was: Instruction, now: Instruction) -> None:
        before, after = was._operands, now._operands
        if len(before) != len(after):
            self._record(was, now, ("operands", _names(before), _names(after)))
            return
        numbers = [n for n in range(len(before)) if not self._is_same_input(before[n], after[n])]
        is_one_operand = len({before[number] for number in numbers}) == 1
        for number in numbers:
            left, right = before[number], after[number]
            if is_one_operand and self._is_edited_element(left, right):
                self._record(left, right, ("element", _reference(left), _reference(right)))
            else:
                self._record(was, now, (f"operand {number}", _reference(left), _reference(right)))

    def _is_same_input(self, left: Instruction, right: Instruction) -> bool:
        """Return whether two operands match, or differ only by added or removed instructions."""
        was, now = producer_of(left), producer_of(right)
        new_partner, old_partner = self._new_of.get(was), self._old_of.get(now)
        if new_partner is not None and _is_same_part(new_partner, left, right):
            return True
        if old_partner is not None and _is_same_part(old_partner, right, left):
            return True
        if new_partner is None:
            return old_partner is None or _is_made_from(was, old_partner, self._new_of)
        return old_partner is None and _is_made_from(now, new_partner, self._old_of)

    def _is_edited_element(self, left: Instruction, right: Instruction) -> bool:
        """Return whether the edit was to a `get-tuple-element` that both modules write out."""
        if not (is_plain_element(left) and is_plain_element(right)):
            return False
        if _is_implied(left) or _is_implied(right) or left.user_count != right.user_count:
            return False
        if (left, right) not in self._edited_elements:
            new_users = {self._new_of.get(user) for user in left.users}
            self._edited_elements[left, right] = new_users == set(right.users)
        return self._edited_elements[left, right]

    def _compare_callees_and_control(self, was: Instruction, now: Instruction) -> None:
        if not self._has_same_callees(was, now):
            names = [", ".join([f"%{c._name}" for c in each._callees]) for each in (was, now)]
            self._record(was, now, ("callees", names[0], names[1]))
        if was._predecessors or now._predecessors:
            before, after = list(was.control_predecessors), list(now.control_predecessors)
            kept = {self._new_of[each] for each in before if each in self._new_of}
            if kept != {each for each in after if each in self._old_of}:
                self._record(was, now, ("control-predecessors", _names(before), _names(after)))

    def _has_same_callees(self, was: Instruction, now: Instruction) -> bool:
        """Return whether the callees are equal or paired. Paired ones report their own changes."""
        if len(was._callees) != len(now._callees):
            return False
        for old, new in zip(was._callees, now._callees, strict=True):
            is_equal = self._before.digest(old) == self._after.digest(new)
            if not is_equal and self._partners.get(old) is not new:
                return False
        return True

    def _compare_parameters(self, old: Computation, new: Computation) -> None:
        """Record new parameter numbers, except where they only make room for another parameter."""
        before = [self._new_of[each] for each in old._parameters if each in self._new_of]
        before = [each for each in before if each.parameter_number is not None]
        after = sorted(before, key=_number)
        same_count = len(old._parameters) == len(new._parameters)
        for now, expected in zip(before, after, strict=True):
            was = self._old_of[now]
            if was._number != now._number and (same_count or now is not expected):
                self._record(was, now, ("parameter number", str(was._number), str(now._number)))

    def _is_reordered(self, old: Computation) -> bool:
        """Return whether the matched instructions that do any work come in another order."""
        previous: Instruction | None = None
        for was in old.instructions:
            now = self._new_of.get(was)
            if now is not None and now._operands and now._opcode is not GET_TUPLE_ELEMENT:
                if previous is not None and now._rank < previous._rank:
                    return True
                previous = now
        return False


def _element_pairs(
    old: Computation, new: Computation, new_of: dict[Instruction, Instruction]
) -> list[tuple[Instruction, Instruction]]:
    """Return the unmatched `get-tuple-element`s of one element, of which exactly one is plain."""
    paired = set(new_of.values())
    unpaired: dict[object, Instruction] = {}
    for now in new.instructions:
        if now._opcode is GET_TUPLE_ELEMENT and now not in paired:
            source = now._operands[0]
            key = (producer_of(source), path_of(source), now._number, is_plain_element(now))
            unpaired.setdefault(key, now)
    pairs: list[tuple[Instruction, Instruction]] = []
    for was in old.instructions:
        if was._opcode is GET_TUPLE_ELEMENT and was not in new_of:
            source = was._operands[0]
            producer = new_of.get(producer_of(source))
            wanted = (producer, path_of(source), was._number, not is_plain_element(was))
            if wanted in unpaired:
                pairs.append((was, unpaired.pop(wanted)))
    return pairs


def _is_same_part(partner: Instruction, operand: Instruction, other: Instruction) -> bool:
    """Return whether `other` is the same part of `partner` as `operand` is of its producer."""
    path = path_of(partner) + path_of(operand)
    return producer_of(partner) is producer_of(other) and path == path_of(other)


def _is_made_from(
    result: Instruction, source: Instruction, paired: dict[Instruction, Instruction]
) -> bool:
    """Return whether a bounded search finds a path of unmatched instructions from `source`."""
    origin = producer_of(source)
    pending = [result]
    for _ in range(_MAX_SEARCH_STEPS):
        if not pending:
            break
        for operand in pending.pop()._operands[:_MAX_SEARCH_STEPS]:
            producer = producer_of(operand)
            if producer is origin:
                return True
            if producer not in paired:
                pending.append(producer)
    return False


def _unknown_attributes(was: Instruction, now: Instruction) -> set[str]:
    """Return the attributes that cannot be compared, since just one side is in shorthand.

    `%tuple#1` has none. A `slice-start` lacks the backend configs of what it wraps, and does not
    say whether its frontend attributes are its own or the `slice`'s, so both were given them.
    """
    if _is_shorthand(was) == _is_shorthand(now):
        return set()
    whole = now if _is_shorthand(was) else was
    if whole._opcode is GET_TUPLE_ELEMENT:
        return {"backend_config", "frontend_attributes", "sharding"}
    keys: set[str] = set() if whole._opcode is ASYNC_START else {"backend_config"}
    if "frontend_attributes" not in whole._attributes._texts:
        keys.add("frontend_attributes")
    return keys


def _is_shorthand(instruction: Instruction) -> bool:
    """Return whether this was read from a `%tuple#1`, or from a `slice-start` or the like."""
    if instruction._opcode is GET_TUPLE_ELEMENT:
        return _is_implied(instruction)
    is_start = instruction._opcode is ASYNC_START
    wrapper = instruction._callees[0] if is_start else instruction.parent
    return wrapper._name.startswith(SHORTHAND_CALLEE)


def _is_implied(element: Instruction) -> bool:
    """Return whether the reader made this for a `%tuple#1`, so that the text never names it."""
    return element._name.startswith(f"{element._operands[0]._name}_{element._number}")


def _number(parameter: Instruction) -> int:
    return parameter._number


def _reference(operand: Instruction) -> str:
    path = path_of(operand)
    return f"%{producer_of(operand)._name}{index_text(path) if path else ''}"


def _names(instructions: list[Instruction]) -> str:
    return ", ".join([_reference(each) for each in instructions])
