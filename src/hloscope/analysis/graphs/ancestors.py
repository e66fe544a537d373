"""The search behind XLA's `NearestCommonAncestorInstructions` and `...Computations`.

Below, node 0 leads to 1 and 2, which both lead to 3.

>>> from hloscope.analysis.graphs.ancestors import nearest_common_ancestors
>>> parents = [[], [0], [0], [1, 2]]
>>> nearest_common_ancestors([1, 2], lambda node: parents[node])
[0]

For each start, it costs the part of the graph that is searched before the searches meet.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def nearest_common_ancestors(
    starts: list[Node], parents: Callable[[Node], Iterable[Node]]
) -> list[Node]:
    """Search breadth first from all `starts` in lockstep, and return the nodes where they meet.

    Those are the first nodes that every search has reached, or none if there are none. If any of
    them are starts, only those are returned. This is XLA's meaning of "nearest", and need not give
    the lowest common ancestor.
    """
    reached_by = dict.fromkeys(starts, 1)  # how many of the searches have reached each node
    if len(reached_by) < 2:
        return list(reached_by)
    frontiers = [[start] for start in reached_by]
    visited = [{start} for start in reached_by]
    met: list[Node] = []
    while not met and any(frontiers):
        for search, seen in enumerate(visited):
            frontier, frontiers[search] = frontiers[search], []
            for parent in [parent for node in frontier for parent in parents(node)]:
                if parent not in seen:
                    seen.add(parent)
                    frontiers[search].append(parent)
                    reached_by[parent] = reached_by.get(parent, 0) + 1
                    if reached_by[parent] == len(visited):
                        met.append(parent)
    given = set(starts)
    return [node for node in met if node in given] or met
