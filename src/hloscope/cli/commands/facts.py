"""`hloscope facts`."""

from __future__ import annotations

import json

import click

from hloscope.analysis.base import Rules
from hloscope.cli.options import BAD_INPUT, PATH, Input, chooses_module, takes_partial
from hloscope.cli.terminal import print_to_stderr
from hloscope.errors import HloError
from hloscope.reports.facts import SECTIONS, checked_sections, facts


@click.command("facts")
@click.argument("sources", metavar="SOURCE...", type=PATH, nargs=-1, required=True)
@click.option("--only", metavar="A,B", help=f"Sections to print, of: {', '.join(SECTIONS)}.")
@click.option(
    "--rules",
    type=click.Choice(["sound", "xla"]),
    default="sound",
    show_default=True,
    help="With xla, give XLA's answers even where they are wrong.",
)
@chooses_module
@takes_partial
@click.option("--json", is_flag=True, expose_value=False, help="The output is JSON either way.")
def command(
    sources: tuple[str, ...],
    only: str | None,
    rules: Rules,
    module: str | None,
    stage: str | None,
    strict: bool,
    partial: bool,
) -> None:
    """All of the analyses, for other programs.

    Prints one line of JSON per source. One that cannot be read gets an "error",
    and the others are still handled.
    """
    sections = checked_sections(only)
    has_failed = False
    for path in sources:
        try:
            loaded = Input(path, module, stage, strict, partial).load()
            document = facts(loaded, only=sections, rules=rules)
        except HloError as error:
            document = {"error": str(error)}
            print_to_stderr(f"error: {error}")
            has_failed = True
        click.echo(json.dumps({"file": path, **document}, check_circular=False))
    if has_failed:
        raise SystemExit(BAD_INPUT)
