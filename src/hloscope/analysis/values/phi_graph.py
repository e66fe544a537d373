"""Removes redundant phis by the two rules of XLA's `PhiGraph`.

1. A phi whose inputs, apart from itself, are all one value is replaced by that value.
2. A phi that only one ordinary value reaches, through any number of phis, is replaced by it.

In this graph, values 0 and 1 are ordinary, and 2, 3 and 4 are phis. Phis 2 and 3 only pass value 0
round a cycle, so both become that value. Phi 4 joins it with value 1, and stays.

>>> from hloscope.analysis.values.phi_graph import PhiGraph
>>> PhiGraph(first=2, inputs=[[0, 3], [2], [3, 1]]).simplified()
[0, 0, 4]

Rule 2 is one propagation, and rule 1 a worklist over a union-find. The time is close to linear in
the inputs.
"""

from __future__ import annotations

from typing import Final, final

NO_VALUE: Final = -1
"""What replaces a phi that no ordinary value reaches."""

_MANY: Final = -2  # in place of a value's id: there are several


@final
class PhiGraph:
    """Phis and the ids of their inputs. Phi number `n` is the value with the id `first + n`."""

    def __init__(self, first: int, inputs: list[list[int]]) -> None:
        self._first: Final = first
        self._inputs: Final = inputs
        self._replaced_by: Final = list(range(first, first + len(inputs)))
        # For each value, the phis to check again if it turns out to equal another value:
        # those that have it as an input, and the phi that it is.
        self._dependents: Final[dict[int, list[int]]] = {}
        for phi, values in enumerate(inputs):
            for value in (first + phi, *values):
                self._dependents.setdefault(value, []).append(phi)

    def simplified(self) -> list[int]:
        """Return the id that each phi becomes: its own if it is needed, another, or `NO_VALUE`.

        It consumes the lists of inputs, so call it once.
        """
        pending: list[int] = []
        for phi, source in enumerate(self._reaching_values()):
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

    def _reaching_values(self) -> list[int]:
        """Return the one ordinary value that reaches each phi, or else `NO_VALUE` or `_MANY`.

        Replacing a phi does not change what reaches the others, so one round is enough.
        """
        sources = [NO_VALUE] * len(self._inputs)
        pending = [(value, value) for value in self._dependents if value < self._first]
        while pending:
            value, source = pending.pop()
            for phi in self._dependents[value]:
                if sources[phi] != source and sources[phi] != _MANY:
                    sources[phi] = source if sources[phi] == NO_VALUE else _MANY
                    pending.append((self._first + phi, sources[phi]))
        return sources

    def _find(self, value: int) -> int:
        """Return what `value` has finally been replaced by, and shorten the path to it."""
        representative = value
        while representative >= self._first:
            following = self._replaced_by[representative - self._first]
            if following == representative:
                break
            representative = following
        while value != representative:
            following = self._replaced_by[value - self._first]
            self._replaced_by[value - self._first] = representative
            value = following
        return representative

    def _only_input(self, phi: int) -> int:
        """Return the phi's one input apart from itself, or `_MANY` if it has several.

        Repeated inputs are dropped on the way, so asking again does not read them again.
        """
        inputs = self._inputs[phi]
        only = NO_VALUE
        while inputs:
            value = self._find(inputs[-1])
            if value not in (only, NO_VALUE, self._first + phi):
                if only != NO_VALUE:
                    inputs.append(only)
                    return _MANY
                only = value
            inputs.pop()
        return only

    def _replace(self, phi: int, value: int) -> list[int]:
        """Replace a phi by `value`, and return the phis that may have become redundant."""
        self._replaced_by[phi] = value
        fewer = self._dependents.pop(self._first + phi)
        more = self._dependents[value]
        if value < self._first:
            return fewer
        # Only a phi that depends on both can have become redundant, so either list holds them
        # all. Taking the shorter one bounds the total work by O(n log n).
        if len(fewer) > len(more):
            fewer, more = more, fewer
        more.extend(fewer)
        self._dependents[value] = more
        return fewer
