"""The finding about arguments that the peak holds twice, because XLA wants another layout."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.arguments import argument_text, framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import position_text
from hloscope.analysis.target import target_of
from hloscope.buffers.footprint import footprint
from hloscope.buffers.intervals import total_size
from hloscope.buffers.layout_copies import layout_copies, may_copy_layouts
from hloscope.frameworks import Framework
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.memory.reordering import reordering_text
from hloscope.reports.memory.savings.run import Run
from hloscope.wording import listing

_ADVICE = dict.fromkeys(Framework, "Store the array with its dimensions in the copy's order.") | {
    Framework.JAX: (
        "Store the array with its dimensions in the copy's order. On a GPU, you can also let XLA"
        " choose: compile with in_shardings=Format(Layout.AUTO, sharding), from"
        " jax.experimental.layout, and jax.device_put it to the compiled function's input_formats."
        " Neither helps if the program reads it in two orders."
    )
}


def reordered_arguments(analyses: Analyses) -> Iterator[Candidate]:
    """Find the temporaries at the peak that are a whole argument with its elements reordered."""
    if analyses.module.is_partial or not target_of(analyses).is_optimized:
        return
    if not may_copy_layouts(analyses):
        return
    found = footprint(analyses)
    run, copies = analyses.get(Run, found), layout_copies(found)
    arrays = [each.interval for each in copies]
    if not run.what_if.fall({each: [] for each in arrays}):
        return
    names = dict.fromkeys(argument_text(argument) for _, _, argument in copies)
    message = (
        f"The peak holds {listing(names)} again in another layout:"
        f" {reordering_text(copies[0])}, in %{position_text(copies[0].copy)}."
    )
    yield candidate(
        FindingKind.LAYOUT_COPY,
        total_size(arrays),
        message,
        _ADVICE[framework_of(analyses)],
        run.lines(arrays),
        (position_text(each) for _, *pair in copies for each in pair),
    )
