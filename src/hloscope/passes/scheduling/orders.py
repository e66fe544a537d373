"""Proposes orders of a computation that need little memory, as `DefaultMemoryScheduler` does.

Finding the best order is NP-hard, so several heuristics each propose one and the
cheapest wins. XLA picks one heuristic for the whole module; here each computation
picks its own. No proposal depends on the present order. The cost is O(n log n).
"""

# ruff: noqa: SLF001

from __future__ import annotations

from heapq import heappop, heappush
from typing import Final, final

from mypy_extensions import i64

from hloscope.analysis.graphs.reachability import DepthFirstWalk
from hloscope.ir.opcodes import Flow
from hloscope.passes.scheduling.order_cost import OrderCost

# A result this small costs nothing to keep, and making it may free something large.
_SCALAR_BYTES: Final = 16
_URGENT: Final = 1 << 61


def cheapest_order(cost: OrderCost, present: list[int]) -> list[int]:
    """Return the order with the lowest peak, which is `present` itself unless another beats it."""
    best = present
    lowest = cost.peak(present)
    greedy = _Greedy(cost).run()
    post_order = list(range(len(present)))
    for order in (greedy, _on_demand(cost, greedy), _heaviest_first(cost), post_order):
        peak = cost.peak(order)
        if peak < lowest:
            best = order
            lowest = peak
    return best


@final
class _Greedy:
    """A list scheduler that always runs the ready node that frees most and allocates least.

    Ties go to the one with more users, then to the one that became ready last,
    which finishes one chain before it starts the next.
    """

    def __init__(self, cost: OrderCost) -> None:
        self._cost: Final = cost
        self._predecessors_left: Final = [len(each) for each in cost.predecessors]
        self._gains: Final = [-allocated for allocated in cost.allocated_bytes]
        self._readers_left: Final = list(cost.reader_counts)
        # The XOR of a block's unscheduled readers: when one is left, it is that one.
        self._last_reader: Final = [0] * len(cost.sizes)
        self._stamps: Final = [0] * len(cost.nodes)
        self._clock: i64 = 0
        self._ready: Final[list[tuple[int, int, int, int]]] = []
        for node, reads in enumerate(cost.reads):
            for block in reads:
                self._last_reader[block] ^= node + 1
                if self._readers_left[block] == 1:
                    self._gains[node] += cost.sizes[block]

    def run(self) -> list[int]:
        """Return the order. An instance can run only once."""
        order: list[int] = []
        for node, left in enumerate(self._predecessors_left):
            if not left:
                self._enqueue(node)
        while self._ready:
            _, _, stamp, node = heappop(self._ready)
            if self._stamps[node] == stamp:
                order.append(node)
                self._finish(node)
        return order

    def _enqueue(self, node: int) -> None:
        """Queue the node at its present gain. An earlier entry for it goes stale."""
        cost = self._cost
        self._clock += 1
        stamp = self._stamps[node] = -self._clock
        is_scalar = 0 < cost.allocated_bytes[node] <= _SCALAR_BYTES
        gain = _URGENT if is_scalar else self._gains[node]
        heappush(self._ready, (-gain, -len(cost.successors[node]), stamp, node))

    def _finish(self, node: int) -> None:
        cost = self._cost
        for block in cost.reads[node]:
            self._readers_left[block] -= 1
            self._last_reader[block] ^= node + 1
            last = self._last_reader[block] - 1
            if self._readers_left[block] == 1 and last >= 0:
                self._gains[last] += cost.sizes[block]
                if not self._predecessors_left[last]:
                    self._enqueue(last)
        for successor in cost.successors[node]:
            self._predecessors_left[successor] -= 1
            if not self._predecessors_left[successor]:
                self._enqueue(successor)


def _on_demand(cost: OrderCost, order: list[int]) -> list[int]:
    """Return the same order, except that a node which can free nothing waits until it is needed."""
    starts: list[int] = []
    for node in order:
        freeable = [block for block in cost.reads[node] if not cost.is_never_freed[block]]
        is_tuple = cost.nodes[node]._opcode.flow is Flow.TUPLE
        if (freeable and not is_tuple) or not cost.successors[node]:
            starts.append(node)
    return DepthFirstWalk(starts, cost.predecessors).post_order


def _heaviest_first(cost: OrderCost) -> list[int]:
    """Return a depth-first order that visits first the input with most fan-out and bytes behind."""
    count = len(cost.nodes)
    fan_out: list[int] = []
    weight: list[int] = []
    total = 0
    for node, predecessors in enumerate(cost.predecessors):
        allocated = cost.allocated_bytes[node]
        total += allocated
        own = max(len(cost.successors[node]) - 1, 0) if predecessors or allocated else 0
        # Shared predecessors count once per path, so the sums are capped to stay small.
        fan_out.append(min(count, own + sum([fan_out[needed] for needed in predecessors])))
        weight.append(min(total, allocated + sum([weight[needed] for needed in predecessors])))
    ranked = sorted([(-fan_out[node], -weight[node], node) for node in range(count)])
    predecessors_by_rank: list[list[int]] = [[] for _ in range(count)]
    for _, _, node in ranked:
        for successor in cost.successors[node]:
            predecessors_by_rank[successor].append(node)
    starts = [node for node in range(count) if not cost.successors[node]]
    return DepthFirstWalk(starts, predecessors_by_rank).post_order
