"""Following one value forwards or backwards through a module, with calls and returns matched.

>>> from hloscope.analysis.values.routes import Routes, Search, in_any_call
>>> module = hloscope.loads('''
... same { ROOT p = f32[] parameter(0) }
... ENTRY main {
...   a = f32[] parameter(0)
...   b = f32[] parameter(1)
...   first = f32[] call(a), to_apply=same
...   second = f32[] call(b), to_apply=same
...   ROOT both = (f32[], f32[]) tuple(first, second)
... }''')
>>> a = hloscope.Position(module.instruction("a"))
>>> [str(each) for each in Search(Routes(), in_any_call([a]), forwards=True).visited_positions()]
['p{}', 'a{}', 'first{}', 'both{0}']

The steps are the edges of `provenance` that keep a value the same, and their inverses.
Unlike `walk_back`, a `Search` needs no limit. It explores each way into a callee once and
remembers the ways out (Reps, Horwitz and Sagiv, "Precise interprocedural dataflow analysis
via graph reachability"), so a callee costs the same however many call stacks reach it.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeAlias

from hloscope.analysis import provenance
from hloscope.analysis.async_chains import AsyncChains, links_from
from hloscope.analysis.position import Position, positions_in
from hloscope.analysis.provenance import SAME_VALUE, EdgeKind, Invocation, calls_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, PARAMETER
from hloscope.ir.walks import control_flow_callees, module_order, users_of

_Step: TypeAlias = tuple[Position, Invocation | None]
"""The next position and, if that is in a callee, the call by which the step enters it."""


class Routes:
    """The steps by which a well-formed module passes values on, in either direction.

    A fusion is one operation: a search that starts inside may leave it, but none enters.
    The forward steps into an instruction are listed when a search first comes next to it.
    """

    def __init__(self) -> None:
        self._chains = AsyncChains()
        self._inverted: set[Instruction] = set()
        self._with_inverted_users: set[Instruction] = set()
        self._forward_steps: dict[Position, list[_Step]] = {}
        self._results: dict[tuple[Invocation, Position], list[Position]] = {}  # by a callee's root

    def steps(self, position: Position, *, forwards: bool) -> Sequence[_Step]:
        """Return the steps from a position that stay in its computation or enter a callee."""
        instruction = position.instruction
        if forwards:
            if instruction not in self._with_inverted_users:
                self._with_inverted_users.add(instruction)
                # A loop is among its own users, since it passes its state to its callees.
                for user in (instruction, *users_of(instruction)):
                    self._invert(user)
            return self._forward_steps.get(position, ())
        if instruction.opcode is PARAMETER:
            return ()
        edges = provenance.sources(position, (), self._chains)
        return [(edge.position, edge.call) for edge in edges if edge.kind in SAME_VALUE]

    def exits(self, call: Invocation, position: Position, *, forwards: bool) -> Sequence[Position]:
        """Return where a position of a callee's root, or backwards a parameter, leads in a call."""
        if forwards:
            self._invert(call.site)
            return self._results.get((call, position), ())
        edges = provenance.sources(position, (call,), self._chains)
        return [edge.position for edge in edges if edge.kind is EdgeKind.PARAMETER]

    def _invert(self, user: Instruction) -> None:
        """List the forward steps into an instruction and its callees, or into its whole chain."""
        if user in self._inverted:
            return
        site = self._chains.start_of(user)
        parts = links_from(site) if site.opcode is ASYNC_START else [user]
        self._inverted.update(parts)
        if user.opcode is PARAMETER:  # whose edges are listed with each site
            return
        for target in positions_in(parts):
            for edge in provenance.sources(target, (), self._chains):
                if edge.call is not None:
                    self._results.setdefault((edge.call, edge.position), []).append(target)
                elif edge.kind in SAME_VALUE:
                    self._forward_steps.setdefault(edge.position, []).append((target, None))
        for number, callee in enumerate(control_flow_callees(site)):
            call = Invocation(site, number)
            for target in positions_in(callee.parameters):
                for argument in self.exits(call, target, forwards=False):
                    self._forward_steps.setdefault(argument, []).append((target, call))


