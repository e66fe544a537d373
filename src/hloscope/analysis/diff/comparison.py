"""What differs between two modules, instruction by instruction: XLA's `hlo_diff`.

Computations are paired through their call sites, from the entry down. Those
with equal digests need no more than that; the others go through `matching`.
The cost is linear in both modules.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import deque
from typing import Final, final

from hloscope.analysis.diff.differences import Differences
from hloscope.analysis.diff.digests import ModuleDigests, is_plain_element
from hloscope.analysis.diff.labels import Labels
from hloscope.analysis.diff.matching import match_instructions
from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module


def compare(old: Module, new: Module, labels: Labels) -> Differences:
    """The instructions that were added, removed and changed on the way from `old` to `new`."""
    with collector_paused():
        return _Comparison(ModuleDigests(old, labels), ModuleDigests(new, labels)).run()


@final
class _Comparison:
    def __init__(self, before: ModuleDigests, after: ModuleDigests) -> None:
        self._before: Final = before
        self._after: Final = after
        # A module may be compared with itself, so each side has its own table.
        self._successors: Final[dict[Computation, Computation]] = {}
        self._taken: Final[set[Computation]] = set()
        self._unpaired_old: Final = _by_digest(before)
        self._unpaired_new: Final = _by_digest(after)
        self._sure: Final[deque[tuple[Computation, Computation]]] = deque()
        self._shared: Final[deque[tuple[Computation, Computation]]] = deque()
        self._pairs: Final[dict[Computation, list[tuple[Instruction, Instruction]]]] = {}

    def run(self) -> Differences:
        before, after = self._before, self._after
        self._sure.append((before.module.entry, after.module.entry))
        self._spread()
        self._pair_leftovers()
        changes = Differences(before, after, self._successors)
        for old in before.module.computations:
            if old in self._successors:
                changes.compare(old, self._successors[old], self._pairs[old])
            else:
                changes.removed.extend(_nodes(old))
        for new in after.module.computations:
            if new not in self._taken:
                changes.added.extend(_nodes(new))
        return changes

    def _spread(self) -> None:
        while self._sure or self._shared:
            is_sure = bool(self._sure)
            old, new = (self._sure if is_sure else self._shared).popleft()
            if old in self._successors or new in self._taken:
                continue
            # One site of a shared callee may have been pointed elsewhere.
            has_equal = self._unpaired_new.get(self._before.digest(old))
            if is_sure or not (has_equal or self._unpaired_old.get(self._after.digest(new))):
                self._pair(old, new)

    def _pair(self, old: Computation, new: Computation) -> None:
        before, after = self._before, self._after
        self._successors[old] = new
        self._taken.add(new)
        del self._unpaired_old[before.digest(old)][old]
        del self._unpaired_new[after.digest(new)][new]
        if before.digest(old) == after.digest(new):
            pairs = list(zip(_sorted_nodes(old, before), _sorted_nodes(new, after), strict=True))
        else:
            pairs = match_instructions(old, new, before, after)
        self._pairs[old] = pairs
        for was, now in pairs:
            if was._callees and now._callees:
                self._offer_callees(was, now)

    def _offer_callees(self, was: Instruction, now: Instruction) -> None:
        """Equal callees in the same slot, then in any slot, then whatever shares a slot."""
        slots = list(zip(was._callees, now._callees, strict=False))
        unequal = [(a, b) for a, b in slots if self._before.digest(a) != self._after.digest(b)]
        self._sure.extend(
            [(a, b) for a, b in slots if self._before.digest(a) == self._after.digest(b)]
        )
        if not unequal:
            return
        elsewhere = {self._after.digest(callee): callee for callee in now._callees}
        for old in was._callees:
            if self._before.digest(old) in elsewhere:
                self._sure.append((old, elsewhere[self._before.digest(old)]))
        for old, new in unequal:
            is_own = len(old._caller_sites) == 1 and len(new._caller_sites) == 1
            (self._sure if is_own else self._shared).append((old, new))

    def _pair_leftovers(self) -> None:
        """Pair equal computations, callers first, and then uncalled ones that fit each other."""
        olds = self._before.module.post_order()[::-1]
        for old in olds:
            equals = self._unpaired_new.get(self._before.digest(old))
            if equals and old not in self._successors:
                new = equals.popitem()[0]
                equals[new] = None  # `popitem` finds the last in constant time
                self._pair(old, new)
                self._spread()
        uncalled: dict[str, list[Computation]] = {}
        for new in self._after.module.computations:
            if new not in self._taken and not new._callers:
                uncalled.setdefault(_signature(new), []).append(new)
        for old in olds:
            if old not in self._successors and not old._callers and uncalled.get(_signature(old)):
                self._pair(old, uncalled[_signature(old)].pop())
                self._spread()


def _by_digest(structure: ModuleDigests) -> dict[bytes, dict[Computation, None]]:
    groups: dict[bytes, dict[Computation, None]] = {}
    for computation in structure.module.computations:
        groups.setdefault(structure.digest(computation), {})[computation] = None
    return groups


def _nodes(computation: Computation) -> list[Instruction]:
    return [each for each in computation.instructions if not is_plain_element(each)]


def _sorted_nodes(computation: Computation, structure: ModuleDigests) -> list[Instruction]:
    return sorted(_nodes(computation), key=structure.hash_of)


def _signature(computation: Computation) -> str:
    shapes = [parameter._shape._bare for parameter in computation._parameters]
    return f"{shapes} -> {computation.root._shape._bare}"
