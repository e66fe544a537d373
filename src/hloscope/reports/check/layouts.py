"""The finding about arguments that the peak holds twice, because XLA wants another layout."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.arguments import argument_text, framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import layout_in_any_space
from hloscope.analysis.cost.xla_bytes import keeps_order
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.provenance import SAME_VALUE, EdgeKind, walk_back
from hloscope.analysis.target import target_of
from hloscope.buffers.attribution import Attribution
from hloscope.buffers.footprint import footprint
from hloscope.frameworks import Framework
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COPY, OPCODES, TRANSPOSE
from hloscope.ir.walks import all_instructions, is_entry_parameter
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.check.thresholds import KIB
from hloscope.wording import listing

_SMALLEST_ARGUMENT = 64 * KIB
_MOST_STEPS = 64
_RESHAPE = OPCODES["reshape"]
_MOVES = SAME_VALUE | {EdgeKind.COPY, EdgeKind.FUSION, EdgeKind.REARRANGE}

_ADVICE = dict.fromkeys(Framework, "Store the array with its dimensions in the copy's order.") | {
    Framework.JAX: (
        "Store the array with its dimensions in the copy's order. Or let XLA choose: compile with"
        " in_shardings=Format(Layout.AUTO, sharding), from jax.experimental.layout, and"
        " jax.device_put it to the compiled function's input_formats. Neither helps if the program"
        " reads it in two orders."
    )
}


def layout_copies(analyses: Analyses) -> Iterator[Candidate]:
    """Find the temporaries at the peak that are a whole argument with its elements reordered."""
    module, target = analyses.module, target_of(analyses)
    if module.is_partial or not target.is_optimized:
        return
    arrays = (leaf for each in module.entry.parameters for _, leaf in each.shape.leaves())
    sizes = {each.element_count for each in arrays if each.bytes >= _SMALLEST_ARGUMENT}
    reordered = (each for each in all_instructions(module) if _reorders(each))
    if not any(
        each.shape.element_count in sizes and _original(Position(each)) for each in reordered
    ):
        return
    found = footprint(analyses)
    at_peak = sorted(found.device.live_at(found.device.peak_time), key=lambda each: -each.size)
    copies = [
        (each, copy, argument)
        for each in at_peak
        if each.kind == "temporary"
        and (copy := each.values[0].defining_position).shape.element_count in sizes
        and (argument := _original(copy))
        and argument.shape.element_type == copy.shape.element_type
        and target.memory_space(argument.shape.memory_space).is_main
    ]
    if not copies:
        return
    _, copy, argument = copies[0]
    names = dict.fromkeys(argument_text(argument) for _, _, argument in copies)
    message = (
        f"The peak holds {listing(names)} again in another layout:"
        f" {argument.shape} is copied to {copy.shape} (%{position_text(copy)})."
    )
    attribution = analyses.get(Attribution, found)
    yield candidate(
        FindingKind.LAYOUT_COPY,
        sum(each.size for each, _, _ in copies),
        message,
        _ADVICE[framework_of(analyses)],
        (line for each, _, _ in copies for line in attribution.contents(each).sources[:1]),
        (position_text(each) for _, *pair in copies for each in pair),
    )


def _original(copy: Position) -> Position | None:
    """Return the argument of which an array has all the elements in another order, if any."""
    walk = walk_back(copy, follow=_MOVES, limit=_MOST_STEPS)
    if walk.hit_limit or len(walk.ends) != 1:
        return None
    origin = walk.ends[0].position
    is_whole = origin.shape.element_count == copy.shape.element_count
    is_reordered = any(_reorders(each.position.instruction) for each in walk.visited)
    return origin if is_whole and is_reordered and is_entry_parameter(origin.instruction) else None


def _reorders(instruction: Instruction) -> bool:
    """Whether an instruction moves elements in memory. A reshape does so only between tiles."""
    opcode = instruction.opcode
    if opcode is TRANSPOSE:
        return not keeps_order(instruction)
    if opcode is not COPY and opcode is not _RESHAPE:
        return False
    before, after = instruction.operand(0).shape.layout, instruction.shape.layout
    if before is None or after is None:
        return False
    if opcode is _RESHAPE:
        return bool(after.tiles)
    return layout_in_any_space(before) != layout_in_any_space(after)
