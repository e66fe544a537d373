"""Lists what XLA's `HloRematerialization` did, which shows only in the names that it gives."""

from __future__ import annotations

from hloscope import frameworks
from hloscope.analysis.provenance import writes_result
from hloscope.buffers.attribution import Attribution
from hloscope.ir.instruction import Instruction
from hloscope.reports.memory.model import Rematerialized


def rematerialized(attribution: Attribution) -> tuple[Rematerialized, ...]:
    """Return the steps of the schedule that recompute or compress an array, largest first."""
    records = filter(None, (_record(each, attribution) for each in attribution.ranges.sequence))
    return tuple(sorted(records, key=lambda each: -each.bytes))


def _record(instruction: Instruction, attribution: Attribution) -> Rematerialized | None:
    kind = frameworks.rematerialization(instruction.name)
    if kind is None or not writes_result(instruction.opcode):
        return None
    if kind == "uncompressed":  # which only undoes a compression
        return None
    line = attribution.line_of_result(instruction)
    return Rematerialized(
        name=instruction.name,
        shape=str(instruction.shape),
        bytes=instruction.shape.bytes,
        kind="compressed" if kind == "compressed" else "recomputed",
        sources=() if line is None else (line,),
    )
