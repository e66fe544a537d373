"""Says what is different about paired instructions, and lays each difference at one door.

An instruction whose operand was merely inserted, removed or replaced has not
changed: the operand is reported, and that is the whole story. The cost is
linear in the edges.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, TypeAlias, final

from hloscope.analysis.diff.digests import ModuleDigests, is_plain_element, path_of, producer_of
from hloscope.analysis.diff.labels import PAYLOAD, UNKNOWN_VALUE
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, GET_TUPLE_ELEMENT
from hloscope.ir.shape import index_text

Detail: TypeAlias = tuple[str, str, str]
"""What differs, how it was, and how it is."""

_MOST_STEPS_THROUGH_NEW_CODE: Final = 200


@final
class Differences:
    """The differences found so far. `changed` maps a new instruction to its old self."""

    def __init__(
        self,
        before: ModuleDigests,
        after: ModuleDigests,
        successors: dict[Computation, Computation],
    ) -> None:
        self.added: Final[list[Instruction]] = []
        self.removed: Final[list[Instruction]] = []
        self.changed: Final[dict[Instruction, tuple[Instruction, list[Detail]]]] = {}
        self.uncompared: Final[list[Instruction]] = []  # constants whose value one side lacks
        self.rescheduled: Final[list[Computation]] = []
        self._before: Final = before
        self._after: Final = after
        self._successors: Final = successors
        self._new_of: dict[Instruction, Instruction] = {}
        self._old_of: dict[Instruction, Instruction] = {}
        self._edited_elements: Final[dict[tuple[Instruction, Instruction], bool]] = {}

    def compare(
        self, old: Computation, new: Computation, pairs: list[tuple[Instruction, Instruction]]
    ) -> None:
        """Record the differences between two computations whose instructions are `pairs`."""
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
                self._compare_links(was, self._new_of[was])
            elif not is_plain_element(was):
                self.removed.append(was)
        for now in new.instructions:
            if now not in self._old_of and not is_plain_element(now):
                self.added.append(now)
        self._compare_parameters(old, new)
        if not self._is_same_input(old.root, new.root):
            self._note_on_root(new, ("root", f"%{old.root._name}", f"%{new.root._name}"))
        if old._thread != new._thread:
            self._note_on_root(new, ("thread", old._thread, new._thread))

    def _note(self, was: Instruction, now: Instruction, detail: Detail) -> None:
        details = self.changed.setdefault(now, (was, []))[1]
        if not details or details[-1] != detail:
            details.append(detail)

    def _note_on_root(self, new: Computation, detail: Detail) -> None:
        if new.root in self._old_of:
            self._note(self._old_of[new.root], new.root, detail)

    def _pair_elements(self, old: Computation, new: Computation) -> None:
        """Pair each `get-tuple-element` that is plain on one side only, such as a former root."""
        for was, now in _elements_by_place(old, new, self._new_of):
            self._new_of[was] = now
            self._old_of[now] = was

    def _is_unknown(self, was: Instruction, now: Instruction) -> bool:
        labels = self._after.labels
        return labels.value(was) == UNKNOWN_VALUE or labels.value(now) == UNKNOWN_VALUE

    def _compare_labels(self, was: Instruction, now: Instruction) -> None:
        labels = self._after.labels
        if labels.of(was) == labels.of(now):
            return
        if was._opcode.name != now._opcode.name:
            self._note(was, now, ("opcode", was._opcode.name, now._opcode.name))
        if was._shape._text != now._shape._text:
            self._note(was, now, ("shape", was._shape._text, now._shape._text))
        if labels.value(was) != labels.value(now) and not self._is_unknown(was, now):
            self._note(was, now, ("value", was.literal or "", now.literal or ""))
        before, after = labels.attributes(was), labels.attributes(now)
        for key in sorted({*before, *after}):
            if before.get(key) == after.get(key):
                continue
            if key == PAYLOAD:
                self._note(was, now, (key, before.get(key, ""), after.get(key, "")))
            else:
                texts = (was._attributes.text(key) or "", now._attributes.text(key) or "")
                self._note(was, now, (key, texts[0], texts[1]))

    def _compare_operands(self, was: Instruction, now: Instruction) -> None:
        before, after = was._operands, now._operands
        if len(before) != len(after):
            self._note(was, now, ("operands", _names(before), _names(after)))
            return
        slots = [n for n in range(len(before)) if not self._is_same_input(before[n], after[n])]
        is_one_operand = len({before[slot] for slot in slots}) == 1
        for slot in slots:
            left, right = before[slot], after[slot]
            if is_one_operand and self._is_edited_element(left, right):
                self._note(left, right, ("element", _reference(left), _reference(right)))
            else:
                self._note(was, now, (f"operand {slot}", _reference(left), _reference(right)))

    def _is_same_input(self, left: Instruction, right: Instruction) -> bool:
        """Whether these are one value, or else differ only by what is added or removed."""
        was, now = producer_of(left), producer_of(right)
        successor, predecessor = self._new_of.get(was), self._old_of.get(now)
        if successor is not None and _is_same_part(successor, left, right):
            return True
        if predecessor is not None and _is_same_part(predecessor, right, left):
            return True
        if successor is None:
            return predecessor is None or _is_made_from(was, predecessor, self._new_of)
        return predecessor is None and _is_made_from(now, successor, self._old_of)

    def _is_edited_element(self, left: Instruction, right: Instruction) -> bool:
        """Whether the edit was to a `get-tuple-element` that both modules spell out."""
        if not (is_plain_element(left) and is_plain_element(right)):
            return False
        if _is_implied(left) or _is_implied(right) or left.user_count != right.user_count:
            return False
        if (left, right) not in self._edited_elements:
            successors = {self._new_of.get(user) for user in left.users}
            self._edited_elements[left, right] = successors == set(right.users)
        return self._edited_elements[left, right]

    def _compare_links(self, was: Instruction, now: Instruction) -> None:
        if not self._has_same_callees(was, now):
            names = [", ".join([f"%{c._name}" for c in each._callees]) for each in (was, now)]
            self._note(was, now, ("callees", names[0], names[1]))
        if was._predecessors or now._predecessors:
            before, after = list(was.control_predecessors), list(now.control_predecessors)
            kept = {self._new_of[each] for each in before if each in self._new_of}
            if kept != {each for each in after if each in self._old_of}:
                self._note(was, now, ("control-predecessors", _names(before), _names(after)))

    def _has_same_callees(self, was: Instruction, now: Instruction) -> bool:
        """Callees that are each other's versions count as the same: they report for themselves."""
        if len(was._callees) != len(now._callees):
            return False
        for old, new in zip(was._callees, now._callees, strict=True):
            is_equal = self._before.digest(old) == self._after.digest(new)
            if not is_equal and self._successors.get(old) is not new:
                return False
        return True

    def _compare_parameters(self, old: Computation, new: Computation) -> None:
        """A parameter that only moved up or down to make room for another has not changed."""
        before = [self._new_of[each] for each in old._parameters if each in self._new_of]
        before = [each for each in before if each.parameter_number is not None]
        after = sorted(before, key=_number)
        same_count = len(old._parameters) == len(new._parameters)
        for now, in_its_place in zip(before, after, strict=True):
            was = self._old_of[now]
            if was._number != now._number and (same_count or now is not in_its_place):
                self._note(was, now, ("parameter number", str(was._number), str(now._number)))

    def _is_reordered(self, old: Computation) -> bool:
        """Whether the instructions that do any work come in another order."""
        previous: Instruction | None = None
        for was in old.instructions:
            now = self._new_of.get(was)
            if now is not None and now._operands and now._opcode is not GET_TUPLE_ELEMENT:
                if previous is not None and now._rank < previous._rank:
                    return True
                previous = now
        return False


