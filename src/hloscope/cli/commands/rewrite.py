"""`hloscope rewrite`."""

from __future__ import annotations

import click

from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.terminal import Terminal
from hloscope.cli.writing import write, writes_module
from hloscope.errors import HloError
from hloscope.passes.registry import PASSES
from hloscope.reports.common.choices import one_of
from hloscope.reports.rewrite import run_passes


def _pass_names(_context: click.Context, _option: click.Parameter, lists: list[str]) -> list[str]:
    names = [name.replace("_", "-") for text in lists for name in text.replace(",", " ").split()]
    try:
        return [one_of(PASSES, name, "a pass") for name in names]
    except HloError as error:
        raise click.BadParameter(str(error)) from None


@click.command("rewrite", epilog="\b\nPasses:\n" + "\n".join(f"  {name}" for name in PASSES))
@reads_source
@click.option(
    "--passes",
    "names",
    multiple=True,
    callback=_pass_names,
    metavar="A,B",
    help="The passes to run, in order.",
)
@writes_module
@shows_report
def command(source: Input, names: list[str], output: str, out: Terminal) -> None:
    """Run passes on a module, or convert it to text or a proto.

    Without --passes, the module is only read and written again. Nothing is written if a pass
    makes it invalid. OUT is replaced whole or not at all.
    """
    module = source.load()
    runs = run_passes(names, module)
    write(module, output, out, runs)
