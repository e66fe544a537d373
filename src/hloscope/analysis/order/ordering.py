"""Which instructions of a module run before which: XLA's `HloOrdering` and its two kinds.

>>> module = hloscope.loads('''
... HloModule waves, is_scheduled=true
... wave {
...   p = f32[8] parameter(0)
...   ROOT inner = f32[8] sine(p)
... }
... ENTRY main {
...   x = f32[8] parameter(0)
...   left = f32[8] call(x), to_apply=wave
...   right = f32[8] cosine(x)
...   ROOT y = f32[8] add(left, right)
... }''')
>>> inner, right, y = map(module.instruction, ["inner", "right", "y"])
>>> needed = hloscope.Ordering(module, kind="dependency")
>>> needed.executes_before(inner, y), needed.executes_before(inner, right)
(True, False)
>>> hloscope.Ordering(module, kind="schedule").executes_before(inner, right)
True

A question climbs the call graph until both instructions are in one computation, so it costs the
depth of the calls. A computation gets its `Reachability` when a question first ends up in it.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, Literal, final

from hloscope.analysis.async_chains import AsyncChains
from hloscope.analysis.base import Analysis
from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.order.reachability import Reachability, require_instruction
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.editing.expect import Mistake
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, WHILE
from hloscope.ir.walks import enclosing_fusion


@final
class Ordering(Analysis):
    """A partial order of all the instructions of a module.

    The kind `"dependency"` has what holds in every valid schedule, as `DependencyHloOrdering`
    does. The kind `"schedule"` has the module's own schedule, as `SequentialHloOrdering` does.
    """

    def __init__(
        self,
        module: Module | Mistake,
        kind: Literal["dependency", "schedule"] | Mistake = "dependency",
    ) -> None:
        super().__init__(_checked(module, kind))
        self._by_schedule: Final = kind == "schedule"
        self._graph: Final = CallGraph(self._module)
        self._chains: Final = AsyncChains()
        self._reachability: Final[dict[Computation, Reachability]] = {}

    def executes_before(self, a: Instruction | Mistake, b: Instruction | Mistake) -> bool:
        """Return whether `a` runs before `b`. If false both ways round, the two are unordered.

        An instruction in a callee stands for the call that runs it, so it is unordered with
        everything outside a computation that has several call sites.
        """
        a, b = require_instruction(a), require_instruction(b)
        self._instruction_id(a)
        self._instruction_id(b)
        if a is b or self._wraps(a, b) or self._wraps(b, a):
            return False
        ancestors = self._graph.nearest_ancestors_in_same_computation(a, b)
        if ancestors is None:
            return False
        first, second = ancestors
        if first is second:
            return self._before_under(first, a, b)
        return self._before_beside(first, second)

    def _wraps(self, link: Instruction, instruction: Instruction) -> bool:
        """Return whether `link` starts, updates or ends the asynchronous run of `instruction`."""
        wrapped = self._chains.wrapped_by(link)
        return wrapped is not None and wrapped.root is instruction

    def _before_under(self, site: Instruction, a: Instruction, b: Instruction) -> bool:
        """Order two instructions that are `site` or run as part of it."""
        is_nested_in = self._graph.is_nested_in
        if site._opcode is WHILE:
            return is_nested_in(a, site.while_condition) and is_nested_in(b, site.while_body)
        if site._opcode is not CONDITIONAL:
            return False
        # Only one branch runs. XLA orders them all the same, so that they can share buffers.
        has_passed_a = False
        for branch in site.branch_computations:
            if is_nested_in(b, branch):
                return has_passed_a
            has_passed_a = has_passed_a or is_nested_in(a, branch)
        return has_passed_a and b is site

    def _before_beside(self, a: Instruction, b: Instruction) -> bool:
        """Order two different instructions of one computation."""
        computation = a.parent
        if self._by_schedule:
            # A root's value outlasts its computation, and a fusion is one step of the schedule.
            return a is not computation.root and a._rank < b._rank and enclosing_fusion(a) is None
        if computation not in self._reachability:
            self._reachability[computation] = Reachability(computation)
        return self._reachability[computation].is_reachable(a, b)


def _checked(module: object, kind: object) -> Module:
    if not isinstance(module, Module):
        raise HloError(f"Ordering takes a Module, not {type(module).__name__}")
    if kind not in ("dependency", "schedule"):
        raise HloError(f"kind must be 'dependency' or 'schedule', not {kind!r}")
    if kind == "schedule" and not module.is_scheduled:
        raise HloError(
            f"{module.name} has no schedule. Use kind='dependency', or give it a schedule with "
            "hloscope.passes.schedule(module)."
        )
    return module
