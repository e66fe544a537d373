"""What it would save to shard the arguments that every device holds a copy of.

If a product reads a sharded weight, XLA gathers either the weight or the product's other input,
whichever is less to send. Outside a loop it often gathers all weights at once, which saves nothing.
So this counts an argument only if it stays sharded: no product reads it, as with an optimizer's
state or an embedding table, or a loop reads it a slice at a time, or it dwarfs what it multiplies.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import accumulate

from hloscope.analysis.arguments import argument_text, is_captured
from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.libraries.table import is_product
from hloscope.analysis.donation import DonationPairing
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.provenance import SAME_DATA, walk_back
from hloscope.analysis.replication import replicated_arguments
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.what_if import Change, resized
from hloscope.formats.argument_shardings import recorded_shardings
from hloscope.frameworks import Framework, tree_name, tree_steps
from hloscope.ir.opcodes import DYNAMIC_SLICE
from hloscope.ir.walks import all_instructions, operands_of
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import Run
from hloscope.wording import human_bytes, listing

_MOST_STEPS = 64
_DWARFS = 8  # How many times a weight must outweigh the other input of all devices together.
_LEAST_BYTES = 64 << 10


class _Reading(IntEnum):
    """How products read an argument. Of several ways, the last here decides."""

    NEVER = 0
    BY_SLICES = 1
    WITH_SMALL_ARRAYS = 2
    WHOLE = 3


_HOW_TO_CUT = {
    _Reading.BY_SLICES: " Leave whole the dimension that a loop steps along.",
    _Reading.WITH_SMALL_ARRAYS: (
        " Cut what a product reads along a dimension that it keeps, as the columns of w in x @ w."
    ),
}


def shardings(run: Run) -> Iterator[Saving]:
    """Predict the saving of sharding all the replicated arguments that would stay sharded."""
    replicated = replicated_arguments(run.analyses, recorded_shardings(run.module))
    copies = {
        argument: count
        for argument, count in replicated.items()
        if argument.shape.bytes >= _LEAST_BYTES and not is_captured(argument)
    }
    readings = _readings(run.analyses, copies) if copies else {}
    others = [each for each in copies if readings[each] is _Reading.WHOLE]
    chosen = [each for each in copies if readings[each] is not _Reading.WHOLE]
    if not chosen:
        return
    chosen.sort(key=lambda each: -each.shape.bytes)
    names = _subtrees(map(argument_text, chosen), map(argument_text, others))
    message = (
        f"{copies[chosen[0]]:,} devices hold the same"
        f" {human_bytes(sum(each.shape.bytes for each in chosen))} of {listing(names)}. Shard"
        f" {'them' if names[1:] else 'it'} over those devices"
        f"{', with in_shardings or jax.device_put' if run.framework is Framework.JAX else ''}."
    )
    message += "".join(text for how, text in _HOW_TO_CUT.items() if how in readings.values())
    pairing = run.analyses.get(DonationPairing)
    sources = (line for each in chosen for line in pairing.sources(each))
    size = run.what_if.fall(_sharded(run, {each: copies[each] for each in chosen}, readings))
    yield saving(SavingKind.SHARD, size, message, sources, map(position_text, chosen))


def _sharded(run: Run, copies: dict[Position, int], readings: dict[Position, _Reading]) -> Change:
    """Shrink some arguments, their next versions, and the gradients of those that have one."""
    pairing = run.analyses.get(DonationPairing)
    shares: dict[BufferInterval, int] = {}
    updated: dict[tuple[int, ...], int] = {}
    for argument, count in copies.items():
        shares |= dict.fromkeys(run.what_if.holding(argument), count)
        if pairing.is_update(argument):
            shares |= dict.fromkeys(run.what_if.holding(pairing.outputs[argument]), count)
            updated[argument.shape.dimensions] = count
    for argument in readings.keys() - copies.keys():  # Its gradient stays whole.
        updated.pop(argument.shape.dimensions, None)
    for each in run.what_if.temporaries:
        if count := updated.get(each.values[0].shape.dimensions, 0):
            shares[each] = count
    return {each: resized(each, each.size // count) for each, count in shares.items()}


def _readings(analyses: Analyses, copies: dict[Position, int]) -> dict[Position, _Reading]:
    found = dict.fromkeys(copies, _Reading.NEVER)
    for product in filter(is_product, all_instructions(analyses.module)):
        inputs = operands_of(product)[:2]
        for operand in inputs:
            walk = walk_back(Position(operand), follow=SAME_DATA, limit=_MOST_STEPS)
            opcodes = {each.position.instruction.opcode for each in walk.visited}
            rest = sum(each.shape.element_count for each in inputs if each is not operand)
            for argument in (end.position for end in walk.ends if end.position in copies):
                is_small = _DWARFS * rest * copies[argument] <= operand.shape.element_count
                whole = _Reading.WITH_SMALL_ARRAYS if is_small else _Reading.WHOLE
                how = _Reading.BY_SLICES if DYNAMIC_SLICE in opcodes else whole
                found[argument] = max(found[argument], how)
    return found


def _subtrees(chosen: Iterable[str], others: Iterable[str]) -> list[str]:
    """Name some leaves by the largest parts of their pytrees that have none of the other leaves."""
    mixed = {prefix for name in others for prefix in _prefixes(name)}
    parts = (next((p for p in _prefixes(name) if p not in mixed), name) for name in chosen)
    return list(dict.fromkeys(parts))


def _prefixes(name: str) -> Iterator[str]:
    return accumulate(tree_steps(name), initial=tree_name(name))
