"""Orders instructions to need little memory, as XLA's `HloMemoryScheduler` does.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[] parameter(0)
...   a = f32[1000] broadcast(x), dimensions={}
...   b = f32[1000] broadcast(x), dimensions={}
...   a_cut = f32[10] slice(a), slice={[0:10]}
...   b_cut = f32[10] slice(b), slice={[0:10]}
...   ROOT sum = f32[10] add(a_cut, b_cut)
... }''')
>>> _ = hloscope.passes.schedule(module)
>>> [each.name for each in module.entry.instructions]
['x', 'b', 'b_cut', 'a', 'a_cut', 'sum']

Each computation is scheduled once, callees first, so shared callees need no
flattening and the cost is O(n log n).
"""

from __future__ import annotations

from hloscope.analysis.position import Position, positions_in
from hloscope.analysis.target import is_from_final_stage
from hloscope.analysis.values.aliasing import donations
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CallContext
from hloscope.ir.walks import sites_calling
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.guards import requires_consistent_shapes
from hloscope.passes.scheduling.mark import add_schedule_mark
from hloscope.passes.scheduling.order_cost import OrderCost
from hloscope.passes.scheduling.orders import cheapest_order


@requires_consistent_shapes
def schedule(module: Module) -> Changes:
    """Reorder each computation to lower its peak memory, and mark the module as scheduled.

    Only operands and control edges constrain the order, as in XLA. A computation
    keeps its order unless a cheaper one is found. Fusion bodies and reducers have
    no buffers of their own, and stay as they are.

    A module that had no schedule gains the frontend attribute `hloscope_scheduled`,
    so that no report takes it for one that XLA has compiled.
    """
    log = Log()
    in_place = InPlaceRules()
    callee_bytes: dict[Computation, int] = {}
    new_orders: dict[Computation, list[Instruction]] = {}
    with collector_paused():
        for computation in filter(_has_own_buffers, module.post_order()):
            undonated = _undonated(module) if computation is module.entry else []
            cost = OrderCost(computation, callee_bytes, undonated, in_place)
            present = cost.numbered(computation.instructions)
            order = cheapest_order(cost, present)
            callee_bytes[computation] = cost.peak(order) - cost.parameter_bytes
            if order is not present:
                new_orders[computation] = [cost.nodes[node] for node in order]
    # Costing can raise on an attribute that cannot be read, so the edits come after all of it.
    for computation, instructions in new_orders.items():
        computation.reorder(instructions)
        log.change("reordered", computation.name)
    if not module.is_scheduled:
        if not is_from_final_stage(module):
            add_schedule_mark(module)
        module.is_scheduled = True
        log.change("added", module.name, "is_scheduled=true")
    return log.result()


def _has_own_buffers(computation: Computation) -> bool:
    sites = sites_calling(computation)
    return not sites or any(site.opcode.call_context is CallContext.CONTROL_FLOW for site in sites)


def _undonated(module: Module) -> list[Position]:
    """Return the arguments that stay in memory after their last use."""
    donated = {argument for _, argument in donations(module)}
    positions = positions_in(module.entry.parameters)
    return [position for position in positions if position not in donated]
