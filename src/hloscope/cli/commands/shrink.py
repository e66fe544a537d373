"""`hloscope shrink`."""

from __future__ import annotations

import math
import os
import tempfile
import time

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal, print_to_stderr
from hloscope.cli.trials.judge import Judge
from hloscope.cli.trials.stopping import Stopped, Stopper
from hloscope.cli.writing import messages_kept_out_of, writes_module
from hloscope.errors import HloError
from hloscope.formats.files.streams import without_compression_suffix
from hloscope.formats.saving import is_stream, save
from hloscope.ir.module import Module
from hloscope.render.views.written import outcome_text
from hloscope.reports.common.subject import marked
from hloscope.reports.shrink import Failure, ShrinkReport
from hloscope.shrinking.search import Search
from hloscope.wording import counted

_QUIET_SECONDS = 10.0  # without a gain, progress is still shown this often


def _seconds(
    _context: click.Context, _option: click.Parameter, value: float | None
) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"{value:g} is not a number of seconds above 0")
    return value


@click.command("shrink")
@reads_source
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option(
    "--match",
    metavar="TEXT",
    help="Count any failure that has the same exit status and prints TEXT."
    " [default: the error message must be the same]",
)
@click.option(
    "--timeout",
    type=float,
    callback=_seconds,
    metavar="SECONDS",
    help="Kill a run after this long. "
    "[default: 5 times as long as the input took, and at least 10]",
)
@click.option(
    "--time-limit",
    type=float,
    callback=_seconds,
    metavar="SECONDS",
    help="End the whole search after this long, with the best result so far.",
)
@writes_module
@shows_report
def command(
    source: Input,
    words: tuple[str, ...],
    match: str | None,
    timeout: float | None,
    time_limit: float | None,
    output: str,
    out: Terminal,
) -> None:
    """Find a small module on which a command fails in the same way.

    \b
      hloscope shrink big.hlo -o small.hlo -- python compile.py {}

    COMMAND is run, without a shell, on smaller and smaller modules. The path of each replaces
    {}, or else is added at the end. If the fault is a hang, give --timeout. Ctrl-C saves the
    best result so far.
    """
    if match == "":
        raise HloError("--match needs a text to look for")
    module = source.load()
    stopper = Stopper(time_limit)
    suffix = os.path.splitext(without_compression_suffix(output))[1] or ".hlo"
    with stopper.holding_signals(), tempfile.TemporaryDirectory(prefix="hloscope-") as folder:
        path = os.path.join(folder, f"candidate{suffix}")
        judge = Judge(words, path, limit=timeout, match=match or "", poll=stopper.poll)
        print_to_stderr(f"running {words[0]} twice on the input")
        try:
            failure = judge.learn(module)
        except Stopped as stop:
            message = f"stopped by {stop.cause} before the failure was known, so nothing is written"
            if stopper.is_signalled:
                print_to_stderr(message)
                return
            raise HloError(f"{message}. If the command hangs, give --timeout.") from None
        print_to_stderr(f"keeping this failure: it {failure}")
        report = _Session(module, judge, output, stopper).run(failure)
        with messages_kept_out_of(output):
            out.show(report)
        if out.as_json and report.stopped_by:
            print_to_stderr(outcome_text(report))


class _Session:
    """A search that shows its progress, and keeps its best result in the output file."""

    def __init__(self, module: Module, judge: Judge, output: str, stopper: Stopper) -> None:
        self._module = module
        self._judge = judge
        self._output = output
        self._search = Search(module, self._test, stopper.poll)
        self._tries = 0
        self._shown = time.monotonic()
        self._is_file = not is_stream(output)  # a stream can take only one module

    def run(self, failure: Failure) -> ShrinkReport:
        """Search until the end or until stopped, save the result, and describe it."""
        if self._is_file:  # better to learn now than in an hour that it cannot be written
            save(self._module, self._output)
        stopped_by = None
        try:
            self._search.run()
            self._warn_of_doubts()
        except Stopped as stop:
            stopped_by = stop.cause
        finally:
            if not self._is_file:
                save(self._search.best, self._output)
        best = self._search.best
        report = ShrinkReport(
            best.name,
            self._output,
            len(best.computations),
            best.instruction_count,
            self._module.instruction_count,
            failure,
            self._tries,
            stopped_by,
        )
        return marked(report, best)

    def _test(self, candidate: Module) -> bool:
        is_kept = self._judge.fails_alike(candidate)
        self._tries += 1
        if is_kept and self._is_file:
            save(candidate, self._output)
        if is_kept or time.monotonic() - self._shown > _QUIET_SECONDS:
            count = (candidate if is_kept else self._search.best).instruction_count
            print_to_stderr(f"try {self._tries:,}: {counted(count, 'instruction')}")
            self._shown = time.monotonic()
        return is_kept

    def _warn_of_doubts(self) -> None:
        best = self._search.best
        if not self._judge.fails_alike(best):
            print_to_stderr("warning: the result did not fail so again, so the command is flaky")
        elif best.instruction_count == 1 and best.entry.root.shape.without_layout == "()":
            print_to_stderr(
                "warning: the command fails so on an empty module too, so the failure may not "
                "come from the input. Check its message, or give --match."
            )
