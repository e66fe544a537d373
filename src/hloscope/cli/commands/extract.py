"""`hloscope extract`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.cli.writing import write, writes_module
from hloscope.passes.extract import extract


def _depth(_context: click.Context, _option: click.Parameter, text: str) -> int | None:
    if text == "all":
        return None
    if not text.isdecimal() or len(text) > 18:
        raise click.BadParameter(f"{text!r} is neither a number of levels nor 'all'")
    return int(text)


@click.command("extract")
@reads_source
@click.argument("name")
@click.option(
    "--depth",
    default="0",
    callback=_depth,
    metavar="N|all",
    help="How many levels of an instruction's operands to take too. [default: 0]",
)
@click.option(
    "--instruction", is_flag=True, help="Take the instruction, if a computation has the same NAME."
)
@click.option("--strip-metadata", is_flag=True, help="Leave out op names, paths and stack frames.")
@writes_module
@shows_report
def command(
    source: Input,
    name: str,
    depth: int | None,
    instruction: bool,
    strip_metadata: bool,
    output: str,
    out: Terminal,
) -> None:
    """Cut out a computation or an instruction as a new module.

    NAME is a computation, or an instruction whose operands become parameters. The result is a
    module that XLA accepts.
    """
    module = source.load()
    target = module.instruction(name) if instruction else name
    write(extract(module, target, depth=depth, strip_metadata=strip_metadata), output, out)
