"""How `check` shows a module's problems, findings and rules."""

from __future__ import annotations

from hloscope.render.layout import Column
from hloscope.render.output import WARNING, Output, Style, sources_text
from hloscope.reports.check import CheckReport, Finding
from hloscope.reports.common.phrases import at
from hloscope.reports.common.surroundings import surroundings_of
from hloscope.wording import counted, human_bytes

_FAILURE = Style("red", bold=True)
_STYLES = {"passed": Style("green"), "broken": _FAILURE, "undecided": Style("yellow", bold=True)}


def render(report: CheckReport, out: Output) -> None:
    """Write the verdict, each finding with its advice, and how each rule fared."""
    doubt = surroundings_of(report).doubt
    if report.problems:
        _render_problems(report, out)
        if not report.findings and not report.rules:
            return
    else:
        found = counted(len(report.findings), "finding") if report.findings else "no findings"
        verdict = "may have run out of scoped VMEM. Its HLO is valid" if doubt else "is valid"
        out.heading(f"{report.module} {verdict}, with {found}")
    if doubt:
        out.caveat(f"  {doubt[0].upper()}{doubt[1:]}.", WARNING)
    if not report.is_optimized and not report.partial:
        out.caveat("This is unoptimized HLO. Copies and tiles show only after compiling.")
    advised: set[str] = set()
    shown = report.findings[: out.row_limit()]
    for finding in shown:
        size = human_bytes(finding.bytes) + _saving(finding)
        out.heading(f"{finding.kind}: {size}{at(finding.sources, 2)}")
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
        text = f"{rule.rule}: {rule.message}{'' if names_its_lines else at(rule.sources, 2)}"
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


def render_all(reports: dict[str, CheckReport], out: Output) -> None:
    """Write the findings and failures of many modules, which are given by their labels."""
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
