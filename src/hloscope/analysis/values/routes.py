"""Following one value from position to position, with calls and returns matched.

`Dataflow` merges all the calls of a computation. A `Walk` does not: what enters
at one call site comes out at that site. Each way into a callee is explored once
and its ways out are remembered (Reps, Horwitz and Sagiv, "Precise interprocedural
dataflow analysis via graph reachability"), so shared callees cost no more.

A `while` position stands for the loop's state at any time: it takes the initial
value and the body's result, and feeds the parameters of the body and the condition.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import Final, TypeAlias, final

from hloscope.analysis import async_chains
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import PARAMETER, Flow, Phase
from hloscope.ir.shape import Index
from hloscope.ir.walks import control_flow_callees

Place: TypeAlias = tuple[Instruction, Index]
"""A position, as a plain pair."""


@final
class _Edges:
    """The steps that can be taken from the positions of one computation, in one direction."""

    def __init__(self) -> None:
        self.along: Final[dict[Place, list[Place]]] = {}
        self.into: Final[dict[Place, list[tuple[Instruction, Place]]]] = {}  # with the site
        self.out_of: Final[dict[tuple[Instruction, Place], list[Place]]] = {}


@final
class _LocalRoutes:
    """Every step that passes a value on in one computation, or between it and its callees."""

    def __init__(self, computation: Computation) -> None:
        self.forwards: Final = _Edges()
        self.backwards: Final = _Edges()
        self._chains: Final = async_chains.AsyncChains()
        for instruction in computation.instructions:
            opcode = instruction._opcode
            if opcode.forwarding is not None or opcode.flow is not Flow.COMPUTE:
                self._add(instruction, opcode.flow)

    def _add(self, user: Instruction, flow: Flow) -> None:
        operands = user._operands
        if flow is Flow.TUPLE:
            for index in user._shape.indices[1:]:
                self._step((operands[index[0]], index[1:]), (user, index))
        elif flow is Flow.ELEMENT:
            for index in user._shape.indices:
                self._step((operands[0], (user._number, *index)), (user, index))
        elif flow in (Flow.COPY, Flow.BITCAST, Flow.FORWARD, Flow.WHILE):
            for index in user._shape.indices[1 if flow is Flow.COPY else 0 :]:
                self._step((operands[0], index), (user, index))
        if user._opcode.phase is not Phase.WHOLE:
            self._add_asynchronous(user)
        elif flow is Flow.WHILE:
            self._return(user, user._callees[0])
            for callee in control_flow_callees(user):
                self._pass(user, user, callee._parameters[0])
        elif flow is Flow.CONDITIONAL:
            for branch, operand in zip(control_flow_callees(user), operands[1:], strict=True):
                self._pass(user, operand, branch._parameters[0])
                self._return(user, branch)
        elif flow is Flow.CALL or flow is Flow.FUSION:
            for operand, parameter in zip(operands, user._callees[0]._parameters, strict=False):
                self._pass(user, operand, parameter)
            self._return(user, user._callees[0])

    def _add_asynchronous(self, part: Instruction) -> None:
        start = self._chains.start_of(part)
        wrapped = self._chains.wrapped_by(part)
        if wrapped is not None:
            for number, operand in self._chains.bound_here(part):
                for parameter in wrapped._parameters[number : number + 1]:
                    self._pass(start, operand, parameter)
        for index in part._shape.indices:
            source = self._chains.source_of(part, index)
            if source is None:
                continue
            place = (source.instruction, source.index)
            if source.instruction._parent is wrapped:
                _cross(self.backwards, self.forwards, start, (part, index), place)
            else:
                self._step(place, (part, index))

    def _step(self, source: Place, target: Place) -> None:
        self.forwards.along.setdefault(source, []).append(target)
        self.backwards.along.setdefault(target, []).append(source)

    def _pass(self, site: Instruction, argument: Instruction, parameter: Instruction) -> None:
        for index in argument._shape.indices:
            _cross(self.forwards, self.backwards, site, (argument, index), (parameter, index))

    def _return(self, site: Instruction, callee: Computation) -> None:
        for index in site._shape.indices:
            _cross(self.backwards, self.forwards, site, (site, index), (callee.root, index))


def _cross(inward: _Edges, outward: _Edges, site: Instruction, outer: Place, inner: Place) -> None:
    # A fusion is one operation: a walk that starts inside may leave it, but none enters.
    if site._opcode.flow is not Flow.FUSION:
        inward.into.setdefault(outer, []).append((site, inner))
    outward.out_of.setdefault((site, inner), []).append(outer)


@final
class Routes:
    """The steps of a well-formed module, listed for each computation when a walk first needs it."""

    def __init__(self) -> None:
        self._local: Final[dict[Computation, _LocalRoutes]] = {}

    def edges(self, instruction: Instruction, forwards: bool) -> _Edges:
        computation = instruction.parent
        if computation not in self._local:
            self._local[computation] = _LocalRoutes(computation)
        local = self._local[computation]
        return local.forwards if forwards else local.backwards


@final
class Frame:
    """One way into a callee, and the sites that took it."""

    def __init__(self) -> None:
        self.callers: Final[dict[tuple[Frame, Instruction], None]] = {}


@final
class Walk:
    """A search along the flow of values, or against it.

    From a frame without callers it returns to every site. The `ends` of one walk can start
    one the other way, which then returns only where the first entered. It goes no
    further from a place where `stop` holds, and enters no callee from one in `unchanged`.
    """

    def __init__(
        self,
        routes: Routes,
        starts: list[tuple[Frame, Place]],
        *,
        forwards: bool,
        stop: Callable[[Place], bool] | None = None,
        unchanged: Container[Place] = (),
    ) -> None:
        self._routes: Final = routes
        self._forwards: Final = forwards
        self._stop: Final = stop
        self._unchanged: Final = unchanged
        self._frames: Final[dict[Place, Frame]] = {}
        self._exits: Final[dict[Frame, list[Place]]] = {}  # the ways out that each leads to
        self._pending: Final[list[tuple[Frame, Place]]] = []
        self.visited: Final[dict[tuple[Frame, Place], None]] = {}
        # Where it ended: going backwards, these are the places that make the value.
        self.ends: Final[dict[tuple[Frame, Place], None]] = {}
        # Sites that consume their callee's result, as a loop does its condition's.
        self.consumers: Final[dict[Instruction, None]] = {}

        for frame, place in starts:
            self._reach(frame, place)
        for frame, place in self._pending:  # grows as places are reached
            self._visit(frame, place)

    def _reach(self, frame: Frame, place: Place) -> None:
        if (frame, place) not in self.visited:
            self.visited[frame, place] = None
            self._pending.append((frame, place))

    def _visit(self, frame: Frame, place: Place) -> None:
        instruction = place[0]
        if self._stop is not None and self._stop(place):
            self.ends[frame, place] = None
            return
        edges = self._routes.edges(instruction, self._forwards)
        for following in edges.along.get(place, []):
            self._reach(frame, following)
        if place not in self._unchanged:
            for site, inner in edges.into.get(place, []):
                self._enter(frame, site, inner)
        if self._forwards:
            if instruction is instruction.parent.root:
                self._leave(frame, place)
        elif instruction._opcode is PARAMETER:
            self._leave(frame, place)
        elif place not in edges.along and place not in edges.into:
            self.ends[frame, place] = None

    def _enter(self, caller: Frame, site: Instruction, inner: Place) -> None:
        if inner not in self._frames:
            self._frames[inner] = Frame()
        frame = self._frames[inner]
        frame.callers[caller, site] = None
        self._reach(frame, inner)
        for way_out in self._exits.get(frame, []):
            self._come_out(caller, site, way_out)

    def _leave(self, frame: Frame, place: Place) -> None:
        if frame.callers:
            self._exits.setdefault(frame, []).append(place)
            for caller, site in frame.callers:
                self._come_out(caller, site, place)
            return
        sites = place[0].parent.call_sites
        if not sites:
            self.ends[frame, place] = None
        for site in sites:
            self._come_out(frame, site, place)

    def _come_out(self, frame: Frame, site: Instruction, inner: Place) -> None:
        outside = self._routes.edges(site, self._forwards).out_of.get((site, inner), [])
        for place in outside:
            self._reach(frame, place)
        if not outside:
            self.ends[frame, inner] = None
            self.consumers[site] = None
