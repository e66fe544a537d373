"""The finding about a call to the host that the device waits for in every trip of a loop."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope import frameworks
from hloscope.analysis.arguments import framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import cached_sources
from hloscope.frameworks import Framework, is_callback_target, is_callback_transfer
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, CUSTOM_CALL, RECV, SEND, WHILE
from hloscope.ir.walks import distinct_instructions, op_name_of, sites_in
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.common.totals import grouped

_ADVICE = dict.fromkeys(
    Framework, "Move it out of the loop, or run it only every so many trips."
) | {
    Framework.JAX: (
        "Return the values from the loop and use them afterwards, or call the host only every so"
        " many trips, under jax.lax.cond. If vmap made the loop, give the callback the whole batch"
        " with vmap_method='expand_dims'."
    )
}


def callbacks_in_loops(analyses: Analyses) -> Iterator[Candidate]:
    """Find callbacks that run in every trip of a loop, grouped by line."""
    if not any(map(is_callback, distinct_instructions(analyses.module))):
        return
    counts, sources = analyses.run_counts(), cached_sources(analyses)
    calls = (
        each for body in _in_every_trip(analyses) for each in body.instructions if is_callback(each)
    )
    # On a TPU, one callback is a transfer for each argument and for each result.
    for (lines, _), parts in grouped(calls, lambda each: (sources(each), each.parent)).items():
        first = parts[0]
        name = frameworks.scope_and_operation(op_name_of(first))[1] or f"%{first.name}"
        message = f"The device waits for the host to run {name} in every trip of a loop"
        if runs := counts.runs(first):
            message += f", {'up to ' if counts.in_branch(first) else ''}{runs:,} times in all"
        yield candidate(
            FindingKind.CALLBACK_IN_LOOP,
            sum(map(_bytes_moved, parts)),
            f"{message}.",
            _ADVICE[framework_of(analyses)],
            lines,
            (each.name for each in parts),
        )


def is_callback(instruction: Instruction) -> bool:
    """Whether an instruction calls into Python, or on a TPU is a transfer that does."""
    if instruction.opcode is SEND or instruction.opcode is RECV:
        return is_callback_transfer(instruction.attributes.text("frontend_attributes") or "")
    return is_callback_target(instruction.custom_call_target or "")


def _bytes_moved(callback: Instruction) -> int:
    if callback.opcode is CUSTOM_CALL:
        return sum(each.shape.data_bytes for each in (callback, *callback.operands))
    return callback.shape.subshape((0,)).data_bytes


def _in_every_trip(analyses: Analyses) -> dict[Computation, None]:
    """Return the computations that a loop of several trips reaches with no branch in between."""
    counts = analyses.run_counts()
    found: dict[Computation, None] = {}
    for caller in reversed(analyses.module.post_order()):
        for site in sites_in(caller):
            repeats = site.opcode is WHILE and counts.trip_count(site) not in (0, 1)
            if repeats or (caller in found and site.opcode is not CONDITIONAL):
                found |= {each: None for each in site.called_computations if counts.runs(each) != 0}
    return found
