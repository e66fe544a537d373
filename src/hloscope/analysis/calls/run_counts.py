"""How many times each computation and instruction runs in one execution of a module.

Trip counts are multiplied out and summed over call sites, in one pass over the
call graph. XLA has no such analysis; it only annotates single loops.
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
from hloscope.ir.walks import own_callee_count

# Shared callees can double the count at each level. Past this it helps nobody.
_MOST_RUNS: Final = 1 << 256


@final
class RunCounts(Analysis):
    """Runs per execution, or `None` where the module does not say.

    The entry runs once, and what it cannot reach never. A loop's condition runs
    once more than its body. A branch counts as taken every time, so below a
    conditional a count is an upper bound. A fusion's body runs with the fusion.
    Reducers, comparators and the like run per element, and have no count.
    """

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        size = module._computation_ids
        self._runs: list[int | None] = [0] * size
        self._in_loop = [False] * size
        self._in_branch = [False] * size
        self._trips: dict[Instruction, int | None] = {}
        self._runs[module.entry._id] = 1
        for computation in reversed(module.post_order()):
            for site in computation._sites:
                self._pass_down(computation, site)

    def runs(self, item: Computation | Instruction) -> int | None:
        """How many times `item` runs; at most, if it is `in_branch`."""
        return self._runs[self._row(item)]

    def in_loop(self, item: Computation | Instruction) -> bool:
        """Whether some chain of calls from the entry reaches `item` through a `while`."""
        return self._in_loop[self._row(item)]

    def in_branch(self, item: Computation | Instruction) -> bool:
        """Whether some chain of calls from the entry reaches `item` through a `conditional`."""
        return self._in_branch[self._row(item)]

    def trip_count(self, loop: Instruction) -> int | None:
        """How many times a `while` runs its body, each time that it runs."""
        self._instruction_id(loop)
        if loop._opcode is not WHILE:
            raise HloError(f"%{loop._name} has no trip count: it is not a while")
        if loop not in self._trips:
            self._trips[loop] = trip_count(loop)
        return self._trips[loop]

    def _row(self, item: Computation | Instruction) -> int:
        return self._computation_id(item if isinstance(item, Computation) else item.parent)

    def _pass_down(self, caller: Computation, site: Instruction) -> None:
        runs = self._runs[caller._id]
        if runs == 0:
            return
        for callee, times in self._calls_of(site):
            if times == 0:
                continue
            row = callee._id
            before = self._runs[row]
            if before is None or runs is None or times is None or runs > _MOST_RUNS:
                self._runs[row] = None
            else:
                self._runs[row] = before + runs * times
            if self._in_loop[caller._id] or site._opcode is WHILE:
                self._in_loop[row] = True
            if self._in_branch[caller._id] or site._opcode is CONDITIONAL:
                self._in_branch[row] = True

    def _calls_of(self, site: Instruction) -> list[tuple[Computation, int | None]]:
        """Each callee, and how often one run of `site` runs it."""
        opcode = site._opcode
        own = own_callee_count(site)
        calls: list[tuple[Computation, int | None]] = [(each, None) for each in site._callees[own:]]
        if opcode is WHILE:
            trips = self.trip_count(site)
            calls.append((site._callees[0], trips))
            calls.append((site._callees[1], None if trips is None else trips + 1))
            return calls
        once = opcode is FUSION or opcode.call_context is CallContext.CONTROL_FLOW
        # A branch that is named twice is still taken at most once.
        for callee in dict.fromkeys(site._callees[:own]):
            calls.append((callee, 1 if once else None))
        return calls
