"""The passes that can be run by name, as `hloscope rewrite --passes` runs them."""

from __future__ import annotations

from collections.abc import Callable

from hloscope.ir.module import Module
from hloscope.passes.changes import Changes
from hloscope.passes.dead_code.removal import remove_dead_code, remove_dead_loop_state
from hloscope.passes.domains import isolate_domains, remove_domains
from hloscope.passes.flatten import flatten_call_graph
from hloscope.passes.inline import inline_calls
from hloscope.passes.invariants import hoist_loop_invariants
from hloscope.passes.scheduling.schedule import schedule
from hloscope.passes.subexpressions import merge_common_subexpressions
from hloscope.passes.tuples import simplify_tuples

PASSES: dict[str, Callable[[Module], Changes]] = {
    "flatten-call-graph": flatten_call_graph,
    "hoist-loop-invariants": hoist_loop_invariants,
    "inline-calls": inline_calls,
    "isolate-domains": isolate_domains,
    "merge-common-subexpressions": merge_common_subexpressions,
    "remove-dead-code": remove_dead_code,
    "remove-dead-loop-state": remove_dead_loop_state,
    "remove-domains": remove_domains,
    "schedule": schedule,
    "simplify-tuples": simplify_tuples,
}
