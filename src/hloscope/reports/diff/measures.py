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
    """Sizes of one module. Bytes are per execution, with loops of unknown length counted once.

    `flops` is that of `cost`, and `None` if it cannot be counted. It is a lower bound if any
    instructions are `uncounted`, and not exact if any are `estimated`.
    """

    module: str
    computations: int
    instructions: int
    copies: int
    copy_bytes: int
    collectives: int
    collective_bytes: int
    collectives_by_kind: dict[str, CollectiveTotal]
    is_partitioned: bool
    flops: int | None = None
    uncounted: int = 0
    estimated: int = 0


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
