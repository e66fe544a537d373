"""The findings of `check`: the inefficiencies that other reports show, if large enough to list."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.reports.check.arguments import (
    large_constants,
    missed_donation,
    replicated_arrays,
    unusable_donations,
    unused_arguments,
)
from hloscope.reports.check.callbacks import callbacks_in_loops
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.checkpoints import useless_checkpoints
from hloscope.reports.check.layouts import reordered_arguments
from hloscope.reports.check.loop_copies import copies_in_loops
from hloscope.reports.check.memory_use import out_of_memory, tile_padding
from hloscope.reports.check.model import Finding, FindingKind
from hloscope.reports.check.precision import wide_products
from hloscope.reports.check.savings import with_savings
from hloscope.reports.check.temporaries import large_temporaries
from hloscope.reports.common.thresholds import meets_any
from hloscope.reports.dead import DeadReport, dead
from hloscope.reports.donation import DonationReport
from hloscope.reports.memory import peak
from hloscope.wording import counted

# Removing these lowers the peak and does little else, so they are measured against that.
_MEASURED_BY_THE_PEAK = (
    FindingKind.MISSED_DONATION,
    FindingKind.TILE_PADDING,
    FindingKind.REPLICATED_ARRAY,
    FindingKind.LAYOUT_COPY,
)


def findings_in(
    analyses: Analyses, donated: DonationReport, min_size: int | None
) -> tuple[tuple[Finding, ...], int]:
    """Return the findings of a valid module, largest first, and how many were too small to list.

    `min_size`, if it is given, replaces all the usual thresholds.
    """
    unneeded = dead(analyses)
    signature_bytes = sum(donated.totals.values()) + analyses.module.entry.root.shape.bytes
    candidates = [
        *out_of_memory(analyses),
        *_dead_loop_state(unneeded),
        *unused_arguments(analyses, unneeded, donated),
        *unusable_donations(analyses, donated),
        *missed_donation(analyses, donated),
        *large_constants(analyses),
        *tile_padding(analyses),
        *copies_in_loops(analyses),
        *large_temporaries(analyses, unneeded, signature_bytes),
        *wide_products(analyses),
        *callbacks_in_loops(analyses),
        *replicated_arrays(analyses, donated),
        *useless_checkpoints(analyses),
        *reordered_arguments(analyses),
    ]

    def is_listed(each: Candidate) -> bool:
        size = each.finding.bytes
        if min_size is not None:
            return size >= min_size
        if each.finding.kind in _MEASURED_BY_THE_PEAK:
            return meets_any(size, each.thresholds, partial(analyses.get, _bytes_on_device))
        return meets_any(size, each.thresholds, lambda: signature_bytes)

    listed = [each.finding for each in candidates if is_listed(each)]
    listed.sort(key=lambda each: -each.bytes)
    return tuple(with_savings(analyses, listed)), len(candidates) - len(listed)


def _bytes_on_device(analyses: Analyses) -> int:
    """Return the peak with that of a TPU's VMEM, which holds the temporaries of a small program."""
    found, space = peak(analyses), target_of(analyses).memory_space
    on_chip = (each for each in found.other_spaces if not space(each.memory_space).is_host)
    return found.peak_bytes + sum(each.peak_bytes for each in on_chip)


def _dead_loop_state(unneeded: DeadReport) -> Iterator[Candidate]:
    """Find arrays that a loop writes for nothing. State that is only passed along is free."""
    advice = "Take it out of the loop's carry, or return it if it was meant to be used."
    if not unneeded.is_optimized:
        advice += " XLA may remove it, but does not always."
    for item in unneeded.of_cause(FindingKind.DEAD_LOOP_STATE):
        if item.is_updated and item.bytes:
            loops = counted(len(item.loops), "loop") if len(item.loops) > 1 else "a loop"
            message = f"{item.shape} (%{item.position}) is written in {loops}, and never needed."
            positions = (item.position, *item.loops)
            yield candidate(
                FindingKind.DEAD_LOOP_STATE, item.bytes, message, advice, item.sources, positions
            )
