"""The few figures by which two compilations are compared at a glance."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.calls.run_counts import RunCounts
from hloscope.analysis.copies.find import find_copies
from hloscope.ir.module import Module
from hloscope.reports.collectives import CollectiveTotal, find_collectives
from hloscope.reports.common.totals import counted_runs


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
    is_partitioned: bool


def measure(module: Module) -> Measures:
    counts = RunCounts(module)
    traffic = find_collectives(module, counts)
    copies = [(move.after.bytes, counts.runs(move.site)) for move in find_copies(module)]
    return Measures(
        module=module.name,
        computations=len(module.computations),
        instructions=module.instruction_count,
        copies=len(copies),
        copy_bytes=sum(size * counted_runs(runs) for size, runs in copies),
        collectives=traffic.total.count,
        collective_bytes=sum(max(t.bytes_in, t.bytes_out) for t in traffic.totals.values()),
        collectives_by_kind=traffic.totals,
        is_partitioned=traffic.is_partitioned,
    )
