"""The dominator tree of an acyclic graph, which answers for `CallGraph::Dominates`.

Below, node 0 leads to 1 and 2, which both lead to 3.

>>> from hloscope.analysis.graphs.dominators import DominatorTree
>>> tree = DominatorTree(order=[0, 1, 2, 3], predecessors=[[], [0], [0], [1, 2]])
>>> tree.parent(3), tree.contains(0, 3), tree.contains(1, 3)
(0, True, False)

Without cycles, a node's immediate dominator is the lowest common ancestor of its
predecessors in the tree built so far, so one pass will do. Jump pointers (Myers,
"An applicative random-access stack") find each ancestor in logarithmic time.
"""

from __future__ import annotations

from typing import final

from mypy_extensions import i64


@final
class DominatorTree:
    """The dominators of nodes numbered from 0. Every node without predecessors is a start."""

    def __init__(self, order: list[int], predecessors: list[list[int]]) -> None:
        """Build the tree. `order` must list every node, each after all of its predecessors."""
        root = len(order)  # an extra node, which is the parent of all the starts
        self._root: i64 = root
        self._parent = [root] * (root + 1)
        self._jump = [root] * (root + 1)
        self._depth = [0] * (root + 1)
        for node in order:
            before = predecessors[node]
            parent: i64 = before[0] if before else root
            for predecessor in before:
                parent = self._common_ancestor(parent, predecessor)
            self._attach(node, parent)
        # The nodes that `n` dominates have the `_size[n]` pre-order numbers from `_start[n]` on.
        self._size = [1] * (root + 1)
        self._start = [0] * (root + 1)
        self._number_subtrees(order)

    def parent(self, node: int) -> int | None:
        """Return the immediate dominator, or `None` if no other node dominates this one."""
        parent = self._parent[node]
        return None if parent == self._root else parent

    def contains(self, outer: int, inner: int) -> bool:
        """Return whether `outer` is or dominates `inner`, in constant time."""
        return 0 <= self._start[inner] - self._start[outer] < self._size[outer]

    def _attach(self, node: i64, parent: i64) -> None:
        """Add a leaf. Its jump spans the parent's next two jumps if those are equally long."""
        depth, jump = self._depth, self._jump
        far = jump[parent]
        doubles = depth[parent] - depth[far] == depth[far] - depth[jump[far]]
        self._parent[node] = parent
        depth[node] = depth[parent] + 1
        jump[node] = jump[far] if doubles else parent

    def _common_ancestor(self, a: i64, b: i64) -> i64:
        """Return the lowest common ancestor of two nodes of the tree, in logarithmic time."""
        depth, jump, parent = self._depth, self._jump, self._parent
        if depth[a] < depth[b]:
            a, b = b, a
        while depth[a] > depth[b]:
            a = jump[a] if depth[jump[a]] >= depth[b] else parent[a]
        while a != b:
            step = jump if jump[a] != jump[b] else parent
            a, b = step[a], step[b]
        return a

    def _number_subtrees(self, order: list[int]) -> None:
        """Number the nodes in pre-order, so that each subtree has consecutive numbers."""
        for node in reversed(order):
            self._size[self._parent[node]] += self._size[node]
        used = [1] * len(self._size)
        for node in order:
            parent = self._parent[node]
            self._start[node] = self._start[parent] + used[parent]
            used[parent] += self._size[node]
