"""Ordering instructions to need little memory: XLA's `HloMemoryScheduler`.

Each computation is scheduled once, callees first, so shared callees need no
flattening and the cost is O(n log n).
"""

from __future__ import annotations

from hloscope.analysis.position import Position, positions_in
from hloscope.analysis.values.aliasing import donations
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CallContext
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.constraints import follows_values
from hloscope.passes.scheduling.order_cost import OrderCost
from hloscope.passes.scheduling.orders import cheapest_order


@follows_values
def schedule(module: Module) -> Changes:
    """Reorder each computation to lower its peak memory, and mark the module as scheduled.

    Only operands and control edges constrain the order, as in XLA. A computation
    keeps its order unless a cheaper one is found. Fusion bodies and reducers have
    no buffers of their own, and stay as they are.
    """
    log = Log()
    in_place = InPlaceRules()
    callee_bytes = [0] * module._computation_ids
    with collector_paused():
        for computation in filter(_holds_buffers, module.post_order()):
            kept = _undonated(module) if computation is module.entry else []
            cost = OrderCost(computation, callee_bytes, kept, in_place)
            present = cost.numbered(computation.instructions)
            order = cheapest_order(cost, present)
            callee_bytes[computation._id] = cost.peak(order) - cost.parameter_bytes
            if order is not present:
                computation.reorder([cost.nodes[node] for node in order])
                log.change("reordered", computation.name)
    if not module.is_scheduled:
        module.is_scheduled = True
        log.change("added", module.name, "is_scheduled=true")
    return log.result()


def _holds_buffers(computation: Computation) -> bool:
    sites = computation._caller_sites
    return not sites or any(site.opcode.call_context is CallContext.CONTROL_FLOW for site in sites)


def _undonated(module: Module) -> list[Position]:
    """The arguments that stay in memory after their last use."""
    donated = {argument for _, argument in donations(module)}
    positions = positions_in(module.entry.parameters)
    return [position for position in positions if position not in donated]