def _elements_by_place(
    old: Computation, new: Computation, new_of: dict[Instruction, Instruction]
) -> list[tuple[Instruction, Instruction]]:
    """Unpaired picks of the same element, of which exactly one is plain."""
    paired = set(new_of.values())
    places: dict[object, Instruction] = {}
    for now in new.instructions:
        if now._opcode is GET_TUPLE_ELEMENT and now not in paired:
            source = now._operands[0]
            place = (producer_of(source), path_of(source), now._number, is_plain_element(now))
            places.setdefault(place, now)
    pairs: list[tuple[Instruction, Instruction]] = []
    for was in old.instructions:
        if was._opcode is GET_TUPLE_ELEMENT and was not in new_of:
            source = was._operands[0]
            producer = new_of.get(producer_of(source))
            wanted = (producer, path_of(source), was._number, not is_plain_element(was))
            if wanted in places:
                pairs.append((was, places.pop(wanted)))
    return pairs


def _is_same_part(partner: Instruction, operand: Instruction, other: Instruction) -> bool:
    """Whether `other` is to `partner` what `operand` is to its own producer."""
    path = path_of(partner) + path_of(operand)
    return producer_of(partner) is producer_of(other) and path == path_of(other)


def _is_made_from(
    result: Instruction, source: Instruction, paired: dict[Instruction, Instruction]
) -> bool:
    """Whether `source` reaches `result` through unpaired instructions alone."""
    origin = producer_of(source)
    pending = [result]
    for _ in range(_MOST_STEPS_THROUGH_NEW_CODE):
        if not pending:
            break
        for operand in pending.pop()._operands[:_MOST_STEPS_THROUGH_NEW_CODE]:
            producer = producer_of(operand)
            if producer is origin:
                return True
            if producer not in paired:
                pending.append(producer)
    return False


def _is_implied(element: Instruction) -> bool:
    """Whether the text had `%tuple#1` here, so that the user knows no instruction by this name."""
    return element._name.startswith(f"{element._operands[0]._name}_{element._number}")


def _number(parameter: Instruction) -> int:
    return parameter._number


def _reference(operand: Instruction) -> str:
    path = path_of(operand)
    return f"%{producer_of(operand)._name}{index_text(path) if path else ''}"


def _names(instructions: list[Instruction]) -> str:
    return ", ".join([_reference(each) for each in instructions])
