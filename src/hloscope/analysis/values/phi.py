"""The second half of the dataflow: what each merge holds, with or without phis.

Cycles of merges are condensed (Tarjan, "Depth-first search and linear graph
algorithms"), so each set of values is built once and shared. Phis are removed by
the two rules of XLA's `PhiGraph`, in time close to linear in their inputs.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Final, final

from mypy_extensions import i64

from hloscope.analysis.values.slots import Merge, SlotTable

_NONE: Final = -1
_MANY: Final = -2

Numbers = tuple[int, ...]
"""The numbers of a set of values, rising."""


def resolve_merges(trees: SlotTable, ssa: bool) -> list[Numbers]:
    """The numbers of the values that each merge holds. Merges that agree mostly share a tuple.

    The phis that survive are added to the values of `trees`.
    """
    merges = trees.merges
    first_phi = len(trees.definers)
    held: list[Numbers | None] = [None] * len(merges)
    phis: list[Merge] = []
    for number, merge in enumerate(merges):
        if ssa and merge.may_be_phi:
            held[number] = (first_phi + len(phis),)
            phis.append(merge)
    unions = _Unions(merges, held).solve()
    if not phis:
        return unions
    inputs = [list(_union(phi.inputs, held)) for phi in phis]
    return _renumbered(unions, _name_phis(trees, phis, PhiGraph(first_phi, inputs).simplified()))


def _union(cells: list[int], held: list[Numbers | None]) -> Numbers:
    """The values in `cells`, passing over merges that are not solved yet."""
    if len(cells) == 1:
        return (cells[0],) if cells[0] >= 0 else held[~cells[0]] or ()
    parts: list[Numbers] = []
    for cell in cells:
        part = (cell,) if cell >= 0 else held[~cell]
        if part and not (parts and (part is parts[-1] or part == parts[-1])):
            parts.append(part)
    if len(parts) < 2:
        return parts[0] if parts else ()
    # Looking the others up in the largest keeps a big set that many merges share from being read.
    largest = max(parts, key=len)
    missing: set[int] = set()
    for other in {id(part): part for part in parts if part is not largest}.values():
        missing.update([number for number in other if not _holds(largest, number)])
    return tuple(sorted([*largest, *missing])) if missing else largest


def _holds(numbers: Numbers, number: int) -> bool:
    at = bisect_left(numbers, number)
    return at < len(numbers) and numbers[at] == number


@final
class _Unions:
    """Solves the merges that `held` leaves open, one strongly connected component at a time."""

    def __init__(self, merges: list[Merge], held: list[Numbers | None]) -> None:
        self._merges: Final = merges
        self._held: Final = held
        self._low: Final = [_NONE] * len(merges)  # the lowest place in `_open` that it reaches
        self._open: Final[list[int]] = []

    def solve(self) -> list[Numbers]:
        held = self._held
        # Callers come last and feed their callees, so from this end few merges have to wait.
        for number in range(len(held) - 1, -1, -1):
            if held[number] is None:
                inputs = self._merges[number].inputs
                if any(cell < 0 and held[~cell] is None for cell in inputs):
                    self._search(number)
                else:
                    held[number] = _union(inputs, held)
        return [numbers or () for numbers in held]

    def _search(self, origin: int) -> None:
        low = self._low
        low[origin] = 0
        self._open.append(origin)
        path = [origin]
        next_inputs = [0]
        while path:
            number = path[-1]
            inputs = self._merges[number].inputs
            at: i64 = next_inputs[-1]
            if at == len(inputs):
                path.pop()
                next_inputs.pop()
                if self._open[low[number]] == number:
                    self._close(low[number])
                continue
            other = ~inputs[at]
            if other >= 0 and self._held[other] is None:
                if low[other] == _NONE:
                    low[other] = len(self._open)
                    self._open.append(other)
                    path.append(other)
                    next_inputs.append(0)
                    continue  # this input is looked at again on the way back
                low[number] = min(low[number], low[other])
            next_inputs[-1] = at + 1

    def _close(self, place: int) -> None:
        component = self._open[place:]
        del self._open[place:]
        cells: list[int] = []
        for number in component:
            cells.extend(self._merges[number].inputs)
        numbers = _union(cells, self._held)
        for number in component:
            self._held[number] = numbers


@final
class PhiGraph:
    """Phis and their inputs, which are value numbers. Phi `n` is value `first + n`."""

    def __init__(self, first: int, inputs: list[list[int]]) -> None:
        self._first: Final = first
        self._inputs: Final = inputs
        self._replaced_by: Final = list(range(first, first + len(inputs)))
        # For each value, the phis to look at again when it is found equal to another.
        self._watchers: Final[dict[int, list[int]]] = {}
        for phi, values in enumerate(inputs):
            for value in (first + phi, *values):
                self._watchers.setdefault(value, []).append(phi)

    def simplified(self) -> list[int]:
        """The value that each phi becomes: itself if it survives, `_NONE` if nothing reaches it."""
        pending: list[int] = []
        for phi, source in enumerate(self._sources()):
            if source == _MANY:
                pending.append(phi)
            else:
                self._replaced_by[phi] = source
        while pending:
            phi = pending.pop()
            if self._replaced_by[phi] == self._first + phi:
                only = self._only_input(phi)
                if only != _MANY:
                    pending.extend(self._replace(phi, only))
        return [self._find(value) for value in self._replaced_by]

    def _sources(self) -> list[int]:
        """For each phi, the one ordinary value that it reaches, or `_NONE` or `_MANY`.

        Replacing phis changes none of this, so the rule needs only one round.
        """
        sources = [_NONE] * len(self._inputs)
        pending = [(value, value) for value in self._watchers if value < self._first]
        while pending:
            value, source = pending.pop()
            for phi in self._watchers[value]:
                if sources[phi] != source and sources[phi] != _MANY:
                    sources[phi] = source if sources[phi] == _NONE else _MANY
                    pending.append((self._first + phi, sources[phi]))
        return sources

    def _find(self, value: int) -> int:
        final_value = value
        while final_value >= self._first:
            following = self._replaced_by[final_value - self._first]
            if following == final_value:
                break
            final_value = following
        while value != final_value:
            following = self._replaced_by[value - self._first]
            self._replaced_by[value - self._first] = final_value
            value = following
        return final_value

    def _only_input(self, phi: int) -> int:
        """The phi's one input apart from itself, or `_MANY`. Repeats are dropped for good."""
        inputs = self._inputs[phi]
        only = _NONE
        while inputs:
            value = self._find(inputs[-1])
            if value not in (only, _NONE, self._first + phi):
                if only != _NONE:
                    inputs.append(only)
                    return _MANY
                only = value
            inputs.pop()
        return only

    def _replace(self, phi: int, value: int) -> list[int]:
        """Replace a phi, and return the phis that may have become trivial."""
        self._replaced_by[phi] = value
        fewer = self._watchers.pop(self._first + phi)
        more = self._watchers[value]
        if value < self._first:
            return fewer
        # Only a phi that watches both is affected, so the shorter list holds them all.
        if len(fewer) > len(more):
            fewer, more = more, fewer
        more.extend(fewer)
        self._watchers[value] = more
        return fewer


def _name_phis(trees: SlotTable, phis: list[Merge], outcomes: list[int]) -> dict[int, int]:
    """Make values of the surviving phis, and map each phi's provisional number to its last."""
    first = len(trees.definers)
    survivors: dict[int, int] = {}
    for number, phi in enumerate(phis):
        if outcomes[number] == first + number and phi.instruction is not None:
            survivors[first + number] = len(trees.definers)
            trees.definers.append(phi.instruction)
            trees.defined_at.append(phi.index)
    return {first + n: survivors.get(outcome, outcome) for n, outcome in enumerate(outcomes)}


def _renumbered(unions: list[Numbers], new_numbers: dict[int, int]) -> list[Numbers]:
    done: dict[int, Numbers] = {}
    for numbers in unions:
        if id(numbers) not in done:
            found = {new_numbers.get(number, number) for number in numbers}
            found.discard(_NONE)
            done[id(numbers)] = tuple(sorted(found))
    return [done[id(numbers)] for numbers in unions]
