"""`hloscope rewrite`."""

from __future__ import annotations

from collections.abc import Callable

import click

from hloscope import passes
from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import Output
from hloscope.cli.writing import write, writes_module
from hloscope.errors import HloError
from hloscope.ir.module import Module
from hloscope.reports.common.choices import one_of
from hloscope.reports.rewrite import PassRun

_PASSES: dict[str, Callable[[Module], passes.Changes]] = {
    name.replace("_", "-"): getattr(passes, name) for name in passes.__all__ if name.islower()
}


def _pass_names(_context: click.Context, _option: click.Parameter, lists: list[str]) -> list[str]:
    names = [name.replace("_", "-") for text in lists for name in text.replace(",", " ").split()]
    try:
        return [one_of(_PASSES, name, "a pass") for name in names]
    except HloError as error:
        raise click.BadParameter(str(error)) from None


@click.command("rewrite", epilog="\b\nPasses:\n" + "\n".join(f"  {name}" for name in _PASSES))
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
def command(source: Input, names: list[str], output: str, out: Output) -> None:
    """Run passes, or with none convert or tidy.

    The result is verified first, and OUT is replaced whole or not at all.
    """
    module = source.load()
    runs = []
    for name in names:
        changes = _PASSES[name](module)
        sizes = len(module.computations), module.instruction_count
        runs.append(PassRun(name, changes.changed, changes.skipped, *sizes))
    write(module, output, out, runs)
