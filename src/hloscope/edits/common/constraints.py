"""What a pass must preserve besides shapes: the rules of XLA's verifier, and hints to XLA."""

from __future__ import annotations

from hloscope import frameworks
from hloscope.errors import HloError
from hloscope.ir.chains import held_steps
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION, Phase
from hloscope.ir.walks import sites_calling

_FUSION_HINTS = ("MUST_FUSE", "MAXIMAL_FUSE", "mosaic_fusion_group")

UNKNOWN_ATTRIBUTE = "it has an attribute that hloscope does not know"
"""The reason to keep an instruction that may mean more than its opcode says."""


def is_fused(computation: Computation) -> bool:
    """Return whether this is a fusion's body, in which everything but the root must have a user."""
    return any(site.opcode is FUSION for site in sites_calling(computation))


def has_buffer_shape(instruction: Instruction) -> bool:
    """Return whether the shape contains a buffer, `b(...)`, which few opcodes may handle."""
    return any(node.is_buffer for node in instruction.shape.subshapes)


def is_in_flight(instruction: Instruction) -> bool:
    """Return whether this is an unfinished asynchronous operation, whose one user must stay.

    A tuple or a barrier that passes on a step of an `async-start`'s chain counts too.
    """
    return instruction.opcode.phase in (Phase.START, Phase.UPDATE) or bool(held_steps(instruction))


def is_sharding_annotation(instruction: Instruction) -> bool:
    """Return whether this gives its operand a sharding, which it does even if it has no users."""
    is_constraint = instruction.custom_call_target == frameworks.SHARDING_CONSTRAINT_TARGET
    return is_constraint and instruction.operand_count == 1


def is_unreadable(instruction: Instruction, key: str) -> bool:
    """Return whether the instruction has this attribute, in a syntax that hloscope cannot decode.

    The readers keep such text, which may come from a newer XLA. Decoding it raises `HloError`,
    so a pass that has begun to edit must ask this first.
    """
    try:
        instruction.attributes.get(key)
    except HloError:
        return True
    return False


def is_shard_map(call: Instruction) -> bool:
    """Return whether a `call` runs the body of a `shard_map`."""
    return any(name in call.called_computations[0].name for name in frameworks.SHARD_MAP_BODIES)


def reason_to_keep_call(call: Instruction) -> str | None:
    """Return why a `call` and its signature must stay, or `None` if it only stands for its body."""
    if "backend_config" in call.attributes:
        return "it has a backend config"
    if is_unreadable(call, "frontend_attributes"):
        return "its frontend attributes cannot be read"
    hints = call.attributes.get("frontend_attributes", {})
    if hints.get("inlineable") in ("false", "xla_late"):
        return "it is marked as not inlineable"
    if any(hint in hints for hint in _FUSION_HINTS):
        return "it marks a group to be fused"
    if "_xla_stream_annotation" in hints:
        return "it runs on a stream of its own"
    if is_shard_map(call):
        return "the partitioner looks for it, as the body of a shard_map"
    return UNKNOWN_ATTRIBUTE if call.attributes.has_unknown else None
