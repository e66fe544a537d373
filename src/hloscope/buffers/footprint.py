"""Chooses the best evidence at hand for a module's memory, and gets its intervals from it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeAlias

from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.analysis.values.gpu_sharing import backend_hint
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.from_assignment import AssignedBlocks
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.placement import place
from hloscope.errors import EditError, HloError, warn
from hloscope.formats.assignment.companions import assignment_readers
from hloscope.formats.assignment.model import Assignment
from hloscope.ir.module import Module
from hloscope.ir.shape import HOST_MEMORY_SPACE
from hloscope.ir.verify import require_well_formed
from hloscope.passes.flatten import flatten_call_graph
from hloscope.passes.scheduling.schedule import schedule

Evidence: TypeAlias = Literal["proto", "text", "assignment", "schedule", "unscheduled"]

# Flattening tells call sites apart, but can grow a module without bound.
_MOST_GROWTH = 200_000


@dataclass(frozen=True)
class Footprint:
    """The intervals of a run. For a module with no schedule, `ranges` are of a scheduled clone."""

    evidence: Evidence
    ranges: LiveRanges
    intervals: list[BufferInterval]
    allocated_bytes: int | None = None  # on the device

    @property
    def is_exact(self) -> bool:
        return self.evidence in ("proto", "text")


def footprint(analyses: Analyses, *, estimate: bool = False) -> Footprint:
    """From XLA's assignment if one came with the module and fits it, or else from our model."""
    require_well_formed(analyses.module)
    may_be_assigned = analyses.module.is_scheduled and not estimate
    return (analyses.get(_assigned) if may_be_assigned else None) or analyses.get(_modelled)


def _assigned(analyses: Analyses) -> Footprint | None:
    ranges = analyses.live_ranges()
    untimed: Footprint | None = None
    for form, read in assignment_readers(ranges.module).items():
        try:
            assignment = read()
            if assignment is None:
                continue
            assigned = AssignedBlocks(assignment, ranges)
        except HloError as error:
            message = f"ignoring the {form} of XLA's buffer assignment for {ranges.module.name}"
            warn(f"{message}: {error}")
            continue
        allocated = sum(
            each.size for each in assignment.allocations if each.memory_space != HOST_MEMORY_SPACE
        )
        if assigned.is_timed and not _has_lost_traces(ranges.module, assignment):
            evidence: Evidence = "proto" if assignment.is_heap_trace else "text"
            return Footprint(evidence, ranges, assigned.intervals, allocated)
        untimed = untimed or Footprint("assignment", ranges, assigned.intervals, allocated)
    return untimed


def _has_lost_traces(module: Module, assignment: Assignment) -> bool:
    """A CPU executable drops its heap traces. Only its dump files keep them."""
    is_executable = module.origin.platform == "cpu" and module.origin.file is None
    return is_executable and not any(each.clock for each in assignment.allocations)


def _modelled(analyses: Analyses) -> Footprint:
    module = analyses.module
    scheduled = analyses if module.is_scheduled else Analyses(_scheduled_clone(module))
    ranges = scheduled.live_ranges()
    intervals = place(ranges, backend_hint(target_of(analyses).platform))
    # A schedule that is not the compiler's says no more about the real peak than none at all.
    is_compiled = module.is_scheduled and target_of(analyses).is_optimized
    return Footprint("schedule" if is_compiled else "unscheduled", ranges, intervals)


def _scheduled_clone(module: Module) -> Module:
    clone = module.clone()
    with suppress(EditError):
        flatten_call_graph(clone, limit=_MOST_GROWTH)
    schedule(clone)
    return clone
