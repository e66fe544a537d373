"""The memory of one run of a module, from XLA's buffer assignment or else from our model of it.

>>> from hloscope.buffers.footprint import footprint
>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[8] parameter(0)
...   wide = f32[4,8] broadcast(x), dimensions={1}
...   row = f32[1,8] slice(wide), slice={[0:1], [0:8]}
...   ROOT y = f32[1,8] negate(row)
... }''')
>>> found = footprint(hloscope.Analyses(module))
>>> found.evidence, found.device.bytes_by_time, found.device.peak_time
('schedule', [64, 192, 192, 64], 2)

The argument and the output take 32 bytes each throughout, `%wide` adds 128 while it is
live, and `%row` lies in the output's allocation. The module is never changed.
"""

from __future__ import annotations

from functools import cached_property
from typing import Literal, TypeAlias

from hloscope.analysis.cache import Analyses
from hloscope.analysis.provenance import writes_result
from hloscope.analysis.target import MemorySpace, target_of
from hloscope.buffers.from_assignment import match_assignment
from hloscope.buffers.intervals import BufferInterval, bytes_over_time
from hloscope.buffers.placement import assign_buffers
from hloscope.buffers.shared_calls import MOST_GROWTH, flat_clone, shared_callees
from hloscope.buffers.tpu import join_slices, model_on_tpu
from hloscope.collector import collector_paused
from hloscope.errors import HloError, warn
from hloscope.formats.assignment.companions import assignment_readers
from hloscope.formats.device_files import device_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT
from hloscope.ir.verify import require_well_formed
from hloscope.wording import listing

Evidence: TypeAlias = Literal["proto", "text", "assignment", "schedule", "unscheduled", "error"]
"""What a footprint rests on, from the best to the worst.

The first two are XLA's assignment with its own times, and `assignment` is one without.
The next two are our model, on the compiler's schedule or on any other. No footprint has
`error`, which is for a report of the figures that an out-of-memory error states.
"""


class MemoryUsage:
    """The intervals in one memory, such as HBM or the host's, and their sum at each step."""

    def __init__(self, intervals: list[BufferInterval], sequence: tuple[Instruction, ...]) -> None:
        self.intervals = intervals
        self.bytes_by_time = bytes_over_time(intervals, len(sequence))
        self.peak_bytes = max(self.bytes_by_time)
        self._sequence = sequence

    @cached_property
    def peak_time(self) -> int:
        """The step of the peak: in the first run of highest steps, the last that computes."""
        totals = self.bytes_by_time
        best = time = totals.index(self.peak_bytes)
        while time < len(totals) and totals[time] == self.peak_bytes:
            opcode = self._sequence[time].opcode
            if writes_result(opcode) and opcode is not CONSTANT:
                best = time
            time += 1
        return best

    def live_at(self, time: int) -> list[BufferInterval]:
        """Return the intervals that include a step. Linear in the number of intervals."""
        return [each for each in self.intervals if each.start <= time <= each.end]


