"""The arguments and options that commands share."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from hloscope.cli.terminal import Terminal, print_to_stderr
from hloscope.render.output import DEFAULT_ROWS

if TYPE_CHECKING:
    from hloscope.ir.module import Module

Command = Callable[..., None]

FAILED = 1
"""The exit status for a failed check or a difference."""

BAD_INPUT = 2
"""The exit status for bad input or usage."""

OWN_PROCESS = "own process"
"""The `obj` of click's context if the process ends with the command, which need not tidy up."""

SOURCE_HELP = (
    "SOURCE is a file of HLO or StableHLO, a log that holds some, a folder that XLA or the profiler"
    " wrote, an archive of such a folder, or - for standard input."
)

PATH = click.Path(allow_dash=True, readable=False)
"""The type of a source or an output. Shells complete it; `load` and `save` check it."""


@dataclass(frozen=True)
class Input:
    """A source as the user named it. `defaulted` names the options that a command has set."""

    path: str
    module: str | None = None
    stage: str | None = None
    strict: bool = False
    partial: bool = False
    own: tuple[str, ...] = ()
    defaulted: tuple[str, ...] = ()

    def load(self) -> Module:
        """Load the module. If the user left a choice open, say on standard error how it fell."""
        from hloscope.formats.loading import load

        module = load(
            self.path,
            module=self.module,
            stage=self.stage,
            strict=self.strict,
            partial=self.partial,
            own=self.own,
        )
        if options := [f"--{each}" for each in sorted(module.origin.defaulted + self.defaulted)]:
            stage = f" at {module.origin.stage}" if module.origin.stage else ""
            verb = "choose" if len(options) > 1 else "chooses"
            print_to_stderr(f"using {module.name}{stage}; {' and '.join(options)} {verb} another")
        return module


def chooses_module(command: Command) -> Command:
    """Add `--module`, `--stage` and `--strict`."""
    command = click.option(
        "--strict",
        is_flag=True,
        help="Refuse unknown opcodes, bad attribute values and text that needs repair.",
    )(command)
    command = click.option(
        "--stage",
        metavar="NAME",
        help="The stage of compilation to take from a dump, such as before_optimizations."
        " [default: after_optimizations, or else the last]",
    )(command)
    return click.option(
        "--module",
        metavar="NAME",
        help="The module to take from a dump, by its number or name. [default: the largest]",
    )(command)


takes_partial = click.option(
    "--partial", is_flag=True, help="Accept a text that was cut short, and read what is there."
)
"""Add `--partial`."""


takes_own = click.option(
    "--own",
    multiple=True,
    metavar="PACKAGE",
    help="Show source lines inside this installed package, as for your own code. May be repeated.",
)
"""Add `--own`."""


groups_work = click.option(
    "--by",
    type=click.Choice(["source", "function", "stack", "scope", "type", "direction"]),
    default="source",
    show_default=True,
    help="Group by source line, function, Python stack, op-name scope, element type or direction.",
)
"""Add the `--by` of `cost` and `profile`."""


def takes_chip(command: Command) -> Command:
    """Add `--chip`, `--flops-per-second` and `--bytes-per-second`."""
    from hloscope.reports.cost.chips import CHIPS  # most commands need no cost

    command = click.option(
        "--bytes-per-second",
        metavar="RATE",
        help="The memory bandwidth of your chip, such as 3.35TB.",
    )(command)
    command = click.option(
        "--flops-per-second", metavar="RATE", help="The peak speed of your chip, such as 989T."
    )(command)
    return click.option(
        "--chip",
        metavar="NAME",
        help=f"The chip to estimate times for: {', '.join(CHIPS)}. [default: that of the dump]",
    )(command)


def reads_source(command: Command) -> Command:
    """Add SOURCE and the options that choose within it, passed on as `source: Input`."""

    @functools.wraps(command)
    def with_input(
        source: str,
        module: str,
        stage: str,
        strict: bool,
        partial: bool,
        own: tuple[str, ...],
        **others: Any,
    ) -> None:
        if own and others.get("every"):
            raise click.UsageError("--own is for one module, so it cannot go with --all")
        command(source=Input(source, module, stage, strict, partial, own), **others)

    with_input.__doc__ = f"{inspect.getdoc(command)}\n\n{SOURCE_HELP}"
    return click.argument("source", type=PATH)(chooses_module(takes_partial(takes_own(with_input))))


def shows_report(command: Command) -> Command:
    """Add `--json`, `--top` and `--full`, passed on as `out: Terminal`."""

    @click.option("--json", "as_json", is_flag=True, help="Print the whole answer as JSON.")
    @click.option(
        "--top",
        type=click.IntRange(min=1),
        metavar="N",
        help=f"Show at most N rows of each table. [default: {DEFAULT_ROWS}]",
    )
    @click.option("--full", is_flag=True, help="Show every row, and shorten nothing.")
    @functools.wraps(command)
    def with_output(as_json: bool, top: int | None, full: bool, **others: Any) -> None:
        command(out=Terminal(as_json=as_json, top=top, is_full=full), **others)

    return with_output


def writes_file(help_text: str) -> Callable[[Command], Command]:
    """Add `-o`, passed on as `output: str`."""
    return click.option("-o", "--output", required=True, type=PATH, metavar="OUT", help=help_text)
