"""How `why` shows why a position is live or dead."""

from __future__ import annotations

from hloscope.render.layout import Column
from hloscope.render.output import Output, sources_text
from hloscope.reports.why import Step, WhyReport
from hloscope.wording import human_bytes

_READER_COLUMNS = (
    "Instruction",
    Column("Opcode", optional=True),
    Column("In", optional=True),
    "Source",
    "Why it does not count",
)
_CHAIN_COLUMNS = (
    "Step",
    "Position",
    Column("Opcode", optional=True),
    Column("In", optional=True),
    "Source",
)


def render(report: WhyReport, out: Output) -> None:
    """Write the verdict, and the chain that keeps the position alive or its dead readers."""
    out.heading(f"%{report.position} is {'live' if report.is_live else 'dead'}")
    facts = [f"{report.opcode} in %{report.computation}", report.shape[:100]]
    facts += [human_bytes(report.bytes), *map(str, report.sources[:1])]
    out.note(", ".join(facts))
    out.line(report.reason)
    if report.copy is not None:
        out.heading(f"Why it is copied: {report.copy.cause}")
        out.line(f"  {report.copy.reason}")
        if report.copy.advice:
            out.note(f"  {report.copy.advice}")
    if report.chain[1:]:
        _render_chain(report.chain[1:], out)
    if report.readers:
        out.heading("Read by")
        rows = ([*_cells(step), step.reason] for step in report.readers)
        out.table(_READER_COLUMNS, rows, len(report.readers))


def _render_chain(chain: tuple[Step, ...], out: Output) -> None:
    """Write the chain without the tuples on the way. Of a long one, only the ends are shown."""
    steps = list(chain)
    if not out.is_full:
        steps = [step for step in chain[:-1] if not step.is_plumbing] + [chain[-1]]
    rows: list[list[object]] = [[step.reason, *_cells(step)] for step in steps]
    limit = out.row_limit()
    if limit is not None and len(rows) > limit:
        head, tail = limit // 2, (limit - 1) // 2
        gap: list[object] = [f"... {len(rows) - head - tail:,} steps", None, None, None, None]
        rows = [*rows[:head], gap, *rows[len(rows) - tail :]]
    out.heading("A shortest chain")
    out.table(_CHAIN_COLUMNS, rows)
    if len(rows) < len(chain):
        out.note(f"  --full shows all {len(chain):,} steps, tuples and parameters included")


def _cells(step: Step) -> list[object]:
    source = sources_text(step.sources)
    return [f"%{step.position}", step.opcode, f"%{step.computation}", source]
