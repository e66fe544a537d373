"""Which computations call which, in what context and how deep: XLA's `CallGraph`.

>>> module = hloscope.loads('''
... plus {
...   a = f32[] parameter(0)
...   b = f32[] parameter(1)
...   ROOT sum = f32[] add(a, b)
... }
... total {
...   items = f32[8] parameter(0)
...   zero = f32[] constant(0)
...   ROOT reduced = f32[] reduce(items, zero), dimensions={0}, to_apply=plus
... }
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[] call(x), to_apply=total
... }''')
>>> graph = hloscope.CallGraph(module)
>>> for node in graph.post_order():
...     print(node, node.context, node.depth)
plus embedded 2
total control_flow 1
main control_flow 0
>>> graph.dominates(module.computation("total"), module.computation("plus"))
True

Building it takes time linear in the computations and call sites, and never looks at instructions
that call nothing. The tables behind `dominates` and `can_reach` are built on first use, in close
to linear time.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Final, TypeVar, final

from mypy_extensions import i64, mypyc_attr

from hloscope.analysis.base import Analysis, thread_set
from hloscope.analysis.graphs.ancestors import nearest_common_ancestors
from hloscope.analysis.graphs.dominators import DominatorTree
from hloscope.analysis.graphs.reachability import DepthFirstWalk
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.editing import ordering
from hloscope.ir.editing.expect import Mistake
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import ASYNC_START, CallContext

Item = TypeVar("Item", bound="Instruction | Computation")


# Nothing that a site or a node holds leads back to it, so the cycle collector can skip them.
@final
@mypyc_attr(acyclic=True)
class CallSite:
    """An instruction that calls computations: XLA's `CallSite`.

    Attributes:
        instruction: The instruction that makes the calls.
        called_computations: What it calls, in XLA's order. A `while` has its body first.
        context: Whether it calls them as control flow or embedded.
    """

    def __init__(self, instruction: Instruction) -> None:
        context = instruction._opcode.call_context
        self.instruction: Final = instruction
        self.called_computations: Final[tuple[Computation, ...]] = instruction._callees
        # An unknown attribute can give any opcode a callee, which then counts as embedded.
        self.context: Final[CallContext] = (
            CallContext.EMBEDDED if context is CallContext.NONE else context
        )

    def __str__(self) -> str:
        callees = ", ".join([callee._name for callee in self.called_computations])
        return f"{self.instruction._name} calls in context {self.context}: {callees}"

    def __repr__(self) -> str:
        return f"<CallSite {self}>"


@final
@mypyc_attr(acyclic=True)
class CallGraphNode:
    """One `computation`, with the calls that it makes and receives: XLA's `CallGraphNode`."""

    def __init__(self, computation: Computation, index: i64) -> None:
        self.computation: Final = computation
        self._index: Final = index
        self._context = CallContext.NONE
        self._depth: i64 = 0
        self._call_sites: tuple[CallSite, ...] = ()
        self._callees: tuple[Computation, ...] = ()
        # Most computations have one call site. A tuple for each would add a quarter to the work.
        self._first_site: CallSite | None = None
        self._all_sites: tuple[CallSite, ...] | None = None  # if there are several
        self._callers: tuple[Computation, ...] = ()
        # These two serve only while the graph is built, where they save a set for each node.
        self._pending_calls: i64 = 0  # calls from nodes whose context and depth are not final
        self._latest_caller: i64 = -1  # the index of the last node that listed this as a callee
        self._site_by_instruction: dict[Instruction, CallSite] | None = None

    def __str__(self) -> str:
        return self.computation._name

    def __repr__(self) -> str:
        return f"<CallGraphNode %{self}: {self._context}, depth {self._depth}>"

    @property
    def context(self) -> CallContext:
        """The context in which the computation is called. Without callers, it is control flow."""
        return self._context

    @property
    def depth(self) -> int:
        """The length of the longest call chain from a computation without callers."""
        return self._depth

    @property
    def call_sites(self) -> tuple[CallSite, ...]:
        """The calls that the computation makes, in order, even those to excluded threads."""
        return self._call_sites

    @property
    def callees(self) -> tuple[Computation, ...]:
        """The computations that this one calls, each once, in the order of their first calls."""
        return self._callees

    @property
    def caller_sites(self) -> tuple[CallSite, ...]:
        """The calls of this computation, in the module's order, once for each time it is named."""
        if self._all_sites is not None:
            return self._all_sites
        return () if self._first_site is None else (self._first_site,)

    @property
    def callers(self) -> tuple[Computation, ...]:
        """The computations that call this one, each once, in the module's order."""
        return self._callers

    def call_site(self, inst: Instruction) -> CallSite | None:
        """Return the call site of `inst`, or `None` if it calls nothing or is not in this node."""
        if self._site_by_instruction is None:
            self._site_by_instruction = {site.instruction: site for site in self._call_sites}
        return self._site_by_instruction.get(inst)

    def _is_async(self) -> bool:
        """Return whether an `async-start` calls this computation."""
        return any(site.instruction._opcode is ASYNC_START for site in self.caller_sites)


