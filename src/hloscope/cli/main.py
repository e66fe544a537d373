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
from typing import Any, NoReturn

import click

import hloscope
from hloscope.cli import commands
from hloscope.cli.options import BAD_INPUT
from hloscope.cli.output import tell
from hloscope.errors import HloError, HloWarning
from hloscope.wording import did_you_mean


class _Commands(click.Group):
    """Imports only the command that is asked for, which keeps the start quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(commands.__path__[0])
        return sorted(f[:-3] for f in files if f.endswith(".py") and not f.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        names = self.list_commands(ctx)
        if cmd_name in names:
            command: click.Command = importlib.import_module(
                f"{commands.__name__}.{cmd_name}"
            ).command
            return command
        if not ctx.resilient_parsing:
            advice = did_you_mean(cmd_name, names, prefix="")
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
                tell(f"error: {error}")
            except MemoryError:
                tell("error: there is not enough memory for this module")
            except BrokenPipeError:
                _end_by(signal.SIGPIPE)
            except KeyboardInterrupt:
                _end_by(signal.SIGINT)
            except OSError as error:
                tell(f"error: {error.filename or 'cannot write'}: {error.strerror or error}")
        raise SystemExit(BAD_INPUT)


def _show_warning(message: Warning | str, *_where: object, **_more: object) -> None:
    tell(f"warning: {message}")


def _end_by(number: int) -> NoReturn:
    """Die of the signal, as other programs do, so that a shell loop stops too."""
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
    """Run as a whole process, which need not look for cycles often nor free a module at exit."""
    gc.set_threshold(1_000_000, 10, 10)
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
