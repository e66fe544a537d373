"""`calls`: which instruction calls which computation, and in which context."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.calls.call_graph import CallGraphNode, CallSite
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources
from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL
from hloscope.ir.walks import reached_from, with_all_callers
from hloscope.reports.common.base import Report
from hloscope.reports.common.subject import analyses_of, marked


@dataclass(frozen=True)
class Call:
    """One reference from an instruction to a computation. A `while` makes two."""

    caller: str
    """The computation that holds the instruction."""
    instruction: str
    opcode: str
    role: str
    """`body`, `condition`, `branch 2` or the like. It is empty if the opcode has no such roles."""
    context: str
    """`control_flow`, or `embedded` if the callee is part of one operation, as a reducer is."""
    callee: str
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class CalledComputation:
    """One computation, as a node of the call graph."""

    name: str
    context: str
    """How it is called: `control_flow`, `embedded` or `both`."""
    depth: int
    """The length of the longest chain of calls to it. It is 0 if nothing calls it."""
    thread: str
    """Its execution thread, which is usually `main`."""
    instructions: int
    """The number of its own instructions, without those of its callees."""
    is_reachable: bool
    """Whether it is the entry, or some chain of calls leads to it from there."""


@dataclass(frozen=True)
class CallsReport(Report):
    """What `calls` returns: the call graph as flat lists, callers before callees."""

    module: str
    entry: str
    focus: str | None
    """The computation that was asked about, or `None` for the whole graph.

    With a focus, the lists have only what leads to it or away from it.
    """
    is_flattened: bool
    """Whether no computation that is called as control flow has a second call site."""
    computations: tuple[CalledComputation, ...]
    calls: tuple[Call, ...]


def calls(
    source: object,
    name: str | None = None,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
) -> CallsReport:
    """List a module's call graph, or the part above and below the computation `name`."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    graph = analyses.call_graph()
    focus = None if name is None else _computation_named(loaded, name)
    with collector_paused():
        nodes = graph.post_order()[::-1]
        above: set[Computation] = set()
        below = set(loaded.computations)
        if focus is not None:
            above, below = with_all_callers([focus]), {focus, *reached_from(focus)}
        reachable = set(graph.post_order(unreachable=False))
        shown = [node for node in nodes if node.computation in above or node.computation in below]
        report = CallsReport(
            module=loaded.name,
            entry=loaded.entry.name,
            focus=None if focus is None else focus.name,
            is_flattened=graph.is_flattened,
            computations=tuple(_computation(node, node in reachable) for node in shown),
            calls=tuple(
                _call(site, number, cached_sources(analyses))
                for node in shown
                for site in node.call_sites
                for number, callee in enumerate(site.called_computations)
                if node.computation in below or callee in above
            ),
        )
    return marked(report, loaded)


def _computation_named(module: Module, name: str) -> Computation:
    """Return the computation of this name, or else the one with an instruction of this name."""
    found = module.find(name)
    if isinstance(found, Instruction) and all(c.name != found.name for c in module.computations):
        return found.parent
    return module.computation(name)


def _computation(node: CallGraphNode, is_reachable: bool) -> CalledComputation:
    computation = node.computation
    return CalledComputation(
        name=computation.name,
        context=str(node.context),
        depth=node.depth,
        thread=computation.thread,
        instructions=computation.instruction_count,
        is_reachable=is_reachable,
    )


def _call(site: CallSite, number: int, sources: SourceFinder) -> Call:
    instruction = site.instruction
    roles = instruction.opcode.callee_attributes
    role = roles[number] if len(roles) > 1 and number < len(roles) else ""
    return Call(
        caller=instruction.parent.name,
        instruction=instruction.name,
        opcode=instruction.opcode.name,
        role=f"branch {number}" if instruction.opcode is CONDITIONAL else role,
        context=str(site.context),
        callee=site.called_computations[number].name,
        sources=sources(instruction),
    )
