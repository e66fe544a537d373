"""Giving each call site computations of its own: XLA's `FlattenCallGraph`.

Linear in the size of the result, which is worked out before anything is copied.
"""

from __future__ import annotations

from collections.abc import Callable

from hloscope.collector import collector_paused
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.constraints import GROWTH_LIMIT, check_growth, follows_values


@follows_values
def flatten_call_graph(module: Module, *, limit: int = GROWTH_LIMIT) -> Changes:
    """Clone shared computations until each is named once, so that `is_flattened` holds.

    Reducers and other embedded computations are cloned too, as in XLA. The
    result can be exponentially larger; if it would gain more than `limit`
    instructions, this raises `EditError` and changes nothing.
    """
    check_growth("flattening the call graph", growth(module, _every_site, limit), limit)
    log = Log()
    unshare(module, _every_site, log)
    return log.result()


def _every_site(site: Instruction) -> bool:
    return True


def growth(module: Module, is_possessive: Callable[[Instruction], bool], limit: int) -> int:
    """How many instructions `unshare` would add. Counting stops once it passes `limit`."""
    copies = dict.fromkeys(module.computations, 0)
    reserved = _reserved(module, is_possessive)
    added = 0
    for computation in reversed(module.post_order()):
        count = copies[computation] + (computation in reserved)
        added += (count - 1) * computation.instruction_count
        if added > limit:
            break
        for site in filter(is_possessive, computation._sites):
            for callee in site.called_computations:
                copies[callee] += count
    return added


def unshare(module: Module, is_possessive: Callable[[Instruction], bool], log: Log) -> None:
    """Clone callees until the possessive sites share theirs with no other site or slot."""
    taken = _reserved(module, is_possessive)
    # Callers come first, so that originals are cloned before they are edited.
    pending = module.post_order()
    with collector_paused():
        while pending:
            for site in [site for site in pending.pop()._sites if is_possessive(site)]:
                callees = list(site.called_computations)
                for slot, callee in enumerate(callees):
                    if callee in taken:
                        callees[slot] = clone = unchecked.adopt_copy(module, callee)
                        pending.append(clone)
                        log.change("cloned", callee.name, f"as %{clone.name} for %{site.name}")
                    taken.add(callees[slot])
                if tuple(callees) != site.called_computations:
                    site.set_called_computations(callees)


def _reserved(module: Module, is_possessive: Callable[[Instruction], bool]) -> set[Computation]:
    """The computations whose original no possessive site can have."""
    return {
        computation
        for computation in module.computations
        if computation is module.entry
        or not computation._caller_sites
        or not all(map(is_possessive, computation._caller_sites))
    }