class Activation:
    """One way into a callee, shared by all the calls that took it.

    Each of `callers` is a call and the activation that made it. An activation without
    callers stands for every call of its computation.
    """

    def __init__(self) -> None:
        self.callers: dict[tuple[Activation, Invocation], None] = {}


SearchState: TypeAlias = tuple[Activation, Position]


def in_any_call(positions: Iterable[Position]) -> list[SearchState]:
    """Return the states that start a search at these positions, whoever called them."""
    anywhere = Activation()
    return [(anywhere, position) for position in positions]


def in_call(call: Invocation, position: Position) -> SearchState:
    """Return the state that starts a search in a callee, and leaves it only by this call."""
    activation = Activation()
    activation.callers[Activation(), call] = None
    return activation, position


def in_module_order(positions: Iterable[Position]) -> list[Position]:
    """Return each of the positions once, sorted as they stand in their module."""
    return sorted(set(positions), key=lambda each: (module_order(each.instruction), each.index))


class Search:
    """A search along the flow of values, or against it, which runs on construction.

    The `ends` of one search can start one the other way, which then returns only by the calls
    that the first entered by. A search goes no further from a position where `stop` holds, and
    enters no callee from a position in `skip_callees`.
    """

    def __init__(
        self,
        routes: Routes,
        starts: list[SearchState],
        *,
        forwards: bool,
        stop: Callable[[Position], bool] | None = None,
        skip_callees: Container[Position] = (),
    ) -> None:
        self._routes = routes
        self._forwards = forwards
        self._stop = stop
        self._skip_callees = skip_callees
        self._activations: dict[Position, Activation] = {}  # by the position where each begins
        self._ways_out: dict[Activation, list[Position]] = {}
        self._seen: set[SearchState] = set()
        self._visited: list[SearchState] = []
        # Where the search ended. Going backwards, these are the positions that define the value.
        self.ends: dict[SearchState, None] = {}
        # The sites that consume their callee's result, as a loop does that of its condition.
        self.consumers: dict[Instruction, None] = {}

        for activation, position in starts:
            self._reach(activation, position)
        for activation, position in self._visited:  # grows as positions are reached
            self._visit(activation, position)

    def visited_positions(self) -> list[Position]:
        """Return the positions that the search reached, in the module's order."""
        return in_module_order(position for _, position in self._visited)

    def end_positions(self) -> list[Position]:
        """Return the positions of `ends`, in the module's order."""
        return in_module_order(position for _, position in self.ends)

    def _reach(self, activation: Activation, position: Position) -> None:
        state = (activation, position)
        if state not in self._seen:
            self._seen.add(state)
            self._visited.append(state)

    def _visit(self, activation: Activation, position: Position) -> None:
        if self._stop is not None and self._stop(position):
            self.ends[activation, position] = None
            return
        steps = self._routes.steps(position, forwards=self._forwards)
        for following, call in steps:
            if call is None:
                self._reach(activation, following)
            elif position not in self._skip_callees:
                self._enter(activation, call, following)
        instruction = position.instruction
        if self._forwards:
            if instruction is instruction.parent.root:
                self._leave(activation, position)
        elif instruction.opcode is PARAMETER:
            self._leave(activation, position)
        elif not steps:
            self.ends[activation, position] = None

    def _enter(self, caller: Activation, call: Invocation, inner: Position) -> None:
        if inner not in self._activations:
            self._activations[inner] = Activation()
        activation = self._activations[inner]
        activation.callers[caller, call] = None
        self._reach(activation, inner)
        for way_out in self._ways_out.get(activation, ()):
            self._return(caller, call, way_out)

    def _leave(self, activation: Activation, inner: Position) -> None:
        if activation.callers:
            self._ways_out.setdefault(activation, []).append(inner)
            for caller, call in activation.callers:
                self._return(caller, call, inner)
            return
        calls = calls_of(inner.instruction.parent)
        if not calls:
            self.ends[activation, inner] = None
        for call in calls:
            self._return(activation, call, inner)

    def _return(self, caller: Activation, call: Invocation, inner: Position) -> None:
        exits = self._routes.exits(call, inner, forwards=self._forwards)
        for position in exits:
            self._reach(caller, position)
        if not exits:
            self.ends[caller, inner] = None
            self.consumers[call.site] = None
