"""What a module is compiled for, and how far: its platform, its memory spaces and its stage.

>>> module = hloscope.loads('''
... HloModule step, is_scheduled=true, num_partitions=2
... ENTRY main {
...   x = f32[8] parameter(0), sharding={devices=[2]0,1}
...   ROOT y = f32[8] reverse(x), dimensions={0}, sharding={devices=[2]0,1}
... }''')
>>> from hloscope.analysis.target import target_of
>>> target = target_of(hloscope.Analyses(module))
>>> target.platform, target.is_partitioned, target.is_optimized
(None, False, False)

HLO has no field for any of this, so it is told from where the module came from and from the
traces that XLA's passes leave. Above, the partitioner would have removed the sharding of `y`,
so the schedule cannot be the compiler's. Each answer is `None` where the evidence settles
nothing, and a guard must take that for "no". Each costs at most one pass over the module.
"""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import Final, NamedTuple

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import COPY, CUSTOM_CALL, PARAMETER
from hloscope.ir.origin import FINAL_STAGE, FIRST_STAGE, SCHEDULE_MARK, Companion
from hloscope.ir.shape import HOST_MEMORY_SPACE
from hloscope.ir.walks import distinct_instructions

_SPACE_NAMES: Final = {0: "device memory", HOST_MEMORY_SPACE: "host memory"}
# Told from what real dumps keep in each space. The names in XLA's own memory report are wrong.
_TPU_SPACE_NAMES: Final = {
    **_SPACE_NAMES,
    0: "HBM",
    1: "VMEM",
    2: "sync flags",
    3: "CMEM",
    4: "semaphores",
    6: "scalar memory",
    **{number: f"SparseCore space {number}" for number in (7, 8, 10, 11, 12, 15)},
}

# The stages that a TPU dump has after `after_optimizations`, with the same module.
_LATER_STAGES: Final = ("after_codegen", "oom_intermediate_module")

_PLATFORM_FILES: Final = {
    Companion.TPU_TARGET: "tpu",
    Companion.TPU_SETTINGS: "tpu",
    Companion.GPU_TARGET: "gpu",
}

_GPU_CONFIG: Final = re.compile(r"operation_queue_id|fusion_backend_config|gemm_backend_config")
_GPU_LIBRARIES: Final = ("__cublas$", "__cudnn$", "__gpu$")
_TPU_CONFIG: Final = "scoped_memory_configs"
_BUILD_NUMBER: Final = re.compile(r"\.cl_(\d{1,19})\.")
_LAST_REUSING_BUILD: Final = 933_746_096  # libtpu 0.0.42
_FIRST_BUILD_WITHOUT_REUSE: Final = 1_038_968_578  # libtpu 0.0.53
_TILES: Final = ":T("

MOSAIC_KERNEL: Final = "tpu_custom_call"
"""The target of a custom call that runs a Pallas kernel, or one of the TPU compiler's own."""

PARTITIONED_SUFFIX: Final = "_spmd"
"""What `SpmdPartitioner` appends to the entry's name. Later passes add only dotted suffixes."""

_PARTITIONED_NAME: Final = re.compile(rf"{PARTITIONED_SUFFIX}(?:\.|$)")


class MemorySpace(NamedTuple):
    """What `S(number)` in a layout stands for. `name` is `None` where that is not known.

    A space that `is_main` lies in the memory that a device runs out of, and counts in its
    peak. On a TPU only HBM does. A GPU's other spaces are pools within the same memory.
    """

    number: int
    name: str | None
    is_host: bool
    is_main: bool

    @property
    def label(self) -> str:
        """The name, or else the number."""
        return self.name or f"memory space {self.number}"


def memory_space_on(platform: str | None, number: int) -> MemorySpace:
    """Describe a memory space of a platform. Where there is a module, ask its `Target`."""
    is_host = number == HOST_MEMORY_SPACE
    if platform == "tpu":
        return MemorySpace(number, _TPU_SPACE_NAMES.get(number), is_host, is_main=number == 0)
    return MemorySpace(number, _SPACE_NAMES.get(number), is_host, is_main=not is_host)


