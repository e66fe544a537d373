"""Step 2 of the dataflow: the value set of each merge, with or without phis.

A merge holds the union of its inputs, which are values and other merges. Loops make these
equations cyclic, and XLA iterates them to a fixed point. But all merges on a cycle hold the same
set, so it is enough to solve each strongly connected component once, inputs first (Tarjan,
"Depth-first search and linear graph algorithms"). Its merges then share one tuple.

In SSA form, each merge at a loop or conditional first gets a provisional phi as its only value,
which breaks the cycles. `phi_graph` then finds the redundant phis, and the rest become values.

The time is close to linear in the merges' inputs, plus the sizes of the sets that are built.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Final, TypeAlias, final

from mypy_extensions import i64

from hloscope.analysis.values.phi_graph import NO_VALUE, PhiGraph
from hloscope.analysis.values.slots import Merge, Ref, SlotTable

ValueSet: TypeAlias = tuple[int, ...]
"""The ids of the values that a position may hold, in rising order: XLA's `HloValueSet`."""

_UNVISITED: Final = -1


def resolve_merges(slots: SlotTable, ssa: bool) -> list[ValueSet]:
    """Return the value set of each merge, by its number. Equal sets are mostly the same tuple.

    With `ssa`, the phis that are needed are appended to the values of `slots`.
    """
    merges = slots.merges
    first_phi = len(slots.definers)
    solved: list[ValueSet | None] = [None] * len(merges)
    phis: list[Merge] = []
    for number, merge in enumerate(merges):
        if ssa and merge.may_be_phi:
            solved[number] = (first_phi + len(phis),)
            phis.append(merge)
    value_sets = _UnionSolver(merges, solved).solve()
    if not phis:
        return value_sets
    inputs = [list(_union(phi.inputs, solved)) for phi in phis]
    replacements = PhiGraph(first_phi, inputs).simplified()
    return _renumbered(value_sets, _define_phis(slots, phis, replacements))


def _union(refs: list[Ref], solved: list[ValueSet | None]) -> ValueSet:
    """Return the values that `refs` hold together, ignoring merges that are not solved yet.

    If one of the sets contains all the others, the result is that same tuple.
    """
    if len(refs) == 1:
        return (refs[0],) if refs[0] >= 0 else solved[~refs[0]] or ()
    parts: list[ValueSet] = []
    for ref in refs:
        part = (ref,) if ref >= 0 else solved[~ref]
        if part and not (parts and (part is parts[-1] or part == parts[-1])):
            parts.append(part)
    if len(parts) < 2:
        return parts[0] if parts else ()
    # Many merges may share one large set. Searching it, instead of reading it whole, keeps
    # the cost of each to the size of its other inputs.
    largest = max(parts, key=len)
    missing: set[int] = set()
    for other in {id(part): part for part in parts if part is not largest}.values():
        missing.update([value for value in other if not _contains(largest, value)])
    return tuple(sorted([*largest, *missing])) if missing else largest


def _contains(values: ValueSet, value: int) -> bool:
    at = bisect_left(values, value)
    return at < len(values) and values[at] == value


@final
class _UnionSolver:
    """Fills in the gaps in `solved`, one strongly connected component of merges at a time."""

    def __init__(self, merges: list[Merge], solved: list[ValueSet | None]) -> None:
        self._merges: Final = merges
        self._solved: Final = solved
        self._stack: Final[list[int]] = []  # Tarjan's stack: merges visited but not yet solved
        # For each merge on the stack, the lowest place on it that the merge is known to reach.
        self._low: Final = [_UNVISITED] * len(merges)

    def solve(self) -> list[ValueSet]:
        """Return the value set of every merge."""
        solved = self._solved
        # Callers were numbered after the callees that they pass values to. Going backwards,
        # most merges find their inputs solved and need no search.
        for number in range(len(solved) - 1, -1, -1):
            if solved[number] is None:
                inputs = self._merges[number].inputs
                if any(ref < 0 and solved[~ref] is None for ref in inputs):
                    self._search(number)
                else:
                    solved[number] = _union(inputs, solved)
        return [values or () for values in solved]

    def _search(self, origin: int) -> None:
        """Solve `origin` and all the merges that it depends on, by Tarjan's depth-first search."""
        low = self._low
        low[origin] = 0
        self._stack.append(origin)
        path = [origin]
        next_inputs = [0]  # for each merge on the path, which of its inputs to visit next
        while path:
            number = path[-1]
            inputs = self._merges[number].inputs
            at: i64 = next_inputs[-1]
            if at == len(inputs):
                path.pop()
                next_inputs.pop()
                if self._stack[low[number]] == number:
                    self._solve_component(low[number])
                continue
            other = ~inputs[at]  # a merge's number, or negative if the input is a value
            if other >= 0 and self._solved[other] is None:
                if low[other] == _UNVISITED:
                    low[other] = len(self._stack)
                    self._stack.append(other)
                    path.append(other)
                    next_inputs.append(0)
                    continue  # this input is looked at again on the way back
                low[number] = min(low[number], low[other])
            next_inputs[-1] = at + 1

    def _solve_component(self, place: int) -> None:
        """Pop the merges from `place` upwards, and give them the union of all their inputs."""
        component = self._stack[place:]
        del self._stack[place:]
        refs: list[Ref] = []
        for number in component:
            refs.extend(self._merges[number].inputs)
        values = _union(refs, self._solved)
        for number in component:
            self._solved[number] = values


def _define_phis(slots: SlotTable, phis: list[Merge], replacements: list[int]) -> dict[int, int]:
    """Make a value of each phi that is not replaced, and map provisional ids to final ones."""
    first = len(slots.definers)
    survivors: dict[int, int] = {}
    for number, phi in enumerate(phis):
        if replacements[number] == first + number and phi.instruction is not None:
            survivors[first + number] = len(slots.definers)
            slots.definers.append(phi.instruction)
            slots.defined_at.append(phi.index)
    return {first + n: survivors.get(value, value) for n, value in enumerate(replacements)}


def _renumbered(value_sets: list[ValueSet], new_ids: dict[int, int]) -> list[ValueSet]:
    """Return the sets with final ids for provisional ones. Shared tuples stay shared."""
    done: dict[int, ValueSet] = {}
    for values in value_sets:
        if id(values) not in done:
            found = {new_ids.get(value, value) for value in values}
            found.discard(NO_VALUE)
            done[id(values)] = tuple(sorted(found))
    return [done[id(values)] for values in value_sets]
