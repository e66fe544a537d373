"""The few figures by which two compilations are compared at a glance."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import copies_in
from hloscope.ir.module import Module
from hloscope.reports.collectives import CollectiveTotal, bytes_moved, collectives_report
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.copies.report import bytes_copied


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


def measure(source: Module | Analyses) -> Measures:
    """Return the figures of one module, which are those of `summary`, `copies` and `check`."""
    analyses = analyses_of(source, None, None)
    module = analyses.module
    collectives = analyses.get(collectives_report)
    copies = copies_in(analyses)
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
    )
