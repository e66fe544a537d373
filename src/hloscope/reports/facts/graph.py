"""The sections of the facts document on calls, domains and liveness."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from hloscope.analysis.base import Rules
from hloscope.analysis.cache import Analyses
from hloscope.analysis.calls.call_graph import CallGraph, CallGraphNode
from hloscope.analysis.domains.domain_map import Domain
from hloscope.analysis.domains.metadata import sides_of
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction


def call_counts(analyses: Analyses, rules: Rules) -> dict[str, Any]:
    """Count the references that each computation makes and receives."""
    return {
        computation.name: {
            "callees": {callee.name: count for callee, count in computation.callees.items()},
            "callers": {caller.name: count for caller, count in computation.callers.items()},
        }
        for computation in analyses.module.computations
    }


def call_graph(analyses: Analyses, rules: Rules) -> dict[str, Any]:
    """Describe the call graph over all threads."""
    return call_graph_facts(analyses.call_graph())


def call_graph_facts(graph: CallGraph) -> dict[str, Any]:
    """Return the `call_graph` section for a graph that may be limited to some threads."""
    reachable = set(graph.post_order(unreachable=False))
    reach_counts = graph.reach_counts()
    return {
        "is_flattened": graph.is_flattened,
        "post_order": [node.computation.name for node in graph.post_order()],
        "unreachable": _names(node.computation for node in graph.nodes if node not in reachable),
        "nodes": {
            node.computation.name: _node(graph, node, reach_counts[node.computation])
            for node in graph.nodes
        },
    }


def _node(graph: CallGraph, node: CallGraphNode, reach_count: int) -> dict[str, Any]:
    dominator = graph.immediate_dominator(node.computation)
    return {
        "context": str(node.context),
        "depth": node.depth,
        "callers": _names(node.callers),
        "callees": _names(node.callees),
        "call_sites": {
            site.instruction.name: {
                "context": str(site.context),
                "calls": [callee.name for callee in site.called_computations],
            }
            for site in node.call_sites
        },
        "caller_sites": _names(site.instruction for site in node.caller_sites),
        "immediate_dominator": None if dominator is None else dominator.name,
        "reach_count": reach_count,
    }


def domains(analyses: Analyses, rules: Rules) -> list[dict[str, Any]]:
    """List every domain of the module, of all kinds."""
    return [
        {
            "computation": domain.computation.name,
            "instructions": [instruction.name for instruction in domain.instructions],
            "enter": _names(domain.enter),
            "exit": _names(domain.exit),
            "metadata_class": _metadata_class(domain),
        }
        for domain in analyses.domain_map().domains
    ]


def _metadata_class(domain: Domain) -> int | None:
    """Return the metadata id, unless the domain is empty or its boundaries disagree on it."""
    deciding = {sides_of(boundary)[1] for boundary in domain.enter}
    deciding = deciding or {sides_of(boundary)[0] for boundary in domain.exit}
    return domain.metadata_id if domain.instructions and len(deciding) < 2 else None


def liveness(analyses: Analyses, rules: Rules) -> dict[str, list[list[int]]]:
    """List the dead indices of each instruction that has any."""
    dead: dict[str, list[list[int]]] = {}
    for position in analyses.liveness(rules=rules).dead_positions():
        dead.setdefault(position.instruction.name, []).append(list(position.index))
    return dead


def _names(items: Iterable[Instruction | Computation]) -> list[str]:
    return sorted(item.name for item in items)