@final
class CallGraph(Analysis):
    """The call graph of a module, or of its computations on the given execution threads."""

    def __init__(self, module: Module, *, threads: Iterable[str] | None = None) -> None:
        super().__init__(module)
        included = thread_set(threads)
        self._by_id: list[CallGraphNode | None] = [None] * module._computation_ids
        self._dominators: DominatorTree | None = None
        self._reachability: DepthFirstWalk | None = None
        with collector_paused():
            nodes: list[CallGraphNode] = []
            has_all = not included
            for computation in list(module._computations):
                if has_all or computation._thread in included:
                    node = self._by_id[computation._id] = CallGraphNode(computation, len(nodes))
                    nodes.append(node)
            self._nodes = tuple(nodes)
            self._link()
            self._callers_first = self._set_contexts_and_depths()

    def _link(self) -> None:
        """Fill in the call sites, callees and callers of every node."""
        shared: dict[CallGraphNode, list[CallSite]] = {}
        for node in self._nodes:
            if node.computation._sites:
                self._link_calls_from(node, shared)
        for node, sites in shared.items():
            node._all_sites = tuple(sites)
            if sites[0].instruction._parent is not sites[-1].instruction._parent:
                node._callers = tuple({site.instruction.parent: None for site in sites})

    def _link_calls_from(
        self, caller: CallGraphNode, shared: dict[CallGraphNode, list[CallSite]]
    ) -> None:
        sites = tuple([CallSite(each) for each in _sites_in_order(caller.computation)])
        only_caller: tuple[Computation, ...] = (caller.computation,)
        callees: list[Computation] = []
        for site in sites:
            for called in site.called_computations:
                callee = self._by_id[called._id]
                if callee is None:
                    continue
                if callee._latest_caller != caller._index:
                    callee._latest_caller = caller._index
                    callees.append(called)
                callee._pending_calls += 1
                if callee._first_site is None:
                    callee._first_site = site
                    callee._callers = only_caller
                elif callee._pending_calls == 2:
                    shared[callee] = [callee._first_site, site]
                else:
                    shared[callee].append(site)
        caller._call_sites = sites
        caller._callees = tuple(callees)

    def _set_contexts_and_depths(self) -> list[CallGraphNode]:
        """Visit the nodes in a topological order, callers first, and return that order."""
        order = [node for node in self._nodes if not node._callers]
        for root in order:
            root._context = CallContext.CONTROL_FLOW
        for caller in order:  # grows as callees become ready
            for site in caller._call_sites:
                context = site.context if site.context is CallContext.EMBEDDED else caller._context
                for called in site.called_computations:
                    callee = self._by_id[called._id]
                    if callee is None:
                        continue
                    agrees = callee._context is CallContext.NONE or callee._context is context
                    callee._context = context if agrees else CallContext.BOTH
                    callee._depth = max(callee._depth, caller._depth + 1)
                    callee._pending_calls -= 1
                    if not callee._pending_calls:
                        order.append(callee)
        return order

    def __str__(self) -> str:
        lines = [f"Call graph for module {self._module._name}:"]
        for node in self.nodes:
            lines += [f"Computation {node}:", "  calls:"]
            lines += [f"    {callee._name}" for callee in node._callees]
            lines += ["  called by:", *[f"    {caller._name}" for caller in node._callers]]
            lines += ["  callsites:", *[f"    {site}" for site in node._call_sites]]
        return "\n".join(lines) + "\n"

    def _repr_html_(self) -> str:
        """Return the picture that a notebook shows."""
        from hloscope.render.call_svg import call_graph_svg

        return call_graph_svg(self)

    @property
    def nodes(self) -> tuple[CallGraphNode, ...]:
        """A node for each computation, in the module's order."""
        self._check_fresh()
        return self._nodes

    def node(self, computation: Computation) -> CallGraphNode:
        """Return the node of a computation. It is an error if the graph leaves out its thread."""
        node = self._by_id[self._computation_id(computation)]
        if node is None:
            raise HloError(
                f"%{computation._name} runs on the thread '{computation._thread}', "
                "which this call graph leaves out"
            )
        return node

    def post_order(self, *, unreachable: bool = True) -> tuple[CallGraphNode, ...]:
        """Return the nodes, each after its callees.

        With `unreachable=False`, it lists only those that the entry computation reaches.
        """
        if unreachable:
            walk = self._reachability_index()
        else:
            entry = self._by_id[self._computation_id(self._module.entry)]
            walk = DepthFirstWalk([] if entry is None else [entry._index], self._successors())
        return tuple([self._nodes[index] for index in walk.post_order])

    def calling_instructions(self, computation: Computation) -> tuple[Instruction, ...]:
        """Return the instructions that call `computation`, once for each time that they name it."""
        return tuple([site.instruction for site in self.node(computation).caller_sites])

    @property
    def is_flattened(self) -> bool:
        """Whether no computation that is called as control flow has a second call site.

        As in XLA, the callee of an `async-start` may be shared.
        """
        for node in self.nodes:
            if node._context is CallContext.BOTH:
                return False
            shared = node._context is CallContext.CONTROL_FLOW and len(node.caller_sites) > 1
            if shared and not node._is_async():
                return False
        return True

    def dominates(self, a: Computation, b: Computation) -> bool:
        """Return whether every call chain that reaches `b` passes through `a`.

        Chains start at any computation without callers, so a dead caller counts, as it does in
        XLA. It takes constant time once the dominator tree is built.
        """
        return self._dominator_tree().contains(self.node(a)._index, self.node(b)._index)

    def immediate_dominator(self, computation: Computation) -> Computation | None:
        """Return the nearest other computation that dominates this one, or `None`."""
        index = self._dominator_tree().parent(self.node(computation)._index)
        return None if index is None else self._nodes[index].computation

    def is_nested_in(self, inst: Instruction, computation: Computation) -> bool:
        """Return whether `inst` runs only as part of `computation`, directly or through calls."""
        self._check_fresh()
        return self.dominates(computation, inst.parent)

    def can_reach(self, a: Computation | Mistake, b: Computation | Mistake) -> bool:
        """Return whether `a` is `b` or calls it, however indirectly.

        It usually takes constant time, and at worst visits each computation once.
        """
        if not (isinstance(a, Computation) and isinstance(b, Computation)):
            raise HloError("can_reach() takes computations. For instructions, use Reachability.")
        source, target = self.node(a), self.node(b)
        if source._depth >= target._depth:
            return source is target
        return self._reachability_index().reaches(source._index, target._index)

    def reach_counts(self) -> dict[Computation, int]:
        """Return how many computations each computation can reach, itself included."""
        counts = self._reachability_index().counts()
        return {node.computation: counts[node._index] for node in self._nodes}

    def nearest_ancestors_in_same_computation(
        self, a: Instruction, b: Instruction
    ) -> tuple[Instruction, Instruction] | None:
        """Return the nearest two instructions of one computation that are or call `a` and `b`.

        It is `None` if there are none, or if a computation on the way has several call sites. As
        in XLA, a shared async computation is followed to its first caller.
        """
        self._check_fresh()
        depth_gap = self.node(a.parent)._depth - self.node(b.parent)._depth
        left: Instruction | None = a
        right: Instruction | None = b
        while left is not None and right is not None:
            if not depth_gap and left._parent is right._parent:
                return left, right
            if depth_gap >= 0:
                left = self._sole_caller(left)
            if depth_gap <= 0:
                right = self._sole_caller(right)
            if depth_gap:
                depth_gap += -1 if depth_gap > 0 else 1
        return None

    def nearest_common_ancestors(self, items: Iterable[Item]) -> tuple[Item, ...]:
        """Return where breadth-first searches from all of `items` first meet, if they ever do.

        Computations are searched through their callers. Instructions, which must all be in one
        computation, are searched through their users and control successors.
        """
        self._check_fresh()
        starts = list(items)
        nodes = [self.node(_computation_of(item)) for item in starts]
        for item, node in zip(starts, nodes, strict=True):
            if type(item) is not type(starts[0]):
                raise HloError("an instruction and a computation have no common ancestors")
            if isinstance(item, Instruction) and node is not nodes[0]:
                raise HloError(
                    f"%{starts[0].name} and %{item.name} are in different computations, so they "
                    "have no common ancestors. Try nearest_ancestors_in_same_computation() first."
                )
        return tuple(sorted(nearest_common_ancestors(starts, self._ancestors), key=_sort_key))

    def _ancestors(self, item: Instruction | Computation) -> Iterable[Any]:
        if isinstance(item, Computation):
            return self.node(item)._callers
        return item.users + item.control_successors

    def _sole_caller(self, instruction: Instruction) -> Instruction | None:
        """Return the call site that runs `instruction`, or `None` unless that is unambiguous."""
        node = self.node(instruction.parent)
        if len(node.caller_sites) == 1 or node._is_async():
            return node.caller_sites[0].instruction
        return None

    def _indices(self, computations: Iterable[Computation]) -> list[int]:
        return [self.node(computation)._index for computation in computations]

    def _successors(self) -> list[list[int]]:
        with collector_paused():
            return [self._indices(node._callees) for node in self._nodes]

    def _reachability_index(self) -> DepthFirstWalk:
        self._check_fresh()
        if self._reachability is None:
            roots: list[int] = [node._index for node in self._nodes if not node._callers]
            self._reachability = DepthFirstWalk(roots, self._successors())
        return self._reachability

    def _dominator_tree(self) -> DominatorTree:
        if self._dominators is None:
            with collector_paused():
                order: list[int] = [node._index for node in self._callers_first]
                callers = [self._indices(node._callers) for node in self._nodes]
                self._dominators = DominatorTree(order, callers)
        return self._dominators


def _sites_in_order(computation: Computation) -> list[Instruction]:
    """Return the instructions of `computation` that call something, in its order.

    They are already sorted unless the computation has been edited.
    """
    sites = list(computation._sites)
    for i in range(1, len(sites)):
        if sites[i]._rank < sites[i - 1]._rank:
            return ordering.in_order(sites)
    return sites


def _computation_of(item: Instruction | Computation) -> Computation:
    return item.parent if isinstance(item, Instruction) else item


def _sort_key(item: Instruction | Computation) -> int:
    return item._rank if isinstance(item, Instruction) else item._id
