"""What differs between two modules, instruction by instruction: XLA's `hlo_diff`.

>>> old = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   a = f32[8] sine(x)
...   ROOT b = f32[8] negate(a)
... }''')
>>> new = hloscope.loads('''
... ENTRY main {
...   p = f32[8] parameter(0)
...   q = f32[8] cosine(p)
...   ROOT r = f32[8] negate(q)
... }''')
>>> from hloscope.analysis.diff.comparison import compare
>>> from hloscope.analysis.diff.labels import Labels
>>> for now, (was, details) in compare(old, new, Labels()).changed.items():
...     print(was.name, now.name, details)
a q [('opcode', 'sine', 'cosine')]

Computations are paired through their call sites, from the entry down. If two have equal digests,
their instructions pair up by hash, and otherwise `matching` pairs them. Apart from sorting the
hashes, the time is linear in both modules.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import deque
from typing import Final, final

from hloscope.analysis.diff.differences import Differences
from hloscope.analysis.diff.digests import ModuleDigests
from hloscope.analysis.diff.elements import is_plain_element
from hloscope.analysis.diff.labels import Labels
from hloscope.analysis.diff.matching import match_instructions
from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module


def compare(old: Module, new: Module, labels: Labels) -> Differences:
    """Return the instructions that were added, removed and changed between `old` and `new`."""
    with collector_paused():
        return _Comparison(ModuleDigests(old, labels), ModuleDigests(new, labels)).run()


@final
class _Comparison:
    """The pairing of the computations of two modules."""

    def __init__(self, before: ModuleDigests, after: ModuleDigests) -> None:
        self._before: Final = before
        self._after: Final = after
        # A module may be compared with itself, so each side has its own table.
        self._partners: Final[dict[Computation, Computation]] = {}  # from old to new
        self._paired_new: Final[set[Computation]] = set()
        self._unpaired_old: Final = _by_digest(before)
        self._unpaired_new: Final = _by_digest(after)
        # Pairs to try. Those in `_doubtful` are unequal callees that other sites call too.
        self._certain: Final[deque[tuple[Computation, Computation]]] = deque()
        self._doubtful: Final[deque[tuple[Computation, Computation]]] = deque()
        self._pairs: Final[dict[Computation, list[tuple[Instruction, Instruction]]]] = {}

    def run(self) -> Differences:
        """Pair all that can be paired, and return the differences."""
        before, after = self._before, self._after
        self._certain.append((before.module.entry, after.module.entry))
        self._pair_queued()
        self._pair_remaining()
        differences = Differences(before, after, self._partners)
        for old in before.module.computations:
            if old in self._partners:
                differences.compare(old, self._partners[old], self._pairs[old])
            else:
                differences.removed.extend(_nodes(old))
        for new in after.module.computations:
            if new not in self._paired_new:
                differences.added.extend(_nodes(new))
        return differences

    def _pair_queued(self) -> None:
        """Pair computations from the queues, the certain ones first, until both are empty."""
        while self._certain or self._doubtful:
            is_certain = bool(self._certain)
            old, new = (self._certain if is_certain else self._doubtful).popleft()
            if old in self._partners or new in self._paired_new:
                continue
            # One site of a shared callee may have been redirected. If either computation has
            # an equal on the other side, that is the better partner.
            has_equal = self._unpaired_new.get(self._before.digest(old))
            if is_certain or not (has_equal or self._unpaired_old.get(self._after.digest(new))):
                self._pair(old, new)

    def _pair(self, old: Computation, new: Computation) -> None:
        """Pair two computations and their instructions, and queue the callees of those."""
        before, after = self._before, self._after
        self._partners[old] = new
        self._paired_new.add(new)
        del self._unpaired_old[before.digest(old)][old]
        del self._unpaired_new[after.digest(new)][new]
        if before.digest(old) == after.digest(new):
            pairs = list(zip(_sorted_nodes(old, before), _sorted_nodes(new, after), strict=True))
        else:
            pairs = match_instructions(old, new, before, after)
        self._pairs[old] = pairs
        for was, now in pairs:
            if was._callees and now._callees:
                self._queue_callees(was, now)

    def _queue_callees(self, was: Instruction, now: Instruction) -> None:
        """Queue the callees of two paired sites.

        Equal callees with the same number come first, then equal ones with any number, and then
        unequal ones with the same number.
        """
        aligned = list(zip(was._callees, now._callees, strict=False))
        unequal = [(a, b) for a, b in aligned if self._before.digest(a) != self._after.digest(b)]
        self._certain.extend(
            [(a, b) for a, b in aligned if self._before.digest(a) == self._after.digest(b)]
        )
        if not unequal:
            return
        elsewhere = {self._after.digest(callee): callee for callee in now._callees}
        for old in was._callees:
            if self._before.digest(old) in elsewhere:
                self._certain.append((old, elsewhere[self._before.digest(old)]))
        for old, new in unequal:
            is_unshared = len(old._caller_sites) == 1 and len(new._caller_sites) == 1
            (self._certain if is_unshared else self._doubtful).append((old, new))

    def _pair_remaining(self) -> None:
        """Pair equal computations, callers first, and then uncalled ones of the same signature."""
        olds = self._before.module.post_order()[::-1]
        for old in olds:
            equals = self._unpaired_new.get(self._before.digest(old))
            if equals and old not in self._partners:
                new = equals.popitem()[0]
                equals[new] = None  # `popitem` finds the last in constant time
                self._pair(old, new)
                self._pair_queued()
        uncalled: dict[str, list[Computation]] = {}
        for new in self._after.module.computations:
            if new not in self._paired_new and not new._callers:
                uncalled.setdefault(_signature(new), []).append(new)
        for old in olds:
            if old not in self._partners and not old._callers and uncalled.get(_signature(old)):
                self._pair(old, uncalled[_signature(old)].pop())
                self._pair_queued()


def _by_digest(digests: ModuleDigests) -> dict[bytes, dict[Computation, None]]:
    groups: dict[bytes, dict[Computation, None]] = {}
    for computation in digests.module.computations:
        groups.setdefault(digests.digest(computation), {})[computation] = None
    return groups


def _nodes(computation: Computation) -> list[Instruction]:
    """Return the instructions that take part in a comparison: all but the plain elements."""
    return [each for each in computation.instructions if not is_plain_element(each)]


def _sorted_nodes(computation: Computation, digests: ModuleDigests) -> list[Instruction]:
    return sorted(_nodes(computation), key=digests.hash_of)


def _signature(computation: Computation) -> str:
    shapes = [parameter._shape._bare for parameter in computation._parameters]
    return f"{shapes} -> {computation.root._shape._bare}"
