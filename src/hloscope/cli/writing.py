"""What the commands that write a file share."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, redirect_stdout
from typing import TextIO

from hloscope.cli.options import writes_file
from hloscope.cli.terminal import Terminal
from hloscope.formats.saving import STANDARD_OUTPUT, save
from hloscope.ir.module import Module
from hloscope.ir.verify import verify
from hloscope.reports.rewrite import PassRun, written_module

writes_module = writes_file(
    "The file to write, or - for standard output. It gets a proto if it ends in .pb, or else text."
)


def messages_kept_out_of(output: str) -> AbstractContextManager[TextIO]:
    """Redirect what is printed to standard error, if `output` names standard output."""
    return redirect_stdout(sys.stderr if output in STANDARD_OUTPUT else sys.stdout)


def write(module: Module, output: str, out: Terminal, passes: Iterable[PassRun] = ()) -> None:
    """Verify the module, save it, and report what was written."""
    verify(module)
    save(module, output)
    with messages_kept_out_of(output):
        out.show(written_module(module, output, passes))
