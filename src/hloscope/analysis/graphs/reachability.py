"""Reachability in an acyclic graph, which answers for `CallGraph::CanReach`.

Below, node 0 leads to 1 and 2, which both lead to 3.

>>> from hloscope.analysis.graphs.reachability import DepthFirstWalk
>>> graph = DepthFirstWalk(starts=[0], successors=[[1, 2], [3], [3], []])
>>> graph.reaches(2, 3), graph.reaches(2, 1), graph.counts()
(True, False, [4, 2, 2, 1])

One depth-first walk gives each node two intervals of post-order numbers: its subtree in the walk,
which it certainly reaches, and one outside which it reaches nothing (Yildirim, Chaoji and Zaki,
"GRAIL"). They settle most queries at once. The first that they leave open builds a `PathIndex`.
Memory stays linear however many queries are asked.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.analysis.graphs.edges import edges_from
from hloscope.analysis.graphs.paths import PathIndex

_UNVISITED: Final = -1


@final
class DepthFirstWalk:
    """The post order of nodes numbered from 0, and which of them reach which.

    Only the nodes that `starts` lead to are in `post_order`, and only they may be asked about.
    """

    def __init__(self, starts: list[int], successors: list[list[int]]) -> None:
        self.post_order: list[int] = []
        self._successors = successors
        self._number = [_UNVISITED] * len(successors)  # each node's index in `post_order`
        # A node's subtree in the walk has the numbers from this one up to the node's own.
        self._subtree_start = [_UNVISITED] * len(successors)
        # The lowest number that a node reaches by any path.
        self._lowest = [_UNVISITED] * len(successors)
        self._paths: PathIndex | None = None
        for start in starts:
            self._walk(start)

    def _walk(self, start: int) -> None:
        """Number the nodes that `start` leads to, depth first and from left to right."""
        pending = [start]
        while pending:
            node: i64 = pending[-1]
            if self._subtree_start[node] == _UNVISITED:
                self._subtree_start[node] = len(self.post_order)
                pending.extend(reversed(self._successors[node]))
                continue
            pending.pop()
            if self._number[node] == _UNVISITED:
                lowest = self._number[node] = len(self.post_order)
                for successor in self._successors[node]:
                    lowest = min(lowest, self._lowest[successor])
                self._lowest[node] = lowest
                self.post_order.append(node)

    def reaches(self, source: int, target: int) -> bool:
        """Return whether `source` is `target` or leads to it."""
        goal = self._number[target]
        if not self._lowest[source] <= goal <= self._number[source]:
            return False
        if self._subtree_start[source] <= goal:
            return True
        if self._paths is None:  # of the graph turned round, for which post order is topological
            self._paths = PathIndex(edges_from([*map(self._successor_numbers, self.post_order)]))
        return self._paths.exists(goal, self._number[source])

    def _successor_numbers(self, node: int) -> list[int]:
        return [self._number[successor] for successor in self._successors[node]]

    def counts(self) -> list[int]:
        """Return how many nodes each node reaches, itself included.

        A node that reaches only its own subtree needs no set. Any other keeps a bit set, until its
        last predecessor has read it.
        """
        unread_edges = [0] * len(self._successors)
        for node in self.post_order:
            for successor in self._successors[node]:
                unread_edges[successor] += 1
        counts = [0] * len(self._successors)
        earlier: dict[int, int] = {}  # what each node reaches outside its subtree, as bits
        for node in self.post_order:
            bits = 0
            for successor in self._successors[node]:
                bits |= self._bits_below(self._subtree_start[node], successor, earlier)
                unread_edges[successor] -= 1
                if not unread_edges[successor]:
                    earlier.pop(successor, 0)
            if bits:
                earlier[node] = bits
            counts[node] = bits.bit_count() + self._number[node] - self._subtree_start[node] + 1
        return counts

    def _bits_below(self, limit: int, node: int, earlier: dict[int, int]) -> int:
        """Return the post-order numbers below `limit` that `node` reaches, as a bit set."""
        if self._lowest[node] >= limit:
            return 0
        bits = earlier.get(node, 0)
        if self._number[node] < limit:
            return bits | ((2 << self._number[node]) - (1 << self._subtree_start[node]))
        return bits & ((1 << limit) - 1) if bits.bit_length() > limit else bits
