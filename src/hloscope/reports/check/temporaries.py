"""The finding about a temporary that is far larger than all that goes into and out of a program."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.arguments import framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.scratch import is_byte_vector
from hloscope.analysis.target import target_of
from hloscope.frameworks import Framework
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.shape_reader import parse_shape
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.check.shapes import distinct_shapes
from hloscope.reports.common.totals import grouped
from hloscope.reports.dead import DeadReport
from hloscope.reports.memory import holders
from hloscope.wording import human_bytes, listing

_TIMES_THE_SIGNATURE = 10
_PERCENT_OF_THE_PEAK = 25

_ADVICE = dict.fromkeys(
    Framework,
    "Compute it in blocks, so that only one block is stored at a time. If it is kept for the"
    " backward pass, recompute it there.",
) | {
    Framework.JAX: (
        "Compute it in blocks, as with jax.lax.map(..., batch_size=...). If it is kept for the"
        " backward pass, also put jax.checkpoint around the function that makes it."
    )
}


def large_temporaries(
    analyses: Analyses, unneeded: DeadReport, signature_bytes: int
) -> Iterator[Candidate]:
    """Find temporaries that hold much of the peak and dwarf the arguments and outputs, by shape.

    Before compiling, fusion may yet keep an array from being stored. A partial module does not
    show its signature. Padding and dead loop state are other findings, with other advice.
    """
    module = analyses.module
    if module.is_partial or not target_of(analyses).is_optimized:
        return
    least = _TIMES_THE_SIGNATURE * max(signature_bytes, 1)
    if all(shape.data_bytes < least for shape in analyses.get(distinct_shapes)):
        return
    report = holders(analyses)
    dead = {item.shape for item in unneeded.of_cause(FindingKind.DEAD_LOOP_STATE)}
    temporaries = [each for each in report.buffers if each.kind == "temporary"]
    shapes = {text: parse_shape(text) for text in {each.shape for each in temporaries}}
    large = (each for each in temporaries if _is_large_array(shapes[each.shape], least))
    for text, alike in grouped(large, lambda each: shapes[each.shape].without_layout).items():
        held = len(alike) * shapes[alike[0].shape].data_bytes
        if text in dead or 100 * held < _PERCENT_OF_THE_PEAK * report.peak_bytes:
            continue
        message = (
            f"{text} ({listing(f'%{each.name}' for each in alike)}) takes {human_bytes(held)} of"
            f" the {human_bytes(report.peak_bytes)} peak. The arguments and outputs are only"
            f" {human_bytes(signature_bytes)}."
        )
        yield candidate(
            FindingKind.LARGE_TEMPORARY,
            held,
            message,
            _ADVICE[framework_of(analyses)],
            (line for each in alike for line in each.sources[:1]),
            (each.name for each in alike),
        )


def _is_large_array(shape: Shape, least_bytes: int) -> bool:
    # A vector of bytes is most likely a library's workspace, which no blocks would shrink.
    return shape.is_array and shape.data_bytes >= least_bytes and not is_byte_vector(shape)
