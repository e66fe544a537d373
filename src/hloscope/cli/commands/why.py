"""`hloscope why`."""

from __future__ import annotations

import click

from hloscope.analysis.sources import first_line
from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import Output
from hloscope.reports.why import Step, WhyReport, why
from hloscope.wording import human_bytes


@click.command("why")
@reads_source
@click.argument("position")
@shows_report
def command(source: Input, position: str, out: Output) -> None:
    """Why is POSITION alive, dead or copied?

    POSITION is an instruction's name, or name{1,0} for an element of a tuple.
    """
    out.show(why(source.load(), position), _render)


def _render(report: WhyReport, out: Output) -> None:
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
        columns = ["Instruction", "Opcode?", "In?", "Source", "Why it does not count"]
        out.table(columns, rows, len(report.readers))


def _render_chain(chain: tuple[Step, ...], out: Output) -> None:
    """Both ends of the chain, which tell the most, without the tuples on the way."""
    steps = list(chain)
    if out.limit is not None:
        steps = [step for step in chain[:-1] if not step.is_plumbing] + [chain[-1]]
    rows: list[list[object]] = [[step.reason, *_cells(step)] for step in steps]
    if out.limit is not None and len(rows) > out.limit:
        head, tail = out.limit // 2, (out.limit - 1) // 2
        gap: list[object] = [f"... {len(rows) - head - tail:,} steps", None, None, None, None]
        rows = [*rows[:head], gap, *rows[len(rows) - tail :]]
    out.heading("A shortest chain")
    out.table(["Step", "Position", "Opcode?", "In?", "Source"], rows)
    if len(rows) < len(chain):
        out.note(f"  --full shows all {len(chain):,} steps, tuples and parameters included")


def _cells(step: Step) -> list[object]:
    source = first_line(step.sources)
    return [f"%{step.position}", step.opcode, f"%{step.computation}", source]
