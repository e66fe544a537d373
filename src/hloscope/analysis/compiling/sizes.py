"""How many instructions XLA has to compile, once it has inlined every call."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.contexts import find_contexts
from hloscope.analysis.cost.figures import MOST
from hloscope.analysis.sources import SourceLine, cached_sources, first_line, main_source, user_line
from hloscope.analysis.stacks import Stack, stack_of, stack_within
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION
from hloscope.ir.walks import control_flow_callees, instructions_in, sites_in


class TracedAt(NamedTuple):
    """Where in the user's program some instructions were traced."""

    line: SourceLine | None
    stack: Stack


class InlinedSizes:
    """The sizes of one module's computations, each with all that it calls."""

    def __init__(self, analyses: Analyses) -> None:
        self._sources = cached_sources(analyses)
        self._sizes: dict[Computation, int] = {}
        for computation in analyses.module.post_order():
            called = sum(self.of(site) - 1 for site in sites_in(computation))
            self._sizes[computation] = min(computation.instruction_count + called, MOST)
        self.total = self._sizes[analyses.module.entry]
        self.contexts = find_contexts(analyses.module)

    def of(self, instruction: Instruction) -> int:
        """Return the size of an instruction with all that it calls."""
        return 1 + sum(self._sizes[callee] for callee in instruction.called_computations)

    def by_line(self) -> Counter[TracedAt]:
        """Share the total out by line and stack. A fusion or a reducer goes with its caller."""
        counts: Counter[TracedAt] = Counter()
        for computation, contexts in self.contexts.of.items():
            own: Counter[TracedAt] = Counter()
            for each in instructions_in(computation):
                elsewhere = sum(self._sizes[callee] for callee in control_flow_callees(each))
                is_fusion = each.opcode is FUSION
                line = first_line(self._sources(each)) if is_fusion else user_line(each)
                own[TracedAt(line, stack_of(main_source(each)))] += self.of(each) - elsewhere
            for context, copies in contexts.items():
                for (line, stack), count in own.items():
                    at = TracedAt(line or context.line, stack_within(context.stack, stack))
                    counts[at] += copies * count
        return counts
