"""Where the value at a position comes from: one step back, or as far as it goes.

>>> from hloscope.analysis.provenance import SAME_VALUE, EdgeKind, sources, walk_back
>>> module = hloscope.loads('''
... wrap {
...   p = f32[8] parameter(0)
...   ROOT t = (f32[8]) tuple(p)
... }
... ENTRY main {
...   x = f32[8] parameter(0)
...   copied = f32[8] copy(x)
...   wrapped = (f32[8]) call(copied), to_apply=wrap
...   ROOT y = f32[8] get-tuple-element(wrapped), index=0
... }''')
>>> y = hloscope.Position(module.entry.root)
>>> sources(y)
[<FlowEdge ELEMENT %wrapped{0}>]
>>> walk = walk_back(y, follow=SAME_VALUE, limit=100)
>>> [str(visit.position) for visit in walk.visited]
['y{}', 'wrapped{0}', 't{0}', 'p{}', 'copied{}']
>>> walk_back(y, follow=SAME_VALUE | {EdgeKind.COPY}, limit=100).ends[0].position
<Position %x{}>

Each edge has a kind, and a caller follows the kinds that suit its question. Unlike
`Dataflow`, this builds no tables, so a question costs only the steps that it takes, and a
value that enters a shared computation by one call comes out by the same call.

A `while` position stands for the loop's state at any time. It comes from the initial value
and from the body's result, and the parameters of the body and the condition come from it.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import Final, NamedTuple, TypeAlias, final

from hloscope.analysis.async_chains import AsyncChains
from hloscope.analysis.position import Position
from hloscope.analysis.prefetches import sliced_array
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BITCAST, COPY_START, CUSTOM_CALL, OPCODES, Flow, Opcode, Phase
from hloscope.ir.shape import Index, shape_at
from hloscope.ir.walks import own_callee_count


class EdgeKind(Enum):
    """How a position gets its value from its source."""

    TUPLE = auto()
    """An element of a `tuple` comes from the operand."""
    ELEMENT = auto()
    """A `get-tuple-element` comes from the element that it picks."""
    BITCAST = auto()
    """The same memory is seen with another shape."""
    FORWARD = auto()
    """Operand 0 comes out unchanged, as do the elements of a tuple that is copied."""
    PARAMETER = auto()
    """A parameter comes from the argument of a call, or from the state of a loop."""
    CALL = auto()
    """The result of a `call` comes from the root of its callee."""
    BRANCH = auto()
    """The result of a `conditional` comes from the root of a branch."""
    LOOP_ENTRY = auto()
    """The state of a loop comes from its initial value."""
    LOOP_BACK = auto()
    """The state of a loop comes from the root of its body."""
    ASYNC = auto()
    """A part of an asynchronous operation hands on an operand or a result."""
    FUSION = auto()
    """The result of a `fusion` comes from the root of the fused computation."""
    COPY = auto()
    """A `copy`, a `copy-start` or a sliced prefetch makes a new value with the same contents."""
    REARRANGE = auto()
    """The result is all or part of operand 0, in another order, shape or type."""
    COMPUTE = auto()
    """The source works the value out, as a `reduce` does the parameters of its reducer."""


EdgeKinds: TypeAlias = frozenset[EdgeKind]

TUPLES: Final = frozenset([EdgeKind.TUPLE, EdgeKind.ELEMENT])
"""The edges that pack and unpack tuples."""

VIEWS: Final = TUPLES | {EdgeKind.BITCAST, EdgeKind.FORWARD}
"""The edges of the instructions that only refer to their operands' memory, and run no code."""

NO_WORK: Final = VIEWS | {EdgeKind.ASYNC}
"""Those, and the edges of an update or a done, whose work is counted at the start."""

SAME_VALUE: Final = NO_WORK | {
    EdgeKind.PARAMETER,
    EdgeKind.CALL,
    EdgeKind.BRANCH,
    EdgeKind.LOOP_ENTRY,
    EdgeKind.LOOP_BACK,
}
"""The edges along which `Dataflow` sees one and the same value."""

SAME_DATA: Final = SAME_VALUE | {EdgeKind.COPY, EdgeKind.FUSION, EdgeKind.REARRANGE}
"""The edges along which data is moved, reordered, cut or cast, but nothing is computed from it."""


class Invocation(NamedTuple):
    """One call of a computation, which is `site.called_computations[callee_number]`."""

    site: Instruction
    callee_number: int


CallStack: TypeAlias = tuple[Invocation, ...]
"""The calls that were entered to reach a position, outermost first."""


