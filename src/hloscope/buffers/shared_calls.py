"""Makes a clone of a module in which each call has memory of its own, so that it can be measured.

A computation is in the flattened schedule only once, so all its callers would share one result.
Flattening the call graph tells them apart, but can grow a module without bound. Past a limit,
each `call` of a shared computation becomes one step instead, with one buffer for all that the
callee needs besides its result. That takes linear time, and errs on the high side.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from hloscope.analysis.position import positions_in
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.errors import EditError
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CALL, CONSTANT, CUSTOM_CALL
from hloscope.ir.shape import Shape, array_shape
from hloscope.ir.walks import sites_calling, sites_in

MOST_GROWTH = 200_000
"""How many instructions flattening may add."""


class FlatClone(NamedTuple):
    """A scheduled clone. `condensed` names the computations whose calls became single steps."""

    module: Module
    condensed: tuple[str, ...]


def flat_clone(module: Module) -> FlatClone:
    """Return the clone. Only loops and branches that are shared past the limit stay shared."""
    # Most modules need no clone, and the passes are slow to import.
    from hloscope.passes.flatten import flatten_call_graph
    from hloscope.passes.scheduling.schedule import schedule

    clone = module.clone()
    try:
        flatten_call_graph(clone, limit=MOST_GROWTH)
        is_flat = True
    except EditError:
        is_flat = False
    if not module.is_scheduled:
        schedule(clone)
    if is_flat:
        return FlatClone(clone, ())
    condensed = _condense_shared_calls(clone)
    with suppress(EditError):
        flatten_call_graph(clone, limit=MOST_GROWTH)
    return FlatClone(clone, condensed)


def shared_callees(ranges: LiveRanges) -> list[Computation]:
    """Return the computations that run from several places, but are in the schedule only once."""
    return [
        computation
        for computation in ranges.spans
        if computation.call_site_count > 1
        and sum(site.parent in ranges.spans for site in sites_calling(computation)) > 1
    ]


def _condense_shared_calls(module: Module) -> tuple[str, ...]:
    from hloscope.passes.scheduling.order_cost import OrderCost

    shared = {each for each in module.computations if each.call_site_count > 1}
    in_place = InPlaceRules()
    needs: dict[Computation, int] = {}  # the bytes beyond the parameters
    condensed: dict[str, None] = {}
    for computation in module.post_order():
        for site in list(sites_in(computation)):
            callee = site.called_computations[0]
            if site.opcode is CALL and callee in shared:
                _condense(site, needs[callee])
                condensed[callee.name] = None
        kept = list(positions_in(computation.parameters))  # The caller may still need them.
        cost = OrderCost(computation, needs, kept, in_place)
        instructions = computation.instructions
        constants = sum(each.shape.bytes for each in instructions if each.opcode is CONSTANT)
        most = cost.peak(cost.numbered(instructions))
        needs[computation] = most - cost.parameter_bytes + constants
    return tuple(condensed)


def _condense(call: Instruction, needed_bytes: int) -> None:
    """Replace a call by a custom call that reads the same operands, and a workspace."""
    computation, operands = call.parent, list(call.operands)

    def add(shape: Shape, name: str) -> Instruction:
        target = {"custom_call_target": '"call"'}
        step = computation.add(
            CUSTOM_CALL, shape, operands, name=name, attributes=target, before=call
        )
        unchecked.inherit_metadata(step, call)
        return step

    if (workspace := needed_bytes - call.shape.bytes) > 0:
        operands.append(add(array_shape("u8", [workspace]), f"{call.name}.workspace"))
    result = add(call.shape, f"{call.name}.result")
    computation.replace(call, result)
    unchecked.inherit_name(result, call)
