"""The `hloscope` program: lists the commands, and finds and runs one."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

import click

import hloscope
from hloscope.cli.commands import GROUPS, SUMMARIES
from hloscope.cli.options import OWN_PROCESS
from hloscope.cli.process import checked_streams, failures_reported
from hloscope.cli.terminal import print_to_stderr
from hloscope.errors import HloError
from hloscope.formats.workload import Workload, measured_workload
from hloscope.wording import did_you_mean

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_SLOW_UNCOMPILED = 20_000  # instructions, which plain Python takes about a second to read


class _Commands(click.Group):
    """The group of all commands. To start quickly, it imports only the one that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(SUMMARIES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, SUMMARIES))
        for job, summaries in GROUPS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in summaries.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem  # only completion needs it

        names = [name for name in sorted(SUMMARIES) if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=SUMMARIES[name]) for name in names] + options

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in SUMMARIES:
            module = importlib.import_module(f"hloscope.cli.commands.{cmd_name}")
            command: click.Command = module.command
            return command
        if not ctx.resilient_parsing:
            advice = did_you_mean(cmd_name, SUMMARIES, prefix="")
            if os.path.exists(cmd_name):
                advice = f" To look at it, try: hloscope summary {cmd_name}"
            ctx.fail(f"No such command {cmd_name!r}.{advice}")
        return None

    def invoke(self, ctx: click.Context) -> None:
        with failures_reported(), measured_workload() as workload:
            try:
                super().invoke(ctx)
            except SystemExit:  # a failed check or a difference, which is an answer too
                _explain_if_slow(workload)
                raise
            _explain_if_slow(workload)


def _explain_if_slow(workload: Workload) -> None:
    """Say so if much work was done in plain Python, since pip hides a failure to compile."""
    if workload.instructions >= _SLOW_UNCOMPILED and not hloscope.is_compiled():
        with suppress(OSError):  # advice must not change the exit status
            print_to_stderr(
                f"note: hloscope is not compiled, so reading {workload.instructions:,} instructions"
                " took several times as long. Install a C compiler and Python's"
                " headers, and install it again with HLOSCOPE_COMPILE=1 set, which makes pip show"
                " why compiling fails."
            )


def _print_version(ctx: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        form = "compiled" if hloscope.is_compiled() else "not compiled, so slower"
        click.echo(f"hloscope {hloscope.__version__} ({form})")
        ctx.exit()


@click.group("hloscope", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version, and whether it is compiled.",
)
def main() -> None:
    """Answer questions about XLA's HLO.

    \b
    Have XLA dump the HLO of your program, and then ask about it:
      XLA_FLAGS=--xla_dump_to=dump python train.py
      hloscope summary dump

    Each command has its own --help, and takes --json. The exit status is 0 for success, 1 for
    a failed check or a difference, and 2 for bad input or output that cannot be written.
    """


def run() -> NoReturn:
    """Run the program as a process of its own, and exit.

    A short-lived process need not collect cycles often, nor free its modules at the end.
    """
    gc.set_threshold(1_000_000, 10, 10)
    # Commands report their own failures, but --help, --version and usage errors write too.
    with checked_streams(), failures_reported():
        if sys.stdout is None:
            raise HloError("standard output is closed")
        try:
            main(prog_name="hloscope", obj=OWN_PROCESS)
        finally:
            gc.freeze()
    sys.exit(0)
