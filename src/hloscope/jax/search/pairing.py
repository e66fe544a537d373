"""Pairs the instructions of two portable modules whose values are worth comparing.

The pairs are those of `diff`, which goes by structure, since a pass may reuse a name for something
else. But a sound rewrite may change what a paired instruction holds: the inner sum of `(a + b) + c`
is not that of `a + (b + c)`. So a pair is `sure` only if both are used alike, all the way to the
result.
"""

from __future__ import annotations

from hloscope.analysis.diff.digests import ModuleDigests
from hloscope.analysis.diff.labels import Labels
from hloscope.analysis.diff.matching import match_instructions
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, PARAMETER, CallContext
from hloscope.ir.walks import control_flow_callees
from hloscope.jax.operations import MOVES
from hloscope.jax.search.graph import from_outside, inputs_of, is_computed, is_constant, passed_on

_Pair = tuple[Instruction, Instruction]


class Pairing:
    """`partners` maps instructions of the first module to those of the second."""

    def __init__(self, first: Module, second: Module) -> None:
        self._labels = Labels()
        self.partners: dict[Instruction, Instruction] = {}
        self._taken: dict[Instruction, Instruction] = {}  # the same pairs, the other way round
        self._blocks: dict[Computation, Computation] = {}
        self._match(first, second)
        for block in self._blocks:
            for user in reversed(block.instructions):
                self._pair_by_use(user)
        self.sure: set[Instruction] = set()
        self._follow(list(zip(first.entry.root.operands, second.entry.root.operands, strict=True)))

    def _match(self, first: Module, second: Module) -> None:
        digests = ModuleDigests(first, self._labels), ModuleDigests(second, self._labels)
        blocks = [(first.entry, second.entry)]
        for old, new in blocks:  # grows
            self._blocks[old] = new
            if digests[0].digest(old) == digests[1].digest(new) and self._is_in_step(old, new):
                pairs = list(zip(old.instructions, new.instructions, strict=True))
            else:
                pairs = match_instructions(old, new, *digests)
            for mine, theirs in pairs:
                if mine.opcode.call_context is CallContext.CONTROL_FLOW:
                    callees = control_flow_callees(mine), control_flow_callees(theirs)
                    if mine.opcode is theirs.opcode and len(callees[0]) == len(callees[1]):
                        blocks += zip(*callees, strict=True)
                elif mine.shape.compatible(theirs.shape):
                    self._pair(mine, theirs)
                    if mine.shape.is_tuple and mine.opcode is theirs.opcode:
                        self._match_results(mine, theirs)

    def _pair(self, mine: Instruction, theirs: Instruction) -> None:
        if mine in self.partners:
            del self._taken[self.partners[mine]]
        if theirs in self._taken:
            del self.partners[self._taken[theirs]]
        self.partners[mine], self._taken[theirs] = theirs, mine

    def _pair_by_use(self, user: Instruction) -> None:
        """Pair the one operand in which two partners differ, if it is the same operation.

        A diff pairs what looks most alike, but what is used alike is what should be equal.
        """
        other = self.partners.get(user)
        if other is None or other.operand_count != user.operand_count:
            return
        pairs = zip(user.operands, other.operands, strict=True)
        odd = {(a, b) for a, b in pairs if not (self.partners.get(a) is b or _are_constants(a, b))}
        if len(odd) == 1 and not self.is_moved(user, other):
            mine, theirs = odd.pop()
            is_alike = self._labels.of(mine) == self._labels.of(theirs)
            if is_alike and self._are_comparable(mine, theirs) and not self._is_unchanged(mine):
                self._pair(mine, theirs)

    def _is_unchanged(self, mine: Instruction) -> bool:
        """Whether an instruction's partner does the same to the same operands."""
        return mine in self.partners and bool(self._inputs(mine, self.partners[mine]))

    def _is_in_step(self, old: Computation, new: Computation) -> bool:
        """Whether two computations are the same, instruction for instruction."""
        twins = dict(zip(old.instructions, new.instructions, strict=False))
        return old.instruction_count == new.instruction_count and all(
            self._labels.of(mine) == self._labels.of(theirs)
            and tuple(twins[each] for each in mine.operands) == theirs.operands
            for mine, theirs in twins.items()
        )

    def _match_results(self, mine: Instruction, theirs: Instruction) -> None:
        results = {each.tuple_index: each for each in theirs.users if is_computed(each)}
        for each in mine.users:
            if each.tuple_index is not None and is_computed(each) and each.tuple_index in results:
                self._pair(each, results[each.tuple_index])

    def _follow(self, pending: list[_Pair]) -> None:
        """Go back from pairs that must be equal, through the instructions that are unchanged."""
        seen = set(pending)
        while pending:
            mine, theirs = map(from_outside, pending.pop())
            if self._are_free(mine, theirs):
                self._pair(mine, theirs)
            if self.partners.get(mine) is theirs:
                self.sure.add(mine)
            found = [pair for pair in self._inputs(mine, theirs) if pair not in seen]
            seen.update(found)
            pending += found

    def _are_free(self, mine: Instruction, theirs: Instruction) -> bool:
        is_free = mine not in self.partners and theirs not in self._taken
        return is_free and self._are_comparable(mine, theirs)

    def is_moved(self, mine: Instruction, theirs: Instruction) -> bool:
        """Whether only one of two instructions is inside some loop or branch."""
        return self._blocks.get(mine.parent) is not theirs.parent

    def _are_comparable(self, mine: Instruction, theirs: Instruction) -> bool:
        return (
            mine.shape.compatible(theirs.shape)
            and mine.opcode is not PARAMETER
            and theirs.opcode is not PARAMETER
            and is_computed(mine)
            and is_computed(theirs)
        )

    def _inputs(self, mine: Instruction, theirs: Instruction) -> list[_Pair]:
        """Return the pairs of inputs that play the same part in two instructions."""
        pairs = list(zip(inputs_of(mine), inputs_of(theirs), strict=False))
        if passed_on(mine) and passed_on(theirs):
            return list(zip(passed_on(mine), passed_on(theirs), strict=False))
        if self._labels.of(mine) != self._labels.of(theirs) or passed_on(mine) or passed_on(theirs):
            return []
        return pairs if all(self._correspond(*pair) for pair in pairs) else []

    def _correspond(self, mine: Instruction, theirs: Instruction) -> bool:
        """Whether two operands are one value, even if it was hoisted or merged with its twin."""
        mine, theirs = from_outside(mine), from_outside(theirs)
        is_moved = self.is_moved(mine, theirs) and not _are_constants(mine, theirs)
        if is_moved and self._are_free(mine, theirs):
            return True
        mine, theirs = _first_source(mine), _first_source(theirs)
        if self.partners.get(mine) is theirs:
            return True
        if mine.opcode is not CONSTANT and mine in self.partners and theirs in self._taken:
            return False
        return self._labels.of(mine) == self._labels.of(theirs)

    def watched(self) -> dict[Instruction, Instruction]:
        """Return the pairs that could be the first to differ.

        Data that is only moved, in the same way, cannot be. A constant is left to what uses it.
        """
        return {
            mine: theirs
            for mine, theirs in self.partners.items()
            if self._are_comparable(mine, theirs)
            and not _are_constants(mine, theirs)
            and not (mine.opcode in MOVES and self._is_unchanged(mine))
        }


def _first_source(value: Instruction) -> Instruction:
    while sources := passed_on(value):
        value = sources[0]
    return value


def _are_constants(mine: Instruction, theirs: Instruction) -> bool:
    return is_constant(mine) and is_constant(theirs)
