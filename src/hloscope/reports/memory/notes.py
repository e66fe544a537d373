"""The sentences by which the memory report says what it left out, assumed or could not know."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.target import Target
from hloscope.buffers.footprint import Footprint
from hloscope.reports.memory.model import ScopedMemory
from hloscope.wording import listing

_BEFORE_PLACEMENT = "before_buffer_assignment"


def notes(found: Footprint, target: Target, scoped: tuple[ScopedMemory, ...]) -> Iterator[str]:
    """Yield the notes on a footprint."""
    module = found.ranges.module
    for omission in found.omissions:
        yield f"The figure leaves out {omission}."
    if found.evidence == "unscheduled" and module.num_partitions > 1:
        yield (
            f"The module is for {module.num_partitions} devices. If it is not partitioned yet, "
            "these are the sizes of whole arrays, not of one device's shards."
        )
    if target.platform == "tpu" and _BEFORE_PLACEMENT in (module.origin.stage or ""):
        yield "Nothing is in VMEM yet at this stage, so HBM holds more than it finally will."
    if scoped and scoped[0].bytes is None:
        kernels = listing(
            f"%{each.name} ({each.sources[0]})" if each.sources else f"%{each.name}"
            for each in scoped
        )
        yield (
            f"The scoped VMEM of {kernels} is unknown, since only the stage after_codegen has it. "
            "A compile that runs out of VMEM stops before that stage, and its error gives the size."
        )
