"""Whether a module still waits for XLA's `SpmdPartitioner`, which makes most collectives.

No field records this, so it is read from the traces that the partitioner leaves
and those that it removes, in one pass over the instructions.
"""

from __future__ import annotations

from typing import Final

from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CUSTOM_CALL, PARAMETER
from hloscope.ir.walks import all_instructions

# Custom calls that only carry shardings. None outlives the partitioner.
_ANNOTATIONS: Final = ("Sharding", "SPMDFullToShardShape", "SPMDShardToFullShape", "xla.sdy.")


def awaits_partitioning(module: Module) -> bool:
    """Whether the module is meant for several devices but is still written as if for one."""
    annotated = False
    split_inputs = False
    split_inside = False
    communicates = False
    for instruction in all_instructions(module):
        annotated = annotated or _is_annotation(instruction)
        communicates = communicates or bool(instruction._opcode.collective)
        if instruction._opcode is PARAMETER:
            split_inputs = split_inputs or _is_split(instruction)
        else:
            split_inside = split_inside or _is_split(instruction)
    if not (split_inputs or split_inside or module.num_partitions > 1):
        return False
    if annotated:
        return True
    # The partitioner renames the entry. Parameters, and the odd copy, keep their shardings.
    if module._is_scheduled or "_spmd" in module.entry._name:
        return False
    return split_inside or not communicates


def _is_annotation(instruction: Instruction) -> bool:
    if instruction._opcode is not CUSTOM_CALL:
        return False
    target = instruction._attributes.text("custom_call_target") or ""
    return target.strip('"').startswith(_ANNOTATIONS)


def _is_split(instruction: Instruction) -> bool:
    """Whether a sharding, XLA's or Shardy's, cuts the result into pieces."""
    texts = instruction._attributes._texts
    if "frontend_attributes" in texts and "xla.sdy.sharding=" in texts["frontend_attributes"]:
        shardy: str = instruction._attributes["frontend_attributes"].get("xla.sdy.sharding", "")
        if '{"' in shardy:  # it names an axis
            return True
    sharding = instruction.sharding if "sharding" in texts else None
    if sharding is None:
        return False
    return any(leaf.kind == "tiled" for leaf in sharding.elements or (sharding,))
