"""The sentences by which the memory report says what it left out, assumed or could not know."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.target import Target
from hloscope.buffers.footprint import Footprint
from hloscope.formats.assignment.companions import assignment_readers
from hloscope.reports.memory.capacity import ON_SCOPED_VMEM
from hloscope.reports.memory.model import ScopedMemory
from hloscope.wording import listing

_BEFORE_PLACEMENT = "before_buffer_assignment"


def notes(found: Footprint, target: Target, scoped: tuple[ScopedMemory, ...]) -> Iterator[str]:
    """Yield the notes on a footprint."""
    module = found.ranges.module
    is_tpu_estimate = target.platform == "tpu" and found.evidence == "schedule"
    has_assignment = bool(assignment_readers(module))
    if module.is_partial:
        yield "Stand-ins count as the arrays that they stand for. The missing code does not count."
    for omission in found.omissions:
        yield f"The figure leaves out {omission}."
    if found.condensed:
        yield (
            f"There are too many calls of {listing(f'%{name}' for name in found.condensed)} to "
            "follow each. A call counts as one step, with a workspace for all that it needs."
        )
    if found.evidence == "unscheduled" and module.num_partitions > 1:
        yield (
            f"The module is for {module.num_partitions} devices. If it is not partitioned yet, "
            "these are the sizes of whole arrays, not of one device's shards."
        )
    if target.platform == "tpu" and _BEFORE_PLACEMENT in (module.origin.stage or ""):
        yield "Nothing is in VMEM yet at this stage, so HBM holds more than it finally will."
    if (
        is_tpu_estimate
        and module.origin.file is None
        and module.origin.stage
        and not has_assignment
    ):
        yield (
            "The TPU compiler gave this executable no buffer assignment. For the exact peak, "
            'compile with compiler_options={"xla_dump_to": FOLDER} and pass that folder.'
        )
    if is_tpu_estimate and target.reuses_outputs is None:
        yield (
            "The TPU compiler's version is unknown, so the newest is assumed. Older ones (libtpu "
            "0.0.42 and before) keep temporaries in idle outputs, and may need less."
        )
    if scoped and scoped[0].bytes is None:
        kernels = listing(map(str, scoped))
        yield (
            f"The scoped VMEM of {kernels} is unknown, since only the stage after_codegen has it. "
            "A compile that runs out of VMEM stops before that stage. If this one did, "
            f"{ON_SCOPED_VMEM}."
        )
