"""What a module is compiled for, and how far."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Final, NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CUSTOM_CALL, PARAMETER
from hloscope.ir.origin import FINAL_STAGE
from hloscope.ir.shape import HOST_MEMORY_SPACE
from hloscope.ir.walks import all_instructions


class MemorySpace(NamedTuple):
    """What `S(number)` in a layout stands for. `name` is `None` where that is not known."""

    number: int
    name: str | None
    is_host: bool


class Target:
    """What a module is compiled for, and how far. `None` means that the module does not say."""

    def __init__(self, module: Module) -> None:
        self._module = module

    @cached_property
    def platform(self) -> str | None:
        return self._module.origin.platform or ("gpu" if _looks_like_gpu(self._module) else None)

    def memory_space(self, number: int) -> MemorySpace:
        names = {0: "device memory", HOST_MEMORY_SPACE: "host memory"}
        return MemorySpace(number, names.get(number), number == HOST_MEMORY_SPACE)

    @cached_property
    def is_partitioned(self) -> bool | None:
        return not _awaits_partitioning(self._module)

    @cached_property
    def is_optimized(self) -> bool | None:
        return self._module.is_scheduled or FINAL_STAGE in (self._module.origin.stage or "")


def target_of(analyses: Analyses) -> Target:
    """The one description of a module's target and stage."""
    return analyses.get(_target)


def _target(analyses: Analyses) -> Target:
    return Target(analyses.module)


_GPU_CONFIG: Final = re.compile(r"operation_queue_id|fusion_backend_config|gemm_backend_config")


_GPU_LIBRARIES: Final = ('"__cublas$', '"__cudnn$', '"__gpu$')


def _looks_like_gpu(module: Module) -> bool:
    """Whether the module bears marks that only the GPU compiler leaves."""
    seen = {site._attributes for each in module.computations for site in each._sites}
    seen.update([instruction._attributes for instruction in module.entry.instructions])
    return any(
        attributes.text("kind") == "kInput"
        or (attributes.text("custom_call_target") or "").startswith(_GPU_LIBRARIES)
        or _GPU_CONFIG.search(attributes.text("backend_config") or "") is not None
        for attributes in seen
    )


_ANNOTATIONS: Final = ("Sharding", "SPMDFullToShardShape", "SPMDShardToFullShape", "xla.sdy.")


def _awaits_partitioning(module: Module) -> bool:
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
