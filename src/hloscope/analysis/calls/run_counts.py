"""How many times each computation and instruction runs in one execution of a module.

>>> module = hloscope.loads('''
... body {
...   i = s32[] parameter(0)
...   one = s32[] constant(1)
...   ROOT next = s32[] add(i, one)
... }
... condition {
...   seen = s32[] parameter(0)
...   limit = s32[] constant(10)
...   ROOT more = pred[] compare(seen, limit), direction=LT
... }
... ENTRY main {
...   zero = s32[] constant(0)
...   ROOT loop = s32[] while(zero), condition=condition, body=body
... }''')
>>> counts = hloscope.RunCounts(module)
>>> [counts.runs(module.instruction(name)) for name in ("loop", "next", "more")]
[1, 10, 11]

XLA has no such class: its `WhileLoopTripCountAnnotator` only annotates single loops. Here the trip
counts are multiplied along call chains and summed over call sites, in one pass over the call graph.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.base import Analysis
from hloscope.analysis.calls.trip_counts import trip_count
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, FUSION, WHILE, CallContext
from hloscope.ir.partial import is_stand_in, knows_entry, partial_note
from hloscope.ir.walks import offloaded_callee, own_callee_count

# Shared callees can double the count at each level of calls. Counts that are multiplied from a
# larger one than this are reported as unknown, which keeps the numbers and the time bounded.
_MAX_RUNS: Final = 1 << 256


@final
class RunCounts(Analysis):
    """The number of runs in one execution, or `None` where the module does not determine it.

    The entry computation runs once, and what it cannot reach never runs. A loop's condition runs
    once more than its body. A fusion's body runs with the fusion, and what a custom call hands to
    a SparseCore runs with the call. A branch counts as taken every time, so below a conditional a
    count is an upper bound. Reducers, comparators and the like run for each element, and have no
    count.
    """

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        size = module._computation_ids
        self._runs: list[int | None] = [0] * size
        self._in_loop = [False] * size
        self._in_branch = [False] * size
        self._trips: dict[Instruction, int | None] = {}
        self._is_partial = partial_note(module) is not None
        self._runs[module.entry._id] = 1 if knows_entry(module) else None
        for computation in reversed(module.post_order()):
            for site in computation._sites:
                self._add_calls(computation, site)

    def runs(self, item: Computation | Instruction) -> int | None:
        """Return how many times `item` runs, or `None`. It is an upper bound if `in_branch`."""
        return self._runs[self._id_of(item)]

    def in_loop(self, item: Computation | Instruction) -> bool:
        """Return whether some call chain from the entry reaches `item` through a `while`."""
        return self._in_loop[self._id_of(item)]

    def in_branch(self, item: Computation | Instruction) -> bool:
        """Return whether some call chain from the entry reaches `item` through a `conditional`."""
        return self._in_branch[self._id_of(item)]

    def trip_count(self, loop: Instruction) -> int | None:
        """Return how many times one run of a `while` runs its body, or `None` if that is unknown.

        It is an error to ask about any other instruction.
        """
        self._instruction_id(loop)
        if loop._opcode is not WHILE:
            raise HloError(f"%{loop._name} has no trip count: it is not a while")
        if loop not in self._trips:
            self._trips[loop] = trip_count(loop)
        return self._trips[loop]

    def _id_of(self, item: Computation | Instruction) -> int:
        """Return the id of the computation that is or holds `item`."""
        return self._computation_id(item if isinstance(item, Computation) else item.parent)

    def _add_calls(self, caller: Computation, site: Instruction) -> None:
        """Add the runs that `site` causes to its callees. The count of `caller` must be final."""
        runs = self._runs[caller._id]
        if runs == 0:
            return
        for callee, times in self._calls_of(site):
            if times == 0:
                continue
            callee_id = callee._id
            before = self._runs[callee_id]
            if before is None or runs is None or times is None or runs > _MAX_RUNS:
                self._runs[callee_id] = None
            else:
                self._runs[callee_id] = before + runs * times
            if self._in_loop[caller._id] or site._opcode is WHILE:
                self._in_loop[callee_id] = True
            if self._in_branch[caller._id] or site._opcode is CONDITIONAL:
                self._in_branch[callee_id] = True

    def _calls_of(self, site: Instruction) -> list[tuple[Computation, int | None]]:
        """Return each callee, with the number of times that one run of `site` runs it, if known."""
        opcode = site._opcode
        own = 0 if self._is_partial and is_stand_in(site) else own_callee_count(site)
        # Nothing is known of a callee that only an unknown attribute names, or only a stand-in.
        calls: list[tuple[Computation, int | None]] = [(each, None) for each in site._callees[own:]]
        if opcode is WHILE and own:
            trips = self.trip_count(site)
            calls.append((site.while_body, trips))
            calls.append((site.while_condition, None if trips is None else trips + 1))
            return calls
        once = opcode is FUSION or opcode.call_context is CallContext.CONTROL_FLOW
        once = once or offloaded_callee(site) is not None
        # A branch that is named twice is still taken at most once.
        for callee in dict.fromkeys(site._callees[:own]):
            calls.append((callee, 1 if once else None))
        return calls
