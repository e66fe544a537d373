"""The finding about a checkpoint whose recomputed arrays are all alive together.

Without checkpoints, every array that the backward pass reads would be there when that pass begins.
So what they save is about what it adds to the peak to hold each such array from then on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate, dropwhile
from operator import not_

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.buffers.footprint import MemoryUsage, footprint
from hloscope.buffers.intervals import BufferInterval, bytes_over_time, total_size
from hloscope.frameworks import is_recomputed_per_trip
from hloscope.ir.computation import Computation
from hloscope.ir.walks import all_instructions, enclosing_fusion, op_name_of
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.memory.savings.run import Run
from hloscope.wording import human_bytes

_PERCENT_OF_THE_PEAK = 25
_MOST_PERCENT_SAVED = 20  # of the recomputed arrays that are held at the peak
_LEAST_LEAD = 0.25
_MOST_SAMPLES = 500

_ADVICE = (
    "Put jax.checkpoint around each layer, and not around them all. If each has its own, XLA has"
    " undone them: run the layers with jax.lax.scan."
)
_ON_CPU = (
    "Run the layers with jax.lax.scan, with jax.checkpoint around its body and not around them all."
    " With JAX 0.10 on a CPU, even one for each layer saves little or nothing outside a scan."
)


def useless_checkpoints(analyses: Analyses) -> Iterator[Candidate]:
    """Find recomputed arrays that hold much of a peak that would be as high without checkpoints."""
    module = analyses.module
    if module.is_partial or not target_of(analyses).is_optimized:
        return
    passes = [_backward_op_names(each) for each in module.computations]
    if any(map(_recomputes_ahead, passes)):
        yield from _recomputed_together(analyses.get(Run, footprint(analyses)))
    elif _recomputes_nothing([name for names in passes for name in names]):
        yield from _merged_away(analyses.get(Run, footprint(analyses)))


def _recomputed_together(run: Run) -> Iterator[Candidate]:
    usage = run.footprint.device
    held = _residuals(run, usage.live_at(usage.peak_time))
    size = total_size(held)
    if not _is_much(size, usage):
        return
    if 100 * (_peak_without(run, usage) - usage.peak_bytes) > _MOST_PERCENT_SAVED * size:
        return
    message = (
        f"What jax.checkpoint recomputes is all alive together, and takes {human_bytes(size)} of"
        f" the {human_bytes(usage.peak_bytes)} peak. The peak would be about as high without it."
    )
    yield _finding(run, held, message)


def _merged_away(run: Run) -> Iterator[Candidate]:
    """Find what a checkpoint was to recompute, where XLA uses the forward pass's arrays instead."""
    usage = run.footprint.device
    held = [
        each
        for each in usage.live_at(usage.peak_time)
        if each.kind == "temporary"
        and frameworks.is_in_checkpoint(run.last_op_name(each))
        and frameworks.is_forward(run.contents(each).scope)
    ]
    size = total_size(held)
    if _is_much(size, usage):
        message = (
            f"Nothing is recomputed despite jax.checkpoint, and the forward pass's arrays take"
            f" {human_bytes(size)} of the {human_bytes(usage.peak_bytes)} peak."
        )
        yield _finding(run, held, message)


def _is_much(size: int, usage: MemoryUsage) -> bool:
    return size > 0 and 100 * size >= _PERCENT_OF_THE_PEAK * usage.peak_bytes


def _finding(run: Run, held: list[BufferInterval], message: str) -> Candidate:
    largest = sorted(held, key=lambda each: -each.size)
    lines, names = run.lines(largest), run.names(largest)
    advice = _ON_CPU if run.may_be_on_cpu else _ADVICE
    return candidate(
        FindingKind.USELESS_CHECKPOINT, total_size(held), message, advice, lines, names
    )


def why_checkpoints_are_unknown(analyses: Analyses) -> str | None:
    """Return what hides the arrays that a checkpoint recomputes, if anything does."""
    names = (op_name_of(each) for each in all_instructions(analyses.module))
    return None if any(map(frameworks.is_named_by_jax, names)) else "it has no op names of JAX's"


def _backward_op_names(computation: Computation) -> list[str]:
    """Return those of a sample of a computation's steps, in order."""
    if enclosing_fusion(computation.root):
        return []
    steps = computation.instructions[:: computation.instruction_count // _MOST_SAMPLES + 1]
    return list(filter(frameworks.is_backward, (op_name_of(each) for each in steps)))


def _recomputes_nothing(names: list[str]) -> bool:
    is_recomputed = map(frameworks.is_recomputed, names)
    return any(map(frameworks.is_in_checkpoint, names)) and not any(is_recomputed)


def _recomputes_ahead(names: list[str]) -> bool:
    """Whether the share of the recomputing that is done ever leads that of the backward pass much.

    With a checkpoint for each of many layers it never does, which spares working out the peak.
    """
    kinds = list(dropwhile(not_, map(frameworks.is_recomputed, names)))
    recomputed, backward = kinds.count(True), kinds.count(False)
    leads = accumulate(1 / recomputed if each else -1 / backward for each in kinds)
    return max(leads, default=0) >= _LEAST_LEAD


def _peak_without(run: Run, usage: MemoryUsage) -> int:
    """Return the most that a step of the backward pass would hold if nothing were recomputed."""
    sequence = run.ranges.sequence
    waiting = [
        BufferInterval(each.kind, each.size, each.memory_space, 0, each.start - 1, [])
        for each in _residuals(run, usage.intervals)
    ]
    # XLA may start on the backward pass while the forward one still holds its temporaries.
    kept = [each for each in usage.intervals if not _ends_in_forward_pass(run, each)]
    totals = bytes_over_time(kept + waiting, len(sequence))
    steps = zip(totals, (op_name_of(each) for each in sequence), strict=True)
    backward = (
        total
        for total, op_name in steps
        if frameworks.is_backward(op_name) and not frameworks.is_recomputed(op_name)
    )
    return max(backward, default=max(totals))


def _residuals(run: Run, intervals: Iterable[BufferInterval]) -> list[BufferInterval]:
    """Return the temporaries that a checkpoint recomputes for the backward pass to read.

    Those of one trip of a loop are left out, since they take the place of one for every trip.
    """

    def is_residual(interval: BufferInterval) -> bool:
        if frameworks.is_recomputed(run.last_op_name(interval)):
            return False
        scope = run.contents(interval).scope
        is_recomputed = frameworks.is_backward(scope) and frameworks.is_recomputed(scope)
        return is_recomputed and not is_recomputed_per_trip(scope)

    return [each for each in intervals if each.kind == "temporary" and is_residual(each)]


def _ends_in_forward_pass(run: Run, interval: BufferInterval) -> bool:
    op_name = run.last_op_name(interval) if interval.kind == "temporary" else ""
    return frameworks.is_differentiated(op_name) and not frameworks.is_backward(op_name)
