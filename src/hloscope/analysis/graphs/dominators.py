"""The dominator tree of an acyclic graph, which answers for `CallGraph::Dominates`.

Without cycles, a node's immediate dominator is the lowest common ancestor of its
predecessors in the tree built so far, so one pass will do. Jump pointers (Myers,
"An applicative random-access stack") find each ancestor in logarithmic time.
"""

from __future__ import annotations

from typing import final

from mypy_extensions import i64


@final
class DominatorTree:
    """Nodes are numbered from 0, and every node without predecessors is a start."""

    def __init__(self, order: list[int], predecessors: list[list[int]]) -> None:
        """`order` holds every node, each after its predecessors."""
        top = len(order)  # a made-up node above all the starts
        self._top: i64 = top
        self._parent = [top] * (top + 1)
        self._jump = [top] * (top + 1)
        self._depth = [0] * (top + 1)
        for node in order:
            sources = predecessors[node]
            parent: i64 = sources[0] if sources else top
            for source in sources:
                parent = self._common_ancestor(parent, source)
            self._attach(node, parent)
        self._size = [1] * (top + 1)
        self._start = [0] * (top + 1)
        self._number(order)

    def parent(self, node: int) -> int | None:
        """The immediate dominator, or `None` if no other node dominates this one."""
        parent = self._parent[node]
        return None if parent == self._top else parent

    def contains(self, outer: int, inner: int) -> bool:
        """Whether `outer` is or dominates `inner`. Constant time."""
        return 0 <= self._start[inner] - self._start[outer] < self._size[outer]

    def _attach(self, node: i64, parent: i64) -> None:
        depth, jump = self._depth, self._jump
        far = jump[parent]
        doubles = depth[parent] - depth[far] == depth[far] - depth[jump[far]]
        self._parent[node] = parent
        depth[node] = depth[parent] + 1
        jump[node] = jump[far] if doubles else parent

    def _common_ancestor(self, a: i64, b: i64) -> i64:
        depth, jump, parent = self._depth, self._jump, self._parent
        if depth[a] < depth[b]:
            a, b = b, a
        while depth[a] > depth[b]:
            a = jump[a] if depth[jump[a]] >= depth[b] else parent[a]
        while a != b:
            step = jump if jump[a] != jump[b] else parent
            a, b = step[a], step[b]
        return a

    def _number(self, order: list[int]) -> None:
        """Give each subtree a run of consecutive numbers."""
        for node in reversed(order):
            self._size[self._parent[node]] += self._size[node]
        taken = [1] * len(self._size)
        for node in order:
            parent = self._parent[node]
            self._start[node] = self._start[parent] + taken[parent]
            taken[parent] += self._size[node]
