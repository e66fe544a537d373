"""The search behind XLA's `NearestCommonAncestorInstructions` and `...Computations`.

It costs, for each start, the part of the graph that is searched before they meet.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def nearest_common_ancestors(
    starts: list[Node], parents: Callable[[Node], Iterable[Node]]
) -> list[Node]:
    """Whatever breadth-first searches from all `starts`, in lockstep, have reached first.

    If that includes any of the starts, the answer is those alone. This is XLA's
    meaning of "nearest", and not the lowest common ancestor.
    """
    arrivals = dict.fromkeys(starts, 1)
    if len(arrivals) < 2:
        return list(arrivals)
    frontiers = [[start] for start in arrivals]
    visited = [{start} for start in arrivals]
    met: list[Node] = []
    while not met and any(frontiers):
        for search, seen in enumerate(visited):
            frontier, frontiers[search] = frontiers[search], []
            for parent in [parent for node in frontier for parent in parents(node)]:
                if parent not in seen:
                    seen.add(parent)
                    frontiers[search].append(parent)
                    arrivals[parent] = arrivals.get(parent, 0) + 1
                    if arrivals[parent] == len(visited):
                        met.append(parent)
    given = set(starts)
    return [node for node in met if node in given] or met
