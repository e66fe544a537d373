"""Where a module was read from, and what the compiler wrote beside it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

FIRST_STAGE = "before_optimizations"
FINAL_STAGE = "after_optimizations"
BEFORE_SCHEDULING = "before_scheduling"
"""The stage of a module inside `jax.jit` that has its copies, and no schedule yet."""

OUTDATED = -1
"""The `revision` of an origin whose module was edited before it was copied."""

SCHEDULE_MARK = "hloscope_scheduled"
"""The frontend attribute in the header that says that hloscope made the schedule, and not XLA."""


class Companion(Enum):
    """A kind of data that XLA writes beside a module, such as its buffer assignment."""

    ASSIGNMENT_PROTO = "a serialized BufferAssignmentProto"
    MODULE_PROTO = "the serialized HloModuleProto whose ids that assignment uses"
    ASSIGNMENT_TEXT = "-buffer-assignment.txt"
    VALUES_TEXT = "-buffer-assignment-values.txt"
    LIVE_RANGE_TEXT = "-live-range.txt"
    TPU_TARGET = ".target_arguments.txt"
    TPU_SETTINGS = ".tpu_comp_env.txt"
    GPU_TARGET = ".gpu_target_config.pbtxt"
    MODULE_CONFIG = ".config.pbtxt"
    CODEGEN_MODULE = "the text or proto of the stage after_codegen"
    ERROR_LOG = "the log around a module, if it has an out-of-memory error"
    DEVICE_KIND = "what JAX calls the device that a live object is for, such as `TPU v5 lite`"


@dataclass(frozen=True)
class JitCall:
    """How JAX calls the module of a jitted function.

    Attributes:
        parameters: The names that the entry's parameters had when the module was read.
        constants: The arrays that the function closes over, and JAX passes as the first parameters.
        is_taken: For each leaf of the function's arguments, whether it is among the others.
    """

    parameters: tuple[str, ...]
    constants: tuple[Any, ...]
    is_taken: tuple[bool, ...]


@dataclass(frozen=True)
class Origin:
    """Where a module was read from.

    Attributes:
        file: The file's path, or `None` if the module did not come from one.
        stage: How far it was compiled, such as `"after_optimizations"`, if the source says.
        platform: `"cpu"`, `"gpu"` or `"tpu"`, if the source says.
        revision: The module's revision when it was read. After an edit the two differ, and its
            buffer assignment no longer applies.
        companions: For each kind of data that came with it, a function that reads the bytes.
        doubt: Why the file may be left over from an earlier run, if it may be.
        is_from_profile: Whether a profiler took the module from its executable.
        defaulted: Which of `"module"` and `"stage"` were chosen by `load`, from among several.
        call: How JAX calls it, if it was read from a live object. A pickle leaves this out.
    """

    file: str | None = None
    stage: str | None = None
    platform: str | None = None
    revision: int = 0
    companions: Mapping[Companion, Callable[[], bytes]] = field(default_factory=dict)
    doubt: str | None = field(default=None, repr=False)
    is_from_profile: bool = field(default=False, repr=False)
    defaulted: tuple[str, ...] = field(default=(), repr=False, compare=False)
    call: JitCall | None = field(default=None, repr=False, compare=False)