class Footprint:
    """The buffer intervals of one run, split between the `device`'s main memory and all `others`.

    Times and values are those of `ranges`, from the analyses `scheduled`. For a module with no
    schedule or with shared callees they are of a flattened and scheduled clone. `allocated_bytes`
    is all that XLA allocates in main memory, with fragmentation, or `None` without its assignment.
    `condensed` names the computations that are called too often for each call to be followed.
    """

    def __init__(
        self,
        scheduled: Analyses,
        evidence: Evidence,
        intervals: list[BufferInterval],
        allocated_bytes: int | None = None,
        condensed: tuple[str, ...] = (),
    ) -> None:
        self.condensed = condensed
        self.scheduled = scheduled
        self.ranges = scheduled.live_ranges()
        self.evidence: Evidence = evidence
        target = target_of(scheduled)
        if target.platform == "tpu":
            join_slices(intervals, self.ranges)
        self.intervals = intervals
        self.allocated_bytes = allocated_bytes
        numbers = sorted({each.memory_space for each in intervals} | {0})
        self.memory_spaces = [target.memory_space(number) for number in numbers]

    @property
    def is_exact(self) -> bool:
        """Whether both the intervals and their times are XLA's own."""
        return self.evidence in ("proto", "text")

    @cached_property
    def device(self) -> MemoryUsage:
        """The use of the spaces in the device's main memory, added up. On a TPU that is HBM."""
        return self._usage({space.number for space in self.memory_spaces if space.is_main})

    @cached_property
    def others(self) -> dict[MemorySpace, MemoryUsage]:
        """The use of each other space, such as VMEM or the host's. Each has a peak of its own."""
        spaces = [space for space in self.memory_spaces if not space.is_main]
        return {space: self._usage({space.number}) for space in spaces}

    @cached_property
    def omissions(self) -> list[str]:
        """What the model could not count, so that the true peak may be any amount higher."""
        if self.allocated_bytes is not None:
            return []
        found = []
        unbounded = [f"%{each.name}" for each in self.ranges.sequence if each.shape.is_unbounded]
        if unbounded:
            found.append(f"the arrays that have no bound: {listing(unbounded)}")
        if shared := [f"%{each.name}" for each in shared_callees(self.ranges)]:
            found.append(
                f"all but the first call of {listing(shared)}, since telling the calls apart"
                f" would add over {MOST_GROWTH:,} instructions"
            )
        return found

    def _usage(self, spaces: set[int]) -> MemoryUsage:
        intervals = [each for each in self.intervals if each.memory_space in spaces]
        return MemoryUsage(intervals, self.ranges.sequence)


def footprint(analyses: Analyses, *, estimate: bool = False) -> Footprint:
    """Return the footprint by XLA's assignment, if one came with the module, or else by our model.

    With `estimate`, it is always by the model. An assignment that is damaged, or is that of
    another module, is passed over with a warning.
    """
    require_well_formed(analyses.module)
    may_be_assigned = analyses.module.is_scheduled and not (estimate or analyses.module.is_partial)
    with collector_paused():
        assigned = analyses.get(_from_assignment) if may_be_assigned else None
        return assigned or analyses.get(_from_model)


def _from_assignment(analyses: Analyses) -> Footprint | None:
    """Use the first assignment that has XLA's times, or failing that the first that fits."""
    module, ranges, target = analyses.module, analyses.live_ranges(), target_of(analyses)
    without_times: Footprint | None = None
    for form, read in assignment_readers(module).items():
        try:
            assignment = read()
            if assignment is None:
                continue
            intervals, has_times = match_assignment(assignment, ranges, target)
        except HloError as error:
            warn(f"ignoring the {form} of XLA's buffer assignment for {module.name}: {error}")
            continue
        allocations = assignment.allocations
        allocated = sum(
            each.size for each in allocations if target.memory_space(each.memory_space).is_main
        )
        if has_times and (target.keeps_heap_traces or any(each.clock for each in allocations)):
            evidence: Evidence = "proto" if assignment.is_heap_trace else "text"
            return Footprint(analyses, evidence, intervals, allocated)
        without_times = without_times or Footprint(analyses, "assignment", intervals, allocated)
    return without_times


def _from_model(analyses: Analyses) -> Footprint:
    module = analyses.module
    # A schedule that is not the compiler's says no more about the real peak than none at all.
    is_compiled = module.is_scheduled and target_of(analyses).is_optimized
    condensed: tuple[str, ...] = ()
    if not module.is_scheduled or shared_callees(analyses.live_ranges()):
        clone, condensed = flat_clone(module)
        analyses = Analyses(clone)
    evidence: Evidence = "schedule" if is_compiled else "unscheduled"
    intervals = assign_buffers(analyses)
    if target_of(analyses).platform == "tpu":
        granule = device_of(module.origin).granule_bytes
        intervals = model_on_tpu(intervals, analyses.live_ranges(), granule)
    return Footprint(analyses, evidence, intervals, condensed=condensed)