@final
class FlowEdge:
    """One step back, to `position` under `call_stack`. `call` is what it enters or leaves."""

    def __init__(
        self,
        kind: EdgeKind,
        position: Position,
        call_stack: CallStack,
        call: Invocation | None = None,
    ) -> None:
        self.kind: Final = kind
        self.position: Final = position
        self.call_stack: Final = call_stack
        self.call: Final = call

    def __repr__(self) -> str:
        return f"<FlowEdge {self.kind.name} %{self.position}>"


class Visit(NamedTuple):
    """A position that a walk reached, and the calls that it was then inside."""

    position: Position
    call_stack: CallStack


class Walk(NamedTuple):
    """What `walk_back` found. Both lists have the nearest positions first."""

    visited: list[Visit]
    ends: list[Visit]
    """The visits that have no source, or have one of a kind that was not followed."""
    hit_limit: bool
    """Whether some sources were left out, so that there may be more ends."""


def passes_on(opcode: Opcode, through: EdgeKinds) -> bool:
    """Return whether an opcode does nothing but pass values on, along edges of these kinds.

    The later parts of an asynchronous operation do, since its start stands for the work.
    For an opcode that calls a computation, what the callee does is not considered.
    """
    kinds = _KINDS_BY_OPCODE.get(opcode.name)
    return kinds is not None and kinds <= through


def writes_result(opcode: Opcode) -> bool:
    """Return whether an opcode writes its own result: it is no view, parameter or control flow."""
    flow = opcode.flow
    return flow is Flow.COMPUTE or flow is Flow.FUSION or flow is Flow.COPY


def behind_bitcasts(instruction: Instruction) -> Instruction:
    """Return what a chain of bitcasts is a view of, or the instruction if it is no bitcast."""
    while instruction._opcode is BITCAST:
        instruction = instruction._operands[0]
    return instruction


def sources(
    position: Position, call_stack: CallStack = (), chains: AsyncChains | None = None
) -> list[FlowEdge]:
    """Return the edges to where a position gets its value, or none if it is computed there.

    A parameter leads out by the last call of `call_stack` or, if that is empty, by every
    call of its computation. A step costs the size of its answer. In an asynchronous chain
    it also costs the length of the chain, unless the steps share one `chains`.
    """
    instruction, index = position.instruction, position.index
    opcode, operands = instruction._opcode, instruction._operands
    flow = opcode.flow
    if flow is Flow.ELEMENT:
        return [_edge(EdgeKind.ELEMENT, operands[0], (instruction._number, *index), call_stack)]
    if flow is Flow.TUPLE:
        if not index or index[0] >= len(operands):
            return []
        return [_edge(EdgeKind.TUPLE, operands[index[0]], index[1:], call_stack)]
    if flow is Flow.PARAMETER:
        return _parameter_sources(position, call_stack, chains)
    if opcode.phase is not Phase.WHOLE:
        return _async_sources(position, call_stack, chains or AsyncChains())
    if opcode is CUSTOM_CALL:
        fetched = sliced_array(instruction)
        return [] if fetched is None else [_edge(EdgeKind.COPY, fetched, index, call_stack)]
    if flow is Flow.COMPUTE:
        return (
            [_edge(EdgeKind.REARRANGE, operands[0], index, call_stack)] if opcode.rearranges else []
        )
    if flow is Flow.BITCAST:
        return [_edge(EdgeKind.BITCAST, operands[0], index, call_stack)]
    if flow is Flow.COPY and not index:
        return [_edge(EdgeKind.COPY, operands[0], index, call_stack)]
    if flow is Flow.FORWARD or flow is Flow.COPY:
        return [_edge(EdgeKind.FORWARD, operands[0], index, call_stack)]
    if flow is Flow.WHILE:
        back = _into_callee(EdgeKind.LOOP_BACK, Invocation(instruction, 0), index, call_stack)
        return [back, _edge(EdgeKind.LOOP_ENTRY, operands[0], index, call_stack)]
    if flow is Flow.CONDITIONAL:
        return [
            _into_callee(EdgeKind.BRANCH, Invocation(instruction, number), index, call_stack)
            for number in range(len(operands) - 1)
        ]
    kind = EdgeKind.FUSION if flow is Flow.FUSION else EdgeKind.CALL
    return [_into_callee(kind, Invocation(instruction, 0), index, call_stack)]


def walk_back(
    start: Position,
    call_stack: CallStack = (),
    *,
    follow: EdgeKinds,
    limit: int,
    step: Callable[[Position, CallStack], list[FlowEdge]] = sources,
) -> Walk:
    """Search breadth first from `start`, along the edges whose kind is in `follow`.

    It visits at most `limit` positions, counting one again for each call stack that reaches
    it. To drop or add single edges, pass a `step` that wraps `sources`.
    """
    visited = [Visit(start, call_stack)]
    seen = set(visited)
    ends: list[Visit] = []
    hit_limit = False
    for visit in visited:  # grows as sources are found
        edges = step(visit.position, visit.call_stack)
        followed = [Visit(edge.position, edge.call_stack) for edge in edges if edge.kind in follow]
        if not edges or len(followed) < len(edges):
            ends.append(visit)
        for source in followed:
            if source in seen:
                continue
            if len(visited) < limit:
                seen.add(source)
                visited.append(source)
            else:
                hit_limit = True
    return Walk(visited, ends, hit_limit)


