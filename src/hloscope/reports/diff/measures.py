"""The few figures by which two compilations are compared at a glance."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.run_counts import RunCounts
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import COPY, FUSION, OPCODES
from hloscope.reports.collectives import CollectiveTotal, find_collectives

_COPY_START = OPCODES["copy-start"]


@dataclass(frozen=True)
class Measures:
    """Sizes of one module. Bytes are per execution, with loops of unknown length counted once."""

    module: str
    computations: int
    instructions: int
    copies: int
    copy_bytes: int
    collectives: int
    collective_bytes: int
    collectives_by_kind: dict[str, CollectiveTotal]
    partitioned: bool


def measure(module: Module) -> Measures:
    counts = RunCounts(module)
    traffic = find_collectives(module, counts)
    copies = [
        (each, counts.runs(each))
        for computation in module.computations
        for each in computation.instructions
        if (each._opcode is COPY or each._opcode is _COPY_START) and _reaches_memory(each)
    ]
    return Measures(
        module=module.name,
        computations=len(module.computations),
        instructions=module.instruction_count,
        copies=len(copies),
        copy_bytes=sum(
            each.operands[0].shape.bytes * (1 if runs is None else runs) for each, runs in copies
        ),
        collectives=traffic.total.count,
        collective_bytes=sum(max(t.bytes_in, t.bytes_out) for t in traffic.totals.values()),
        collectives_by_kind=traffic.totals,
        partitioned=traffic.partitioned,
    )


def _reaches_memory(copy: Instruction) -> bool:
    """Inside a fusion, a copy moves data only if it is the result."""
    site = next(iter(copy.parent._caller_sites), None)
    return copy is copy.parent.root or site is None or site.opcode is not FUSION