class Target:
    """The target and stage of one module. Get it from `target_of`, which follows edits."""

    def __init__(self, module: Module) -> None:
        self._module = module

    @cached_property
    def platform(self) -> str | None:
        """`"cpu"`, `"gpu"` or `"tpu"`, if the source says so or the backend left its traces."""
        origin = self._module.origin
        by_files = (name for kind, name in _PLATFORM_FILES.items() if kind in origin.companions)
        return (
            origin.platform
            or next(by_files, None)
            or _platform_from_traces(self._distinct)
            or ("tpu" if _has_tiles(self._module) else None)
        )

    def memory_space(self, number: int) -> MemorySpace:
        """Describe a memory space. What a number means depends on the platform."""
        return memory_space_on(self.platform, number)

    @cached_property
    def reuses_outputs(self) -> bool | None:
        """Whether the compiler keeps temporaries in an output's allocation while that is idle.

        Every backend does, but for the TPU's from libtpu 0.0.53 on. Only the build number in the
        name of a dump's file tells which TPU compiler it was.
        """
        if self.platform != "tpu":
            return True
        match = _BUILD_NUMBER.search(os.path.basename(self._module.origin.file or ""))
        if match is None or _LAST_REUSING_BUILD < int(match[1]) < _FIRST_BUILD_WITHOUT_REUSE:
            return None
        return int(match[1]) <= _LAST_REUSING_BUILD

    @property
    def keeps_heap_traces(self) -> bool:
        """Whether an assignment without heap traces can be trusted to have needed none.

        A CPU executable drops its traces, and only its dump files keep them.
        """
        origin = self._module.origin
        if origin.is_from_profile:
            return self.platform in ("gpu", "tpu")
        return origin.platform != "cpu" or origin.file is not None

    @cached_property
    def is_partitioned(self) -> bool | None:
        """Whether the partitioner has no collective left to add.

        That is so once it has run, and from the start in a module that is for one device.
        """
        module = self._module
        split = [each for each in self._distinct if _may_be_split(each)]
        if not split and module.num_partitions <= 1:
            return True
        if self._has_annotations:
            return False
        if _PARTITIONED_NAME.search(module.entry.name) or is_from_final_stage(module):
            return True
        # Parameters keep their shardings, and so do the copies that are later made of them.
        if any(each.opcode is not PARAMETER and each.opcode is not COPY for each in split):
            return False
        if _has_collective(self._distinct, across_partitions=bool(split)):
            return True
        if module.origin.stage == FIRST_STAGE:
            return False
        # With shardings left and none of the partitioner's traces, a schedule is not enough.
        return True if not split and self.has_given_schedule else None

    @cached_property
    def is_optimized(self) -> bool | None:
        """Whether XLA's passes have run, so that fusions, copies and layouts are final."""
        if self._has_annotations or self._module.origin.stage == FIRST_STAGE:
            return False
        if is_from_final_stage(self._module):
            return True
        if self.is_partitioned is False:
            return False
        return True if self.is_partitioned and self.has_given_schedule else None

    @property
    def has_given_schedule(self) -> bool:
        """Whether there is a schedule that hloscope did not make.

        XLA schedules last, so this suggests a compiled module unless other evidence denies it.
        """
        header = self._module.attributes.text("frontend_attributes") or ""
        return self._module.is_scheduled and SCHEDULE_MARK not in header

    @cached_property
    def _distinct(self) -> list[Instruction]:
        """The instructions to look at: the evidence is all in opcodes and attributes."""
        return distinct_instructions(self._module)

    @cached_property
    def _has_annotations(self) -> bool:
        """Whether a custom call only carries a sharding. Compiling removes all that do."""
        return any(
            frameworks.is_sharding_annotation(each.custom_call_target or "")
            for each in self._distinct
            if each.opcode is CUSTOM_CALL
        )


def target_of(analyses: Analyses) -> Target:
    """Return the description of the module's target and stage that all reports share."""
    return analyses.get(_target)


def is_from_final_stage(module: Module) -> bool:
    """Whether a module came from an executable, or from a dump's `after_optimizations` on."""
    stage = module.origin.stage or ""
    return FINAL_STAGE in stage or stage in _LATER_STAGES


def _target(analyses: Analyses) -> Target:
    return Target(analyses.module)


def _platform_from_traces(instructions: list[Instruction]) -> str | None:
    """Tell the platform by attributes that only one backend writes. The CPU's writes none."""
    configs = [each.attributes.text("backend_config") or "" for each in instructions]
    targets = {each.custom_call_target or "" for each in instructions}
    if MOSAIC_KERNEL in targets or any(_TPU_CONFIG in config for config in configs):
        return "tpu"
    is_gpu = (
        any(map(_GPU_CONFIG.search, configs))
        or any(target.startswith(_GPU_LIBRARIES) for target in targets)
        or any(each.fusion_kind == "kInput" for each in instructions)
    )
    return "gpu" if is_gpu else None


def _has_tiles(module: Module) -> bool:
    """Whether the entry has a tiled layout. Only the TPU tiles, and it tiles nearly every array."""
    if _TILES in (module.attributes.text("entry_computation_layout") or ""):
        return True
    return any(_TILES in str(each.shape) for each in module.entry.instructions)


def _has_collective(instructions: list[Instruction], *, across_partitions: bool) -> bool:
    """Whether there is a collective, or one with the channel that it needs to cross partitions."""
    return any(
        each.opcode.collective and (not across_partitions or "channel_id" in each.attributes)
        for each in instructions
    )


def _may_be_split(instruction: Instruction) -> bool:
    """Whether a sharding, XLA's or Shardy's, cuts the result into pieces, or cannot be read."""
    attributes = instruction.attributes
    try:
        if instruction.opcode is CUSTOM_CALL and _crosses_into_shards(instruction):
            return True
        if frameworks.SHARDY_SHARDING in (attributes.text("frontend_attributes") or ""):
            shardy = attributes["frontend_attributes"].get(frameworks.SHARDY_SHARDING, "")
            if frameworks.shardy_splits(shardy):
                return True
        sharding = instruction.sharding if "sharding" in attributes else None
    except HloError:
        return True
    return sharding is not None and any(
        leaf.kind == "tiled" for leaf in sharding.elements or (sharding,)
    )


def _crosses_into_shards(call: Instruction) -> bool:
    """Whether a custom call enters or leaves a `shard_map` whose shards are not whole arrays.

    In the text of a lowered function, this can be the only sign of a second device.
    """
    if not frameworks.is_shard_map_boundary(call.custom_call_target or ""):
        return False
    taken = [leaf.dimensions for each in call.operands for _, leaf in each.shape.leaves()]
    return taken != [leaf.dimensions for _, leaf in call.shape.leaves()]
