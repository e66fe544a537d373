"""Reachability in an acyclic graph, which answers for `CallGraph::CanReach`.

One depth-first walk gives each node two intervals of post-order numbers: one that
it certainly reaches and one outside which it reaches nothing (Yildirim, Chaoji and
Zaki, "GRAIL"). They settle most queries at once and prune the search for the rest,
which visits no node twice. Memory stays linear however many queries are asked.
"""

from __future__ import annotations

from typing import final

from mypy_extensions import i64


@final
class Reachability:
    """Nodes are numbered from 0. Only those that `starts` lead to may be asked about."""

    def __init__(self, starts: list[int], successors: list[list[int]]) -> None:
        self.post_order: list[int] = []
        self._successors = successors
        self._number = [-1] * len(successors)  # the place in `post_order`
        self._surely = [-1] * len(successors)  # it reaches all from this number to its own
        self._at_most = [-1] * len(successors)  # and nothing below this one
        for start in starts:
            self._walk(start)

    def _walk(self, start: int) -> None:
        pending = [start]
        while pending:
            node: i64 = pending[-1]
            if self._surely[node] < 0:
                self._surely[node] = len(self.post_order)
                pending.extend(reversed(self._successors[node]))
                continue
            pending.pop()
            if self._number[node] < 0:
                lowest = self._number[node] = len(self.post_order)
                for successor in self._successors[node]:
                    lowest = min(lowest, self._at_most[successor])
                self._at_most[node] = lowest
                self.post_order.append(node)

    def reaches(self, source: int, target: int) -> bool:
        """Whether `source` is or leads to `target`."""
        goal = self._number[target]
        seen = {source}
        pending = [source]
        while pending:
            node = pending.pop()
            if not self._at_most[node] <= goal <= self._number[node]:
                continue
            if self._surely[node] <= goal:
                return True
            for successor in reversed(self._successors[node]):
                if successor not in seen:
                    seen.add(successor)
                    pending.append(successor)
        return False

    def counts(self) -> list[int]:
        """How many nodes each one reaches, itself included.

        A node that reaches exactly its sure interval needs no set. The others keep a
        bit set until their last predecessor has read it.
        """
        readers = [0] * len(self._successors)
        for node in self.post_order:
            for successor in self._successors[node]:
                readers[successor] += 1
        counts = [0] * len(self._successors)
        earlier: dict[int, int] = {}  # what a node reaches below its sure interval
        for node in self.post_order:
            bits = 0
            for successor in self._successors[node]:
                bits |= self._bits_below(self._surely[node], successor, earlier)
                readers[successor] -= 1
                if not readers[successor]:
                    earlier.pop(successor, 0)
            if bits:
                earlier[node] = bits
            counts[node] = bits.bit_count() + self._number[node] - self._surely[node] + 1
        return counts

    def _bits_below(self, limit: int, node: int, earlier: dict[int, int]) -> int:
        """The numbers under `limit` that `node` reaches, as a bit set."""
        if self._at_most[node] >= limit:
            return 0
        bits = earlier.get(node, 0)
        if self._number[node] < limit:
            return bits | ((2 << self._number[node]) - (1 << self._surely[node]))
        return bits & ((1 << limit) - 1) if bits.bit_length() > limit else bits
