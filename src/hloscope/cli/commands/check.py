"""`hloscope check`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from hloscope.cli.layout import Column
from hloscope.cli.options import FAILED, PATH, Input, reads_source, shows_report
from hloscope.cli.output import Output, Style, sources_text
from hloscope.cli.sweeping import show_sweep, sweeps
from hloscope.reports.check import CheckReport, Finding, Rule, check
from hloscope.reports.check.limits import Limits
from hloscope.wording import counted, human_bytes

_FAILURE = Style("red", bold=True)
_STYLES = {"passed": Style("green"), "broken": _FAILURE, "undecided": Style("yellow", bold=True)}


@click.command("check")
@reads_source
@click.option("--max-peak", metavar="SIZE", help="Fail above this much device memory, as 14GiB.")
@click.option(
    "--max-allocated", metavar="SIZE", help="Fail if XLA allocates more, with its fragmentation."
)
@click.option(
    "--forbid",
    metavar="NAME",
    multiple=True,
    help="Fail on this opcode, collective or custom call's target, however it is wrapped.",
)
@click.option("--fail-on", metavar="KIND", multiple=True, help="Fail on a finding of this kind.")
@click.option(
    "--max-collective-bytes", metavar="SIZE", help="Fail if collectives move more per execution."
)
@click.option("--max-flops", metavar="COUNT", help="Fail above this many per execution, as 2.5T.")
@click.option("--min-size", metavar="SIZE", help="List just the findings of at least this size.")
@click.option(
    "--baseline",
    type=PATH,
    metavar="FILE",
    help="Fail if the peak, collective bytes, copies or FLOPs are above those in this file.",
)
@click.option("--update", is_flag=True, help="Write the baseline, and compare nothing.")
@click.option(
    "--tolerance", metavar="SHARE", help="How far above the baseline is fine, as 5%. [default: 0]"
)
@sweeps
@shows_report
def command(source: Input, every: bool, jobs: int | None, out: Output, **asked: Any) -> None:
    """Is it valid, wasteful or over budget?

    Findings alone exit 0. An invalid module exits 1, as does a rule that is broken or
    cannot be decided. --forbid and --fail-on may be repeated, or take a list with commas.

    \b
    The kinds of finding:
      dead-loop-state  unused-argument  unusable-donation  missed-donation
      copy-in-loop     large-constant   large-temporary    tile-padding
      out-of-memory    wide-product     callback-in-loop   replicated-array
      layout-copy      useless-checkpoint
    """
    Limits.parse(**asked)  # refuses a misspelt limit before anything is read
    if every and asked["baseline"] is not None:
        raise click.UsageError(
            "a baseline is of one module, so it cannot go with --all; choose one with --module"
        )
    check_one: Callable[[object], CheckReport] = partial(check, **asked)
    if every:
        reports = list(show_sweep(source, check_one, jobs, out, _render_all).values())
    else:
        reports = [check_one(source.load())]
        out.show(reports[0], _render)
    if not all(report.ok for report in reports):
        raise SystemExit(FAILED)


def _render(report: CheckReport, out: Output) -> None:
    if report.problems:
        _render_problems(report, out)
        if not report.findings and not report.rules:
            return
    else:
        found = counted(len(report.findings), "finding") if report.findings else "no findings"
        out.heading(f"{report.module} is valid, with {found}")
    if not report.is_optimized and not report.partial:
        out.note("This is unoptimized HLO. Copies and tiles show only after compiling.")
    advised: set[str] = set()
    shown = report.findings[: out.row_limit()]
    for finding in shown:
        out.heading(f"{finding.kind}: {human_bytes(finding.bytes)}{_saving(finding)}{_at(finding)}")
        out.line(f"  {finding.message}")
        if finding.advice not in advised:
            advised.add(finding.advice)
            out.note(f"  {finding.advice}")
    out.more(len(report.findings) - len(shown))
    if report.trifles and out.is_full:
        out.note(f"--min-size 0 also lists {counted(report.trifles, 'trifle')}.")
    if report.rules:
        out.heading(f"Rules: {'passed' if report.ok else 'failed'}")
    for rule in report.rules:
        names_its_lines = sources_text(rule.sources) in rule.message
        text = f"{rule.rule}: {rule.message}{'' if names_its_lines else _at(rule)}"
        out.line(f"  {rule.outcome:9}  {text}", _STYLES[rule.outcome])
    if any(each.rule.startswith("baseline") and each.outcome == "broken" for each in report.rules):
        out.note("If that is intended, --update writes the new figures to the baseline.")


def _render_problems(report: CheckReport, out: Output) -> None:
    count = len(report.problems)
    if count == 1:
        out.line(f"{report.module} is not valid: {report.error}", _FAILURE)
        return
    out.line(f"{report.module} is not valid: it has {counted(count, 'problem')}", _FAILURE)
    shown = report.problems[: out.row_limit()]
    for problem in shown:
        out.line(f"  {problem}")
    out.more(count - len(shown))


def _saving(finding: Finding) -> str:
    if finding.saving_bytes is None:
        return ""
    size = human_bytes(finding.saving_bytes) if finding.saving_bytes else "nothing"
    return f" (saves {size} at the peak)"


def _at(item: Finding | Rule) -> str:
    return f" at {sources_text(item.sources, 2)}" if item.sources else ""


def _render_all(reports: dict[str, CheckReport], out: Output) -> None:
    found = [(label, each) for label, report in reports.items() for each in report.findings]
    failed = {label: report for label, report in reports.items() if not report.ok}
    out.heading(
        f"{counted(len(reports), 'module')} checked: {len(failed):,} failed,"
        f" {counted(len(found), 'finding')}"
    )
    found.sort(key=lambda pair: -pair[1].bytes)
    rows = (
        [human_bytes(each.bytes), each.kind, label, sources_text(each.sources)]
        for label, each in found
    )
    out.table([Column("size", right=True), "kind", "module", "source"], rows, len(found))
    if failed:
        out.heading("Failed")
        reasons = ([label, why] for label, report in failed.items() for why in report.failures)
        out.table(["module", "why"], reasons)
    if found or failed:
        out.note("`hloscope check SOURCE --module NAME` tells more about one.")
