"""`Analyses`: the analyses of one module, each built once, as LLVM's analysis managers hold them.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[8] negate(x)
... }''')
>>> analyses = hloscope.Analyses(module)
>>> graph, dataflow = analyses.call_graph(), analyses.dataflow()
>>> module.entry.root = module.entry.add("sine", "f32[8]", [module.entry.root])
>>> analyses.call_graph() is graph, analyses.dataflow() is dataflow
(True, False)

A result is kept for as long as no edit can have changed it:

| Result | It survives |
| --- | --- |
| The call graph | Any edit that adds, removes, redirects or moves no call and no computation |
| Side effects, run counts, liveness, dataflow, aliasing, live ranges | New names and metadata |
| The domain map, and whatever `get` builds | No edit |
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, TypeVar, TypeVarTuple, cast, final

from mypy_extensions import i64

from hloscope.analysis.base import Analysis, Rules
from hloscope.ir.module import Module

# Each analysis is imported when it is first built, so `summary`, which builds none, starts quickly.
if TYPE_CHECKING:
    from hloscope.analysis.calls.call_graph import CallGraph
    from hloscope.analysis.calls.run_counts import RunCounts
    from hloscope.analysis.domains.domain_map import DomainMap
    from hloscope.analysis.effects import SideEffects
    from hloscope.analysis.liveness.liveness import Liveness
    from hloscope.analysis.values.aliasing import Aliasing
    from hloscope.analysis.values.dataflow import Dataflow
    from hloscope.analysis.values.live_ranges import LiveRanges

_Analysis = TypeVar("_Analysis", bound=Analysis)
_Result = TypeVar("_Result")
_Options = TypeVarTuple("_Options")


@final
class Analyses:
    """Builds each analysis of a module when it is first asked for, and shares it from then on.

    What a method returns is always current. As any analysis does, it refuses to answer
    after the next edit: ask again, which costs nothing if the edit cannot have changed it.
    Every report takes one of these as its source. Dropping it frees all that it built.
    """

    def __init__(self, module: Module) -> None:
        self._module: Final = module
        self._revision: i64 = module._revision
        self._label_edits: i64 = module._label_edits
        self._call_edits: i64 = module._call_edits
        self._call_graph: CallGraph | None = None
        self._structural: Final[dict[object, Analysis]] = {}  # they read no name or metadata
        self._others: Final[dict[object, Any]] = {}

    @property
    def module(self) -> Module:
        """The module that is analysed."""
        return self._module

    def call_graph(self) -> CallGraph:
        """Return the call graph over all execution threads."""
        from hloscope.analysis.calls.call_graph import CallGraph

        self._catch_up()
        if self._call_graph is None:
            self._call_graph = CallGraph(self._module)
        return self._call_graph

    def side_effects(self) -> SideEffects:
        """Return which instructions and computations have a side effect."""
        from hloscope.analysis.effects import SideEffects

        return self._shared(SideEffects, lambda: SideEffects(self._module))

    def run_counts(self) -> RunCounts:
        """Return how many times each computation runs."""
        from hloscope.analysis.calls.run_counts import RunCounts

        return self._shared(RunCounts, lambda: RunCounts(self._module))

    def domain_map(self) -> DomainMap:
        """Return the domains of every kind, in the whole module."""
        return self.get(_domain_map)

    def liveness(self, *, rules: Rules = "sound") -> Liveness:
        """Return the liveness of every position, by the sound rules or by XLA's."""
        from hloscope.analysis.liveness.liveness import Liveness, liveness_from

        return self._shared(
            (Liveness, rules),
            lambda: liveness_from(
                self.side_effects(), rules, self.call_graph() if rules == "xla" else None
            ),
        )

    def dataflow(self, *, ssa: bool = False, rules: Rules = "sound") -> Dataflow:
        """Return the dataflow over all execution threads, with phis if `ssa` is set."""
        from hloscope.analysis.values.dataflow import Dataflow, dataflow_from

        return self._shared(
            (Dataflow, ssa, rules),
            lambda: dataflow_from(self.call_graph(), ssa=ssa, rules=rules),
        )

    def aliasing(self, *, rules: Rules = "sound") -> Aliasing:
        """Return the buffers, built on `dataflow(ssa=True)`."""
        from hloscope.analysis.values.aliasing import Aliasing

        return self._shared(
            (Aliasing, rules),
            lambda: Aliasing(
                self._module, rules=rules, dataflow=self.dataflow(ssa=True, rules=rules)
            ),
        )

    def live_ranges(self, *, rules: Rules = "sound") -> LiveRanges:
        """Return the live ranges, built on `aliasing()`. The module must have a schedule."""
        from hloscope.analysis.values.live_ranges import LiveRanges, require_schedule

        require_schedule(self._module)
        return self._shared(
            (LiveRanges, rules),
            lambda: LiveRanges(self._module, rules=rules, aliasing=self.aliasing(rules=rules)),
        )

    def get(self, build: Callable[[Analyses, *_Options], _Result], *options: *_Options) -> _Result:
        """Return `build(self, *options)`, worked out once until the next edit.

        This is how to add an analysis of your own. The options must be hashable.
        """
        self._catch_up()
        key = (build, options)
        if key not in self._others:
            self._others[key] = build(self, *options)
        return cast("_Result", self._others[key])

    def _shared(self, key: object, build: Callable[[], _Analysis]) -> _Analysis:
        self._catch_up()
        if key not in self._structural:
            self._structural[key] = build()
        return cast("_Analysis", self._structural[key])

    def _catch_up(self) -> None:
        """Drop what the edits since the last question may have changed, and renew the rest."""
        module = self._module
        edits = module._revision - self._revision
        if not edits:
            return
        self._others.clear()
        if edits != module._label_edits - self._label_edits:
            self._structural.clear()
        for analysis in self._structural.values():
            analysis._renew()
        if module._call_edits != self._call_edits:
            self._call_graph = None
        elif self._call_graph is not None:
            self._call_graph._renew()
        self._revision = module._revision
        self._label_edits = module._label_edits
        self._call_edits = module._call_edits


def _domain_map(analyses: Analyses) -> DomainMap:
    """Build the domain map. No edit keeps it, since its order goes by the instructions' names."""
    from hloscope.analysis.domains.domain_map import DomainMap

    return DomainMap(analyses.module)
