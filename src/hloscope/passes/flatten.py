"""Give each call site computations of its own, as XLA's `FlattenCallGraph` does.

>>> module = hloscope.loads('''
... f {
...   x = f32[] parameter(0)
...   ROOT y = f32[] negate(x)
... }
... ENTRY main {
...   a = f32[] parameter(0)
...   b = f32[] call(a), to_apply=f
...   ROOT c = f32[] call(b), to_apply=f
... }''')
>>> print(hloscope.passes.flatten_call_graph(module))
cloned %f as %f.1 for %c

The time is linear in the size of the result, which is worked out before anything is copied.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from hloscope.collector import collector_paused
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.walks import sites_calling, sites_in
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.guards import GROWTH_LIMIT, check_growth, requires_consistent_shapes

SiteFilter: TypeAlias = Callable[[Instruction], bool]


@requires_consistent_shapes
def flatten_call_graph(module: Module, *, limit: int = GROWTH_LIMIT) -> Changes:
    """Clone shared computations until each is named once, so that `is_flattened` holds.

    Reducers and other embedded computations are cloned too, as in XLA. The
    result can be exponentially larger; if it would gain more than `limit`
    instructions, this raises `EditError` and changes nothing.
    """
    check_growth("flattening the call graph", unsharing_growth(module, _every_site, limit), limit)
    log = Log()
    unshare_callees(module, _every_site, log)
    return log.result()


def _every_site(site: Instruction) -> bool:
    return True


def unsharing_growth(module: Module, needs_own_callees: SiteFilter, limit: int) -> int:
    """Return how many instructions `unshare_callees` would add. Counting stops past `limit`."""
    copies = dict.fromkeys(module.computations, 0)
    reserved = _reserved(module, needs_own_callees)
    added = 0
    for computation in reversed(module.post_order()):
        count = copies[computation] + (computation in reserved)
        added += (count - 1) * computation.instruction_count
        if added > limit:
            break
        for site in filter(needs_own_callees, sites_in(computation)):
            for callee in site.called_computations:
                copies[callee] += count
    return added


def unshare_callees(module: Module, needs_own_callees: SiteFilter, log: Log) -> None:
    """Clone computations until nothing else names a callee of a site that needs its own.

    A site that names one computation twice, as a conditional may, gets two of it.
    """
    taken = _reserved(module, needs_own_callees)
    # Callers are popped first, so that originals are cloned before they are edited.
    pending = module.post_order()
    with collector_paused():
        while pending:
            for site in list(filter(needs_own_callees, sites_in(pending.pop()))):
                callees = list(site.called_computations)
                for number, callee in enumerate(callees):
                    if callee in taken:
                        callees[number] = clone = unchecked.adopt_copy(module, callee)
                        pending.append(clone)
                        log.change("cloned", callee.name, f"as %{clone.name} for %{site.name}")
                    taken.add(callees[number])
                if tuple(callees) != site.called_computations:
                    site.set_called_computations(callees)


def _reserved(module: Module, needs_own_callees: SiteFilter) -> set[Computation]:
    """Return the computations that stay where they are, so that every such site gets a clone."""
    return {
        computation
        for computation in module.computations
        if computation.is_entry
        or not computation.call_site_count
        or not all(map(needs_own_callees, sites_calling(computation)))
    }
