"""Whether one node of an acyclic graph leads to another, in memory linear in the graph.

Nodes are numbered in a topological order. Below, 1 and 2 follow 0, and 3 follows both.

>>> from hloscope.analysis.graphs.paths import PathIndex, edges_from
>>> paths = PathIndex(edges_from([[], [0], [0], [1, 2]]))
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

from collections.abc import Iterable
from heapq import heappop, heappush
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

_WORD_BITS: Final = 63  # all but the sign

LANDMARKS: Final = 4 * _WORD_BITS
"""Each costs two bits a node. A graph of no more nodes needs no other label, and no search."""

_UNVISITED: Final = -1
_SCRAMBLE: Final = 2654435761  # Knuth's multiplicative hash


@final
@mypyc_attr(acyclic=True)
class Edges:
    """The neighbours of each node, in two flat vectors. Fill it one node after another."""

    def __init__(self, expected_nodes: i64) -> None:
        # Where each node's neighbours begin in `targets`, and then where the last node's end.
        self.offsets = append(vec[i64](capacity=expected_nodes + 1), 0)
        self.targets = vec[i64](capacity=2 * expected_nodes)

    @property
    def size(self) -> i64:
        """The number of nodes."""
        return len(self.offsets) - 1

    def add(self, neighbour: i64) -> None:
        """Give the present node a neighbour."""
        self.targets = append(self.targets, neighbour)

    def end_node(self) -> None:
        """Go on to the next node."""
        self.offsets = append(self.offsets, len(self.targets))

    def neighbours(self, node: i64) -> vec[i64]:
        """Return a copy of the nodes one edge away."""
        return self.targets[self.offsets[node] : self.offsets[node + 1]]

    def degree(self, node: i64) -> i64:
        """Return how many edges leave a node."""
        return self.offsets[node + 1] - self.offsets[node]

    def opposite(self) -> Edges:
        """Return the edges turned round, with each node's in rising order, by a counting sort."""
        offsets = vec[i64]([0] * (self.size + 1))
        for target in self.targets:
            offsets[target] += 1
        for node in range(self.size):
            offsets[node + 1] += offsets[node]
        sources = vec[i64]([0] * len(self.targets))
        for node in range(self.size - 1, -1, -1):
            for edge in range(self.offsets[node], self.offsets[node + 1]):
                target = self.targets[edge]
                offsets[target] -= 1
                sources[offsets[target]] = node
        turned = Edges(0)
        turned.offsets, turned.targets = offsets, sources
        return turned


def edges_from(neighbours: Iterable[Iterable[int]]) -> Edges:
    """Return the edges that lead from each node to its `neighbours`."""
    edges = Edges(0)
    for row in neighbours:
        for neighbour in row:
            edges.add(neighbour)
        edges.end_node()
    return edges


