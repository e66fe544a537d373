"""`hloscope html`."""

from __future__ import annotations

from dataclasses import dataclass

import click

from hloscope.cli.options import Input, reads_source, writes_file
from hloscope.cli.terminal import Terminal
from hloscope.cli.writing import messages_kept_out_of
from hloscope.explorer import explore
from hloscope.reports.common.base import Report
from hloscope.reports.common.subject import marked
from hloscope.wording import human_bytes


@dataclass(frozen=True)
class WrittenPage(Report):
    """A page that was written to `output`. `missing` says why each absent section is absent."""

    module: str
    output: str
    bytes: int
    missing: dict[str, str]


@click.command("html")
@reads_source
@writes_file("Where to write the page, or - for standard output.")
@click.option("--json", "as_json", is_flag=True, help="Say what was written as JSON.")
def command(source: Input, output: str, as_json: bool) -> None:
    """Write an explorer: one web page that opens offline."""
    module = source.load()
    page = explore(module)
    page.save(output)
    report = WrittenPage(page.module, output, len(page.html.encode()), page.missing)
    with messages_kept_out_of(output):
        Terminal(as_json=as_json).show(marked(report, module), _render)


def _render(report: WrittenPage, out: Terminal) -> None:
    out.line(f"wrote {report.module} to {report.output}: {human_bytes(report.bytes)}")
    for name, reason in report.missing.items():
        out.note(f"without {name}: {reason}")