def calls_of(computation: Computation) -> list[Invocation]:
    """Return every call of a computation. A site that names it twice makes two calls."""
    return [
        Invocation(site, number)
        for site in computation._caller_sites
        for number, callee in enumerate(site._callees)
        if callee is computation
    ]


def _edge(kind: EdgeKind, source: Instruction, index: Index, call_stack: CallStack) -> FlowEdge:
    return FlowEdge(kind, Position(source, index), call_stack)


def _into_callee(kind: EdgeKind, call: Invocation, index: Index, call_stack: CallStack) -> FlowEdge:
    root = call.site._callees[call.callee_number].root
    return FlowEdge(kind, Position(root, index), (*call_stack, call), call)


def _parameter_sources(
    position: Position, call_stack: CallStack, chains: AsyncChains | None
) -> list[FlowEdge]:
    parameter = position.instruction
    outer = call_stack[:-1]
    edges: list[FlowEdge] = []
    for call in [call_stack[-1]] if call_stack else calls_of(parameter.parent):
        arguments = _arguments(call, parameter._number, chains)
        for argument in arguments:
            edges.append(
                FlowEdge(EdgeKind.PARAMETER, Position(argument, position.index), outer, call)
            )
        if not arguments:
            edges.append(FlowEdge(EdgeKind.COMPUTE, Position(call.site), outer, call))
    return edges


def _arguments(call: Invocation, number: int, chains: AsyncChains | None) -> list[Instruction]:
    """Return what a call passes as one parameter, or nothing if it passes no operand as it is."""
    site = call.site
    flow = site._opcode.flow
    if call.callee_number >= own_callee_count(site):  # only an unknown attribute names the callee
        return []
    if flow is Flow.CALL or flow is Flow.FUSION:
        return site._operands[number : number + 1]
    if flow is Flow.WHILE:
        return [site]
    if flow is Flow.CONDITIONAL:
        return [site._operands[call.callee_number + 1]]
    if flow is Flow.ASYNC_START:
        return (chains or AsyncChains()).arguments(site, number)
    return []


def _async_sources(
    position: Position, call_stack: CallStack, chains: AsyncChains
) -> list[FlowEdge]:
    part, index = position.instruction, position.index
    if shape_at(part._shape, index) is None:  # only a malformed module leads here
        return []
    if part._opcode is COPY_START and index and index[0] == 0:
        return [_edge(EdgeKind.COPY, part._operands[0], index[1:], call_stack)]
    source = chains.source_of(part, index)
    if source is None:
        return []
    if source.instruction._parent is part._parent:
        return [FlowEdge(EdgeKind.ASYNC, source, call_stack)]
    return [
        _into_callee(EdgeKind.ASYNC, Invocation(chains.start_of(part), 0), source.index, call_stack)
    ]


_KINDS_BY_FLOW: Final = {
    Flow.TUPLE: [EdgeKind.TUPLE],
    Flow.ELEMENT: [EdgeKind.ELEMENT],
    Flow.BITCAST: [EdgeKind.BITCAST],
    Flow.FORWARD: [EdgeKind.FORWARD],
    Flow.PARAMETER: [EdgeKind.PARAMETER],
    Flow.CALL: [EdgeKind.CALL],
    Flow.CONDITIONAL: [EdgeKind.BRANCH],
    Flow.WHILE: [EdgeKind.LOOP_ENTRY, EdgeKind.LOOP_BACK],
    Flow.ASYNC_START: [EdgeKind.ASYNC, EdgeKind.CALL],
    Flow.FUSION: [EdgeKind.FUSION],
    Flow.COPY: [EdgeKind.COPY],
}


def _kinds_of(opcode: Opcode) -> list[EdgeKind]:
    """Return the kinds of edge that account for all that an opcode does."""
    if opcode.is_continuation:
        return [EdgeKind.ASYNC]
    if opcode is COPY_START:
        return [EdgeKind.ASYNC, EdgeKind.COPY]
    if opcode.rearranges:
        return [EdgeKind.REARRANGE]
    return _KINDS_BY_FLOW.get(opcode.flow, [EdgeKind.COMPUTE])


_KINDS_BY_OPCODE: Final = {name: frozenset(_kinds_of(row)) for name, row in OPCODES.items()}
