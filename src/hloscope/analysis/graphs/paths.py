"""Whether one node of an acyclic graph leads to another, in memory linear in the graph.

Nodes are numbered in a topological order. Below, 1 and 2 follow 0, and 3 follows both.

>>> from hloscope.analysis.graphs.paths import PathIndex
>>> paths = PathIndex([[], [0], [0], [1, 2]])
>>> paths.exists(0, 3), paths.exists(1, 2), paths.exists(3, 0)
(True, False, False)

Each node gets a few labels in each direction, after Hanauer, Schulz and Trummer, "O'Reach":

| Label | There is a path if | There is none if |
| --- | --- | --- |
| Its depth-first interval | one end is in the other's subtree | they finish out of order |
| The *landmarks* that it reaches | one lies between the ends | the far end reaches more of them |

The labels settle most questions in constant time. For the rest, two searches run towards each
other, skip whatever the labels rule out, and stop when they meet or pass. No linear index is
known that avoids every search, so the worst case is still to visit the nodes between the two.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from heapq import heappop, heappush
from typing import Final, final

from mypy_extensions import i64

LANDMARKS: Final = 256
"""Each costs up to two bits a node. In a graph of no more nodes, no question needs a search."""

_UNVISITED: Final = -1
_SCRAMBLE: Final = 2654435761  # Knuth's multiplicative hash


@final
class _Direction:
    """The edges that point one way, and the labels that following them gives.

    The tables are arrays because a list of a million different numbers is ten times as large.
    """

    def __init__(self, offsets: array[int], targets: array[int]) -> None:
        self.size: Final[i64] = len(offsets) - 1
        self.offsets: Final = offsets  # where each node's edges begin in `targets`
        self.targets: Final = targets
        # A node's subtree finishes from its `entered` up to its own `finished`.
        self.entered: Final = array("i", [_UNVISITED]) * self.size
        self.finished: Final = array("i", [_UNVISITED]) * self.size
        self.landmarks: Final = [0] * self.size  # as bits

    def neighbours(self, node: i64) -> array[int]:
        """Return the nodes one edge away, in rising order."""
        return self.targets[self.offsets[node] : self.offsets[node + 1]]

    def degree(self, node: i64) -> i64:
        """Return how many neighbours a node has."""
        return self.offsets[node + 1] - self.offsets[node]

    def opposite(self) -> _Direction:
        """Return the same edges turned round, by a counting sort."""
        offsets = array("i", [0]) * (self.size + 1)
        for target in self.targets:
            offsets[target] += 1
        for node in range(self.size):
            offsets[node + 1] += offsets[node]
        sources = self.targets[:]
        for node in range(self.size - 1, -1, -1):
            for target in self.neighbours(node):
                offsets[target] -= 1
                sources[offsets[target]] = node
        return _Direction(offsets, sources)

    def label(self, starts: range, landmarks: list[int]) -> None:
        """Fill in the labels by a depth-first walk from each of `starts`, lowest neighbour first.

        That choice makes the two directions put unrelated nodes in opposite orders.
        """
        entered, finished, reached = self.entered, self.finished, self.landmarks
        for bit, landmark in enumerate(landmarks):
            reached[landmark] = 1 << bit
        count: i64 = 0
        pending = array("i", reversed(starts))
        while pending:
            node: i64 = pending.pop()
            if node < 0:
                node = ~node
                finished[node] = count
                count += 1
                bits = reached[node]
                for neighbour in self.neighbours(node):
                    bits = _union(bits, reached[neighbour])
                reached[node] = bits
            elif entered[node] == _UNVISITED:
                entered[node] = count
                pending.append(~node)
                pending.extend(self.neighbours(node)[::-1])


def _union(left: int, right: int) -> int:
    """Return `left | right`, as one of those objects if it can be, so that nodes share it."""
    both = left | right
    return right if both == right else left if both == left else both


@final
class _Search:
    """One of the two searches. It takes the nodes in order, so it never comes back to one."""

    def __init__(self, direction: _Direction, start: int, sign: int) -> None:
        self.direction: Final = direction
        self.sign: Final = sign  # -1 going backward, where the heap must give the highest node
        self.heap: Final = [sign * start]
        self.seen: Final = {start}
        self.work: i64 = 0

    def next_node(self) -> int:
        """Return the node whose neighbours are to be looked at next."""
        return self.sign * self.heap[0]

    def work_after_next(self) -> i64:
        """Return how many edges this will have followed after its next node."""
        return self.work + self.direction.degree(self.next_node())


@final
class PathIndex:
    """The paths of a graph, given each node's predecessors, which must have lower numbers."""

    def __init__(self, predecessors: Iterable[Iterable[int]]) -> None:
        offsets, targets = array("i", [0]), array("i")
        for earlier in predecessors:
            targets.extend(sorted(set(earlier)))
            offsets.append(len(targets))
        self._backward: Final = _Direction(offsets, targets)
        self._forward: Final = self._backward.opposite()
        nodes, landmarks = range(self._backward.size), self._choose_landmarks()
        self._backward.label(nodes[::-1], landmarks)
        self._forward.label(nodes, landmarks)

    def _choose_landmarks(self) -> list[int]:
        """Return the best connected node of each stretch of the order.

        A hash breaks ties, so that in a regular graph the landmarks do not all line up.
        """
        size: i64 = self._forward.size
        stretch: i64 = max(size - 1, 0) // LANDMARKS + 1
        chosen: list[int] = []
        for first in range(0, size, stretch):
            best, most = first, -1
            for node in range(first, min(first + stretch, size)):
                paths = self._forward.degree(node) * self._backward.degree(node)
                score = (paths << 16) | ((node * _SCRAMBLE >> 16) & 0xFFFF)
                if score > most:
                    best, most = node, score
            chosen.append(best)
        return chosen

    def exists(self, source: int, target: int) -> bool:
        """Return whether `source` is `target` or leads to it."""
        answer = self._by_labels(source, target)
        return self._by_search(source, target) if answer is None else answer

    def _by_labels(self, source: i64, target: i64) -> bool | None:
        """Return whether there is a path, or `None` if the labels do not tell."""
        if source >= target:
            return source == target
        forward, backward = self._forward, self._backward
        ahead: i64 = forward.finished[target]
        behind: i64 = backward.finished[source]
        if ahead > forward.finished[source] or behind > backward.finished[target]:
            return False
        if ahead >= forward.entered[source] or behind >= backward.entered[target]:
            return True
        after_source, before_target = forward.landmarks[source], backward.landmarks[target]
        if after_source & before_target:
            return True
        if forward.landmarks[target] & ~after_source or backward.landmarks[source] & ~before_target:
            return False
        return None

    def _by_search(self, source: int, target: int) -> bool:
        """Search from both ends, sharing the work evenly, so that one narrow end is enough."""
        ahead, behind = _Search(self._forward, source, 1), _Search(self._backward, target, -1)
        while ahead.heap and behind.heap and ahead.next_node() < behind.next_node():
            is_forward = ahead.work_after_next() <= behind.work_after_next()
            search, other = (ahead, behind) if is_forward else (behind, ahead)
            search.work = search.work_after_next()
            for node in search.direction.neighbours(search.sign * heappop(search.heap)):
                if node in other.seen:
                    return True
                if node in search.seen:
                    continue
                search.seen.add(node)
                ends = (node, target) if is_forward else (source, node)
                answer = self._by_labels(ends[0], ends[1])
                if answer is None:
                    heappush(search.heap, search.sign * node)
                elif answer:
                    return True
        return False
