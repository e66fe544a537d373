"""`hloscope facts`."""

from __future__ import annotations

import sys
from itertools import chain

import click

from hloscope.analysis.base import Rules
from hloscope.analysis.cache import Analyses
from hloscope.cli.options import BAD_INPUT, PATH, Input, chooses_module, takes_partial
from hloscope.cli.terminal import print_to_stderr
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.reports.facts import SECTIONS, checked_sections, document
from hloscope.reports.facts.members import Members, json_pieces


@click.command("facts")
@click.argument("sources", metavar="SOURCE...", type=PATH, nargs=-1, required=True)
@click.option("--only", metavar="A,B", help=f"Print only these sections: {', '.join(SECTIONS)}.")
@click.option(
    "--rules",
    type=click.Choice(["sound", "xla"]),
    default="sound",
    show_default=True,
    help="The rules of liveness and dataflow. xla gives XLA's answers, even its wrong ones.",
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
    """Print the graph analyses as JSON, for other programs.

    Prints one line of JSON for each SOURCE, which is a file, a dump folder, an archive or - for
    standard input. One that cannot be read gets an "error", and the others are still handled.
    """
    sections = checked_sections(only)
    has_failed = False
    for path in sources:
        members: Members
        try:
            loaded = Input(path, module, stage, strict, partial).load()
            members = document(Analyses(loaded), sections, rules)
        except HloError as error:
            members = iter([("error", str(error))])
            print_to_stderr(f"error: {error}")
            has_failed = True
        # A failure from here on ends the program, and leaves the line's braces open.
        with collector_paused():
            sys.stdout.writelines(json_pieces(chain([("file", path)], members)))
        click.echo()
    if has_failed:
        raise SystemExit(BAD_INPUT)
