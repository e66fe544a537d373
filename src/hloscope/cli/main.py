"""The `hloscope` program: finds the command, and turns failures into one line and a status."""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import os
import signal
import sys
import warnings
from typing import TYPE_CHECKING, Any, NoReturn

import click

import hloscope
from hloscope.cli.commands import SUMMARIES
from hloscope.cli.options import BAD_INPUT
from hloscope.cli.terminal import print_to_stderr
from hloscope.errors import HloError, HloWarning
from hloscope.wording import did_you_mean

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class _Commands(click.Group):
    """The group of all commands. To start quickly, it imports only the one that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem  # only completion needs it

        names = [name for name in SUMMARIES if name.startswith(incomplete)]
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

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", HloWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except HloError as error:
                print_to_stderr(f"error: {error}")
            except MemoryError:
                print_to_stderr("error: there is not enough memory for this module")
            except BrokenPipeError:
                _end_by(signal.SIGPIPE)
            except KeyboardInterrupt:
                _end_by(signal.SIGINT)
            except OSError as error:
                print_to_stderr(
                    f"error: {error.filename or 'cannot write'}: {error.strerror or error}"
                )
        raise SystemExit(BAD_INPUT)


def _show_warning(message: Warning | str, *_where: object, **_more: object) -> None:
    print_to_stderr(f"warning: {message}")


def _end_by(number: int) -> NoReturn:
    """End the process by the signal, as other programs do, so that a shell loop stops too."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)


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

    SOURCE is a file, a dump folder, an archive of one, or - for standard input.
    Start with: hloscope summary SOURCE

    The exit status is 0 for fine, 1 for a failed check or a difference, and 2 for bad input.
    """


def run() -> NoReturn:
    """Run the program as a process of its own, and exit.

    A short-lived process need not collect cycles often, nor free its modules at the end.
    """
    gc.set_threshold(1_000_000, 10, 10)
    if sys.argv[1:2] == ["html"]:  # It makes no garbage, and looking for some costs a twentieth.
        gc.disable()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        main(prog_name="hloscope")
    finally:
        gc.freeze()
        try:
            sys.stdout.flush()
        except OSError:  # already reported; keep the interpreter from reporting it again
            with contextlib.suppress(OSError):
                sys.stdout.close()
    sys.exit(0)
