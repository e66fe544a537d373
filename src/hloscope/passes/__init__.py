"""Functions that edit a module in place and return what they changed."""

from hloscope.passes.changes import Change, Changes, Skip
from hloscope.passes.dead_code.removal import remove_dead_code, remove_dead_loop_state
from hloscope.passes.domains import isolate_domains, remove_domains
from hloscope.passes.flatten import flatten_call_graph
from hloscope.passes.inline import inline_calls
from hloscope.passes.invariants import hoist_loop_invariants
from hloscope.passes.scheduling.schedule import schedule
from hloscope.passes.subexpressions import merge_common_subexpressions
from hloscope.passes.tuples import simplify_tuples

__all__ = [
    "Change",
    "Changes",
    "Skip",
    "flatten_call_graph",
    "hoist_loop_invariants",
    "inline_calls",
    "isolate_domains",
    "merge_common_subexpressions",
    "remove_dead_code",
    "remove_dead_loop_state",
    "remove_domains",
    "schedule",
    "simplify_tuples",
]
