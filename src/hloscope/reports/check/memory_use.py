"""The findings about the device's main memory: padding, and a peak that does not fit."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import SourceLine, few_lines
from hloscope.analysis.target import target_of
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.check.partial import least_peak_bytes
from hloscope.reports.check.shapes import distinct_shapes
from hloscope.reports.common.device import cached_device
from hloscope.reports.common.phrases import bare_shape
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory import holders, peak
from hloscope.reports.memory.capacity import ON_SCOPED_VMEM
from hloscope.reports.memory.model import MemoryBuffer
from hloscope.reports.memory.padding import padding_text
from hloscope.reports.memory.scoped import kernels_in_doubt, lacks_codegen, stops_before_codegen
from hloscope.wording import human_bytes, listing

_MOST_BUFFERS = 4

_ON_TOO_LARGE = (
    "`hloscope memory` shows what holds the peak. Recompute large arrays instead of saving them,"
    " work in smaller batches or blocks, or shard them over more devices."
)


def tile_padding(analyses: Analyses) -> Iterator[Candidate]:
    """Find arrays in main memory that their layouts enlarge, grouped by shape."""
    if all(shape.bytes == shape.data_bytes for shape in analyses.get(distinct_shapes)):
        return
    space = target_of(analyses).memory_space
    padded = [each for each in holders(analyses).padding if space(each.memory_space).is_main]
    for alike in grouped(padded, lambda each: each.shape).values():
        first = alike[0]
        message, advice = padding_text(first, f" ({listing(f'%{each.name}' for each in alike)})")
        sources = (line for each in alike for line in each.sources)
        wasted = first.bytes - first.data_bytes
        yield candidate(
            FindingKind.TILE_PADDING, wasted, message, advice, sources, (p.name for p in alike)
        )


def why_fit_is_unknown(analyses: Analyses) -> str | None:
    """Return what keeps the peak from being compared with the device's capacity, if anything."""
    if cached_device(analyses).capacity_bytes is None:
        return "the source does not tell the device's capacity"
    if not target_of(analyses).is_optimized:
        return "the module is not compiled yet"
    if omissions := peak(analyses).omissions:
        return f"the peak leaves out {' and '.join(omissions)}"
    module = analyses.module
    is_early = lacks_codegen(module) and not stops_before_codegen(module)
    if is_early and (kernels := kernels_in_doubt(holders(analyses))):
        return f"this stage does not tell whether {kernels} fits in scoped VMEM"
    return why_kernels_may_not_fit(analyses)


def why_kernels_may_not_fit(analyses: Analyses) -> str | None:
    """Name the kernels of a TPU dump that fits in HBM, but stops before their VMEM is known."""
    if not (stops_before_codegen(analyses.module) and target_of(analyses).is_optimized):
        return None
    if not (kernels := kernels_in_doubt(holders(analyses))):
        return None
    return (
        "the dump has no stage after_codegen, as when a kernel runs out of scoped VMEM:"
        f" {kernels} may not fit. If the compile failed, {ON_SCOPED_VMEM}"
    )


def out_of_memory(analyses: Analyses) -> Iterator[Candidate]:
    """Find a peak that is above the capacity of the device that the module was compiled for."""
    capacity = cached_device(analyses).capacity_bytes
    if capacity is None or not target_of(analyses).is_optimized:
        return
    is_partial = analyses.module.is_partial
    if (least_peak_bytes(analyses) if is_partial else peak(analyses).peak_bytes) <= capacity:
        return
    report, largest = holders(analyses), _largest_at_peak(analyses)
    first = largest[0]
    message = (
        f"{report.headline}. The largest array then is {bare_shape(first.shape)}"
        f" (%{first.name}), of {human_bytes(first.bytes)}."
    )
    sources, names = lines_at_peak(analyses), (each.name for each in largest)
    yield candidate(
        FindingKind.OUT_OF_MEMORY, report.peak_bytes, message, _ON_TOO_LARGE, sources, names
    )


def lines_at_peak(analyses: Analyses) -> tuple[SourceLine, ...]:
    """Return the lines of the largest arrays that are held at the peak."""
    return few_lines(line for each in _largest_at_peak(analyses) for line in each.sources[:1])


def _largest_at_peak(analyses: Analyses) -> list[MemoryBuffer]:
    return sorted(holders(analyses).buffers, key=lambda each: -each.bytes)[:_MOST_BUFFERS]
