"""The few figures by which two compilations are compared at a glance."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import copies_in
from hloscope.analysis.cost.analysis import cost_analysis_of
from hloscope.errors import HloError, warn
from hloscope.ir.module import Module
from hloscope.reports.collectives import CollectiveTotal, bytes_moved, collectives_report
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.copies.report import bytes_copied


@dataclass(frozen=True)
class Measures:
    """The figures by which one module is compared with another.

    Bytes and FLOPs are those of one execution, with loops of unknown length counted once.
    """

    module: str
    computations: int
    instructions: int
    copies: int
    copy_bytes: int
    """The size that all the runs of its copies write."""
    collectives: int
    collective_bytes: int
    """The sum, over all runs of its collectives, of the larger of operands and results."""
    collectives_by_kind: dict[str, CollectiveTotal]
    is_partitioned: bool
    """Whether the module is known to be partitioned. Until then, most collectives are missing."""
    flops: int | None = None
    """The FLOPs that `cost` gives, or `None` if they cannot be counted."""
    uncounted: int = 0
    """The number of instructions whose cost is left out. Any makes `flops` a lower bound."""
    estimated: int = 0
    """The number of instructions whose cost is only an estimate."""


def measure(source: Module | Analyses) -> Measures:
    """Return the figures of one module, which are those of `summary`, `copies` and `check`."""
    analyses = analyses_of(source, None, None)
    module = analyses.module
    collectives = analyses.get(collectives_report)
    copies = copies_in(analyses)
    flops, uncounted, estimated = _arithmetic(analyses)
    return Measures(
        module=module.name,
        computations=len(module.computations),
        instructions=module.instruction_count,
        copies=len(copies),
        copy_bytes=sum(bytes_copied(analyses, copy) for copy in copies),
        collectives=collectives.total.count,
        collective_bytes=sum(map(bytes_moved, collectives.collectives)),
        collectives_by_kind=dict(collectives.totals),
        is_partitioned=collectives.is_partitioned,
        flops=flops,
        uncounted=uncounted,
        estimated=estimated,
    )


def _arithmetic(analyses: Analyses) -> tuple[int | None, int, int]:
    try:
        costs = cost_analysis_of(analyses)
    except HloError as error:
        warn(f"cannot compare FLOPs: {error}")
        return None, 0, 0
    return costs.total.flops, len(costs.uncounted), len(costs.estimated)
