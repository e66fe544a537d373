"""What a collective inside a fusion stands for. The TPU compiler fuses them in two ways.

>>> module = hloscope.loads('''
... sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT ab = f32[] add(a, b) }
... all-reduce-scatter {
...   input = f32[8] parameter(0)
...   summed = f32[8] all-reduce(input), replica_groups={{0,1,2,3}}, to_apply=sum
...   device = u32[] partition-id()
...   offset = u32[] add(device, device)
...   ROOT shard = f32[2] dynamic-slice(summed, offset), dynamic_slice_sizes={2}
... }
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[2] fusion(x), kind=kCustom, calls=all-reduce-scatter
... }''')
>>> (scatter,) = hloscope.collectives(module).collectives
>>> scatter.kind, scatter.shape
('reduce-scatter', 'f32[2]')

That is the first. The second, async collective fusion, spreads one transfer over a chain of
fusions that each hold a copy of the collective: a start, any number of steps that also compute,
and a done. A question costs at most one pass over a fusion's body.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Final, NamedTuple

from hloscope.analysis.provenance import VIEWS, passes_on
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ALL_REDUCE, DYNAMIC_SLICE, FUSION, Phase, opcodes
from hloscope.ir.shape import Shape
from hloscope.ir.walks import enclosing_fusion, users_of

_SCATTER_BODY: Final = "all-reduce-scatter"
_STEP_BODY: Final = "async_collective_fusion"
_CHAIN_ID: Final = "chain_id"
_MARKS: Final = {"AsyncCollectiveStart": Phase.START, "AsyncCollectiveDone": Phase.DONE}
_DEVICE_IDS: Final = opcodes("partition-id replica-id")


class ChainLink(NamedTuple):
    """One `fusion` of a chain, and a `key` that is the same for all of that chain's links."""

    fusion: Instruction
    phase: Phase
    key: Hashable


def chain_link(collective: Instruction) -> ChainLink | None:
    """Return the link that holds this copy of a collective, or `None` if it is in no chain."""
    fusion = enclosing_fusion(collective)
    if fusion is None:
        return None
    attributes = collective.attributes
    chain = attributes.get("frontend_attributes", {}).get(_CHAIN_ID)
    phase = _marked_phase(collective)
    if phase is None and chain is None and not collective.parent.name.startswith(_STEP_BODY):
        return None
    # The channel alone is not enough: all the collectives of a `shard_map` have the same.
    written = map(attributes.text, ("channel_id", "replica_groups", "source_target_pairs"))
    key = (chain, collective.opcode, collective.shape.without_layout, *written)
    return ChainLink(fusion, phase or Phase.UPDATE, key)


def is_part_of_chain(instruction: Instruction) -> bool:
    """Return whether this is a chain's copy of its collective, or marks a start or a done."""
    if instruction.opcode.collective:
        return chain_link(instruction) is not None
    return instruction.custom_call_target in _MARKS


def _marked_phase(collective: Instruction) -> Phase | None:
    """Return whether the collective's result goes to the mark of a start or to that of a done."""
    for reader in _readers(collective):
        for each in (reader, *(_readers(reader) if reader.opcode is DYNAMIC_SLICE else ())):
            if each.custom_call_target in _MARKS:
                return _MARKS[each.custom_call_target]
    return None


def scattered_shards(collective: Instruction) -> tuple[Shape, ...]:
    """Return the shards that a fused all-reduce delivers, or none if it is not a reduce-scatter."""
    if collective.opcode is not ALL_REDUCE or enclosing_fusion(collective) is None:
        return ()
    body, readers = collective.parent, _readers(collective)
    is_named = body.name.startswith(_SCATTER_BODY)
    is_sliced = bool(readers) and all(each.opcode is DYNAMIC_SLICE for each in readers)
    if is_sliced and (is_named or any(each.opcode in _DEVICE_IDS for each in body.instructions)):
        return tuple(each.shape for each in readers)
    return tuple(leaf for _, leaf in body.root.shape.leaves()) if is_named else ()


def is_scatter_by_name(site: Instruction) -> bool:
    """Return whether this is a fused reduce-scatter whose body is missing, as in an excerpt."""
    if site.opcode is not FUSION or not site.fused_computation.name.startswith(_SCATTER_BODY):
        return False
    return not any(each.opcode.collective for each in site.fused_computation.instructions)


def _readers(value: Instruction) -> list[Instruction]:
    """Return the instructions that read a value, directly or through tuples and bitcasts."""
    views, seen = [value], {value}
    readers: list[Instruction] = []
    for view in views:  # grows as views are found
        for user in users_of(view):
            if user not in seen:
                seen.add(user)
                (views if passes_on(user.opcode, VIEWS) else readers).append(user)
    return readers
