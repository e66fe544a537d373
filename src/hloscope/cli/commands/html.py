"""`hloscope html`."""

from __future__ import annotations

import gc
from dataclasses import dataclass, replace
from typing import Any

import click

from hloscope.analysis.cache import Analyses
from hloscope.cli.options import OWN_PROCESS, PATH, Input, reads_source, takes_chip, writes_file
from hloscope.cli.terminal import Terminal
from hloscope.cli.writing import messages_kept_out_of
from hloscope.explorer.page import Rates, page_of
from hloscope.ir.module import Module
from hloscope.render.output import Output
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
@click.option(
    "--profile",
    "trace",
    type=PATH,
    metavar="TRACE",
    help="Add the times from this profile. Not needed if SOURCE is a profile.",
)
@takes_chip
@click.option(
    "--source-text",
    is_flag=True,
    help="Include your source files. Anyone who gets the page can read them.",
)
@click.option("--json", "as_json", is_flag=True, help="Say what was written as JSON.")
def command(
    source: Input, output: str, trace: str | None, source_text: bool, as_json: bool, **rates: Any
) -> None:
    """Write one web page on which to explore a module offline.

    With a profile, the default module is the one that took the most time.
    """
    if click.get_current_context().obj == OWN_PROCESS:
        gc.disable()  # This makes no garbage, and looking for some takes a twentieth of the time.
    loaded: list[Module] = []

    def load(slowest: str | None) -> Analyses:
        is_open = source.module is None and slowest is not None
        chosen = replace(source, module=slowest, defaulted=("module",)) if is_open else source
        loaded.append(chosen.load())
        return Analyses(loaded[0])

    page = page_of(load, source.path, trace, Rates(**rates), source_text)
    page.save(output)
    report = WrittenPage(page.module, output, len(page.html.encode()), page.missing)
    with messages_kept_out_of(output):
        Terminal(as_json=as_json).show(marked(report, *loaded), _render)


def _render(report: WrittenPage, out: Output) -> None:
    out.line(f"wrote {report.module} to {report.output}: {human_bytes(report.bytes)}")
    for name, reason in report.missing.items():
        out.note(f"without {name}: {reason}")