@final
@mypyc_attr(acyclic=True)
class _Landmarks:
    """The landmarks that each node reaches, as a few words of bits."""

    def __init__(self, size: i64, count: i64) -> None:
        self._width: Final[i64] = (count + _WORD_BITS - 1) // _WORD_BITS
        self._words: Final = vec[i64]([0] * (size * self._width))

    def place(self, landmark: i64, node: i64) -> None:
        """Make a node the landmark with this number."""
        one: i64 = 1
        self._words[node * self._width + landmark // _WORD_BITS] = one << landmark % _WORD_BITS

    def inherit(self, node: i64, edges: Edges) -> None:
        """Let a node reach all that its neighbours reach."""
        words, width = self._words, self._width
        for edge in range(edges.offsets[node], edges.offsets[node + 1]):
            theirs = edges.targets[edge] * width
            for word in range(width):
                words[node * width + word] |= words[theirs + word]

    def reaches(self, node: i64, landmark: i64) -> bool:
        """Return whether a node reaches the landmark with this number."""
        word = self._words[node * self._width + landmark // _WORD_BITS]
        return word >> landmark % _WORD_BITS & 1 != 0

    def share_one(self, node: i64, others: _Landmarks, other: i64) -> bool:
        """Return whether `node` reaches a landmark that `other` reaches in `others`."""
        ours, theirs = node * self._width, other * self._width
        return any(self._words[ours + n] & others._words[theirs + n] for n in range(self._width))

    def reaches_more(self, node: i64, other: i64) -> bool:
        """Return whether `node` reaches a landmark that `other` does not."""
        ours, theirs = node * self._width, other * self._width
        return any(self._words[ours + n] & ~self._words[theirs + n] for n in range(self._width))


@final
class _Direction:
    """The edges that point one way, and the labels that following them gives."""

    def __init__(self, edges: Edges, landmarks: list[int], is_forward: bool) -> None:
        size = edges.size
        self.edges: Final = edges
        # A node's subtree finishes from its `entered` up to its own `finished`.
        self.entered: Final = vec[i64]([_UNVISITED] * size)
        self.finished: Final = vec[i64]([_UNVISITED] * size)
        self.landmarks: Final = _Landmarks(size, len(landmarks))
        for number, node in enumerate(landmarks):
            self.landmarks.place(number, node)
        for step in range(size):
            self.landmarks.inherit(size - 1 - step if is_forward else step, edges)
        self._walk(is_forward)

    def _walk(self, is_forward: bool) -> None:
        """Walk depth first from each node in turn, to the lowest neighbour first.

        That choice makes the two directions put unrelated nodes in opposite orders.
        """
        edges, entered, finished = self.edges, self.entered, self.finished
        path = vec[i64]([0] * edges.size)
        next_edges = edges.offsets[:]
        count: i64 = 0
        for step in range(edges.size):
            path[0] = step if is_forward else edges.size - 1 - step
            depth: i64 = 0 if entered[path[0]] == _UNVISITED else -1
            while depth >= 0:
                node = path[depth]
                edge = next_edges[node]
                if entered[node] == _UNVISITED:
                    entered[node] = count
                if edge == edges.offsets[node + 1]:
                    finished[node] = count
                    count += 1
                    depth -= 1
                    continue
                next_edges[node] = edge + 1
                if entered[edges.targets[edge]] == _UNVISITED:
                    depth += 1
                    path[depth] = edges.targets[edge]


@final
class _Search:
    """One of the two searches. It takes the nodes in order, so it never comes back to one."""

    def __init__(self, edges: Edges, start: int, sign: int) -> None:
        self.edges: Final = edges
        self.sign: Final = sign  # -1 going backward, where the heap must give the highest node
        self.heap: Final = [sign * start]
        self.seen: Final = {start}
        self.work: i64 = 0

    def next_node(self) -> int:
        """Return the node whose neighbours are to be looked at next."""
        return self.sign * self.heap[0]

    def work_after_next(self) -> i64:
        """Return how many edges this will have followed after its next node."""
        return self.work + self.edges.degree(self.next_node())


@final
@mypyc_attr(acyclic=True)
class PathIndex:
    """The paths of a graph, given each node's predecessors, which must have lower numbers."""

    def __init__(self, predecessors: Edges) -> None:
        size = predecessors.size
        self._index: Final = _closure(predecessors) if size <= LANDMARKS else _Labels(predecessors)

    def exists(self, source: i64, target: i64) -> bool:
        """Return whether `source` is `target` or leads to it."""
        index = self._index
        if isinstance(index, _Landmarks):
            return index.reaches(target, source)
        answer = index.settle(source, target)
        return index.search(source, target) if answer is None else answer


def _closure(predecessors: Edges) -> _Landmarks:
    """Return the labels of a small graph, in which every node is a landmark."""
    reached = _Landmarks(predecessors.size, predecessors.size)
    for node in range(predecessors.size):
        reached.place(node, node)
        reached.inherit(node, predecessors)
    return reached


def _choose_landmarks(forward: Edges, backward: Edges) -> list[int]:
    """Return the best connected node of each stretch of the order.

    A hash breaks ties, so that in a regular graph the landmarks do not all line up.
    """
    stretch = (forward.size - 1) // LANDMARKS + 1
    chosen: list[int] = []
    most: i64 = 0
    for node in range(forward.size):
        paths = forward.degree(node) * backward.degree(node)
        score = (paths << 16) | ((node * _SCRAMBLE >> 16) & 0xFFFF)
        if node == len(chosen) * stretch:
            chosen.append(node)
            most = score
        elif score > most:
            chosen[-1] = node
            most = score
    return chosen


@final
class _Labels:
    """The labels of a large graph, in both directions, and the search that they guide."""

    def __init__(self, predecessors: Edges) -> None:
        forward = predecessors.opposite()
        backward = forward.opposite()  # the same edges, now sorted
        landmarks = _choose_landmarks(forward, backward)
        self._forward: Final = _Direction(forward, landmarks, True)
        self._backward: Final = _Direction(backward, landmarks, False)

    def settle(self, source: i64, target: i64) -> bool | None:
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
        after, before = forward.landmarks, backward.landmarks
        if after.share_one(source, before, target):
            return True
        if after.reaches_more(target, source) or before.reaches_more(source, target):
            return False
        return None

    def search(self, source: int, target: int) -> bool:
        """Search from both ends, sharing the work evenly, so that one narrow end is enough."""
        ahead = _Search(self._forward.edges, source, 1)
        behind = _Search(self._backward.edges, target, -1)
        while ahead.heap and behind.heap and ahead.next_node() < behind.next_node():
            is_forward = ahead.work_after_next() <= behind.work_after_next()
            search, other = (ahead, behind) if is_forward else (behind, ahead)
            search.work = search.work_after_next()
            for node in search.edges.neighbours(search.sign * heappop(search.heap)):
                if node in other.seen:
                    return True
                if node in search.seen:
                    continue
                search.seen.add(node)
                ends = (node, target) if is_forward else (source, node)
                answer = self.settle(ends[0], ends[1])
                if answer is None:
                    heappush(search.heap, search.sign * node)
                elif answer:
                    return True
        return False
