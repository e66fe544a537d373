"""Whether one node of an acyclic graph leads to another, in memory linear in the graph.

Nodes are numbered in a topological order. Below, 1 and 2 follow 0, and 3 follows both.

>>> from hloscope.analysis.graphs.edges import edges_from
>>> from hloscope.analysis.graphs.paths import PathIndex
>>> paths = PathIndex(edges_from([[], [0], [0], [1, 2]]))
>>> paths.exists(0, 3), paths.exists(1, 2), paths.exists(3, 0)
(True, False, False)

A small graph keeps a bit for each pair of nodes. In a larger one each node gets a few labels in
each direction, after Hanauer, Schulz and Trummer, "O'Reach":

| Label | There is a path if | There is none if |
| --- | --- | --- |
| Its depth-first interval | one end is in the other's subtree | they finish out of order |
| The *landmarks* that it reaches | one lies between the ends | the far end reaches more of them |

The labels settle most questions in constant time. For the rest, two searches run towards each
other, skip whatever the labels rule out, and stop when they meet or pass. No linear index is
known that avoids every search, so the worst case is still to visit the nodes between the two.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from hloscope.analysis.graphs.edges import Edges

_WORD_BITS: Final = 63  # all but the sign
_LANDMARK_WORDS: Final = 4

LANDMARKS: Final = _LANDMARK_WORDS * _WORD_BITS
"""Each costs two bits a node."""

LARGEST_CLOSURE: Final = 40 * _WORD_BITS
"""Up to this size, a bit for each pair takes less time than labels, and little more memory."""

_UNVISITED: Final = -1
_SCRAMBLE: Final = 2654435761  # Knuth's multiplicative hash


def _bit(number: i64) -> i64:
    """Return the bit that stands for a number in its word."""
    one: i64 = 1
    return one << number % _WORD_BITS


@final
@mypyc_attr(acyclic=True)
class _Closure:
    """For each node a row of bits, which has those of the nodes up to itself that lead to it."""

    def __init__(self, predecessors: Edges) -> None:
        offsets, targets = predecessors.offsets, predecessors.targets
        words = vec[i64]([0] * _row_start(predecessors.size))
        for node in range(predecessors.size):
            row = _row_start(node)
            words[row + node // _WORD_BITS] = _bit(node)
            for edge in range(offsets[node], offsets[node + 1]):
                theirs = _row_start(targets[edge])
                for word in range(targets[edge] // _WORD_BITS + 1):
                    words[row + word] |= words[theirs + word]
        self._words: Final = words

    def has_path(self, source: i64, target: i64) -> bool:
        """Return whether `source` is `target` or leads to it."""
        if source > target:
            return False
        return self._words[_row_start(target) + source // _WORD_BITS] & _bit(source) != 0


def _row_start(node: i64) -> i64:
    """The rows form a triangle: the first nodes have one word each, the next two, and so on."""
    width = node // _WORD_BITS + 1
    return width * node - _WORD_BITS * (width * (width - 1) >> 1)


@final
@mypyc_attr(acyclic=True)
class _Landmarks:
    """The landmarks that each node reaches, as a few words of bits."""

    def __init__(self, size: i64) -> None:
        self._words: Final = vec[i64]([0] * (size * _LANDMARK_WORDS))

    def place(self, landmark: i64, node: i64) -> None:
        """Make a node the landmark with this number."""
        self._words[node * _LANDMARK_WORDS + landmark // _WORD_BITS] = _bit(landmark)

    def inherit(self, node: i64, edges: Edges) -> None:
        """Let a node reach all that its neighbours reach."""
        words = self._words
        word: i64
        for edge in range(edges.offsets[node], edges.offsets[node + 1]):
            theirs = edges.targets[edge] * _LANDMARK_WORDS
            for word in range(_LANDMARK_WORDS):
                words[node * _LANDMARK_WORDS + word] |= words[theirs + word]

    def share_one(self, node: i64, others: _Landmarks, other: i64) -> bool:
        """Return whether `node` reaches a landmark that `other` reaches in `others`."""
        return any(self._word(node, n) & others._word(other, n) for n in range(_LANDMARK_WORDS))

    def reaches_more(self, node: i64, other: i64) -> bool:
        """Return whether `node` reaches a landmark that `other` does not."""
        return any(self._word(node, n) & ~self._word(other, n) for n in range(_LANDMARK_WORDS))

    def _word(self, node: i64, number: i64) -> i64:
        return self._words[node * _LANDMARK_WORDS + number]


@final
class _Direction:
    """The edges that point one way, and the labels that following them gives."""

    def __init__(self, edges: Edges, landmarks: list[int], is_forward: bool) -> None:
        size = edges.size
        self.edges: Final = edges
        # A node's subtree finishes from its `entered` up to its own `finished`.
        self.entered: Final = vec[i64]([_UNVISITED] * size)
        self.finished: Final = vec[i64]([_UNVISITED] * size)
        self.landmarks: Final = _Landmarks(size)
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
        is_small = predecessors.size <= LARGEST_CLOSURE
        self._index: Final = _Closure(predecessors) if is_small else _Labels(predecessors)

    def exists(self, source: i64, target: i64) -> bool:
        """Return whether `source` is `target` or leads to it."""
        index = self._index
        if isinstance(index, _Closure):
            return index.has_path(source, target)
        answer = index.settle(source, target)
        return index.search(source, target) if answer is None else answer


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
