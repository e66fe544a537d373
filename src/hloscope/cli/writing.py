"""What the commands that write a file share."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager, redirect_stdout
from typing import TextIO

from hloscope.cli.options import writes_file
from hloscope.cli.output import Output
from hloscope.formats.saving import STANDARD_OUTPUT, save
from hloscope.ir.module import Module
from hloscope.ir.verify import verify
from hloscope.reports.rewrite import PassRun, WrittenModule, written_module
from hloscope.wording import counted

writes_module = writes_file(
    "Where to write: text, a proto if it ends in .pb, or - for standard output."
)


def messages_kept_out_of(output: str) -> AbstractContextManager[TextIO]:
    """Redirect what is printed to standard error, if `output` names standard output."""
    return redirect_stdout(sys.stderr if output in STANDARD_OUTPUT else sys.stdout)


def write(module: Module, output: str, out: Output, passes: Iterable[PassRun] = ()) -> None:
    """Verify the module, save it, and report what was written."""
    verify(module)
    save(module, output)
    with messages_kept_out_of(output):
        out.show(written_module(module, output, passes), _render)


def _render(report: WrittenModule, out: Output) -> None:
    for run in report.passes:
        counts = Counter(change.action for change in run.changed)
        done = ", ".join(f"{count:,} {action}" for action, count in counts.most_common())
        out.heading(f"{run.name}: {done or 'no changes'}")
        if out.is_full:
            out.table(
                ["what", "name", "detail"], [(c.action, c.name, c.detail) for c in run.changed]
            )
        out.table(["left alone", "because"], [(skip.name, skip.reason) for skip in run.skipped])
    if report.passes:
        out.line()
    sizes = " in ".join(
        [counted(report.instructions, "instruction"), counted(report.computations, "computation")]
    )
    out.line(f"wrote {report.module} to {report.output}: {sizes}")
    if not out.is_full and any(run.changed for run in report.passes):
        out.note("--full lists every change")
