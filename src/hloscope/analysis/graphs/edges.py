"""`Edges`: a graph of numbered nodes, in a form that compiled code walks at native speed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr


@final
@mypyc_attr(acyclic=True)
class Edges:
    """The neighbours of each node, in two flat vectors. Fill it one node after another."""

    def __init__(self, size: i64) -> None:
        self.size: Final = size
        # Where each node's neighbours begin in `targets`, and then where the last node's end.
        self.offsets: Final = vec[i64]([0] * (size + 1))
        self.targets = vec[i64](capacity=2 * size)

    def add(self, neighbour: i64) -> None:
        """Give the present node a neighbour."""
        self.targets = append(self.targets, neighbour)

    def end_node(self, node: i64) -> None:
        """Say that the present node has all its neighbours."""
        self.offsets[node + 1] = len(self.targets)

    def neighbours(self, node: i64) -> vec[i64]:
        """Return a copy of the nodes one edge away."""
        return self.targets[self.offsets[node] : self.offsets[node + 1]]

    def degree(self, node: i64) -> i64:
        """Return how many edges leave a node."""
        return self.offsets[node + 1] - self.offsets[node]

    def opposite(self) -> Edges:
        """Return the edges turned round, with each node's in rising order, by a counting sort."""
        turned = Edges(self.size)
        offsets = turned.offsets
        for target in self.targets:
            offsets[target] += 1
        for node in range(self.size):
            offsets[node + 1] += offsets[node]
        sources = turned.targets = vec[i64]([0] * len(self.targets))
        for node in range(self.size - 1, -1, -1):
            for edge in range(self.offsets[node], self.offsets[node + 1]):
                target = self.targets[edge]
                offsets[target] -= 1
                sources[offsets[target]] = node
        return turned


def edges_from(neighbours: Sequence[Iterable[int]]) -> Edges:
    """Return the edges that lead from each node to its `neighbours`."""
    edges = Edges(len(neighbours))
    for node, row in enumerate(neighbours):
        for neighbour in row:
            edges.add(neighbour)
        edges.end_node(node)
    return edges
