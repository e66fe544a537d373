"""Lists the scoped VMEM of a TPU's kernels: the working space that each has while it runs.

It is in no allocation. The compiler notes it in `backend_config` as it generates code, so a
module from `after_optimizations` takes it from the dump's `after_codegen`.
"""

from __future__ import annotations

import json
import re

from hloscope.analysis.target import MOSAIC_KERNEL
from hloscope.buffers.attribution import Attribution
from hloscope.errors import HloError, warn
from hloscope.formats.assignment.companions import generated_instructions
from hloscope.formats.dump_names import TWINS_OF_CODEGEN
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion
from hloscope.reports.memory.model import MemoryReport, ScopedMemory
from hloscope.wording import listing

_VMEM = "1"
_MOST_LISTED = 50
# A kernel's config also holds its code, which may be megabytes that need no decoding.
_LIST = r'"{}": ?(\[[^][]*\])'
_USED = re.compile(_LIST.format("used_scoped_memory_configs"))
_ALLOWED = re.compile(_LIST.format("scoped_memory_configs"))


def scoped_vmem(attribution: Attribution) -> tuple[ScopedMemory, ...]:
    """Return the kernels with most scoped VMEM, or if no size is known, the Mosaic kernels."""
    steps = attribution.ranges.sequence
    generated = _generated(attribution.ranges.module)
    sizes: dict[Instruction, int | None] = {}
    for step in steps:
        twin = generated.get(step.name, "")
        is_same = twin.startswith(str(step.shape).partition("{")[0])
        if size := _vmem_bytes(twin if is_same else _config(step), _USED):
            sizes[step] = size
    if not sizes:
        sizes = {step: None for step in steps if step.custom_call_target == MOSAIC_KERNEL}
    largest = sorted(sizes, key=lambda step: -(sizes[step] or 0))[:_MOST_LISTED]
    return tuple(
        ScopedMemory(
            name=step.name,
            bytes=sizes[step],
            limit_bytes=_vmem_bytes(_config(step), _ALLOWED),
            sources=tuple(filter(None, [attribution.line_near(step)])),
        )
        for step in largest
    )


def lacks_codegen(module: Module) -> bool:
    """Return whether a module is from a TPU's dump, but came without `after_codegen`."""
    companions = module.origin.companions
    return Companion.TPU_TARGET in companions and Companion.CODEGEN_MODULE not in companions


def stops_before_codegen(module: Module) -> bool:
    """Return whether the dump itself lacks that stage, which an earlier stage does not show."""
    return lacks_codegen(module) and module.origin.stage in TWINS_OF_CODEGEN


def kernels_in_doubt(report: MemoryReport) -> str:
    """Name the kernels whose scoped VMEM is unknown, unless the peak itself does not fit."""
    if report.peak_bytes > (report.capacity_bytes or report.peak_bytes):
        return ""
    return listing([str(each) for each in report.scoped_vmem if each.bytes is None], "or")


def _generated(module: Module) -> dict[str, str]:
    try:
        return generated_instructions(module)
    except HloError as error:
        warn(f"ignoring the scoped VMEM in the stage after_codegen of {module.name}: {error}")
        return {}


def _config(instruction: Instruction) -> str:
    return instruction.attributes.text("backend_config") or ""


def _vmem_bytes(config: str, field: re.Pattern[str]) -> int | None:
    match = field.search(config)
    try:
        entries = json.loads(match[1]) if match else []
        return sum(int(e.get("size", 0)) for e in entries if e.get("memory_space") == _VMEM) or None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return None  # A config may hold anything.
