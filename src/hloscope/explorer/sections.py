"""Everything that the page shows, section by section. All sections share one `Analyses`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from os.path import basename

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import find_copy
from hloscope.analysis.position import positions_in
from hloscope.errors import HloError
from hloscope.explorer.calls import calls_section
from hloscope.explorer.code import code_section, domains_section
from hloscope.explorer.columns import Section
from hloscope.explorer.digests import report_section
from hloscope.explorer.memory import memory_section, peak_section
from hloscope.explorer.numbering import Numbering
from hloscope.explorer.reasons import reasons_section
from hloscope.explorer.values import values_section
from hloscope.ir.problem import summary as summary_of_problems
from hloscope.render.source_text import SourceText
from hloscope.render.views.collectives import groups_text
from hloscope.reports.check import check
from hloscope.reports.collectives import bytes_moved, collectives
from hloscope.reports.common.base import plain_data
from hloscope.reports.common.surroundings import Surroundings, surroundings_of, with_surroundings
from hloscope.reports.common.totals import grouped
from hloscope.reports.copies import copies
from hloscope.reports.cost import CostReport, chips
from hloscope.reports.profile import ProfileReport
from hloscope.reports.summary import summary

_MOST_DEVICES_LISTED = 64
_NOTABLE_SHARE = 0.02


@dataclass(frozen=True)
class Extras:
    """What the user chose to put in a page. `profile` is `None` without a trace."""

    cost: Callable[[], CostReport]
    profile: Callable[[], ProfileReport] | None
    has_source_text: bool


def sections(analyses: Analyses, extras: Extras) -> Iterator[tuple[str, Section]]:
    """Yield each section with its name. One that cannot be computed holds only an `error`."""
    numbering = Numbering(analyses)
    overall = summary(analyses)
    # The page is made to be passed on, so it leaves out the folders that held the file.
    yield "summary", report_section(replace(overall, file=overall.file and basename(overall.file)))
    yield "findings", _attempt(lambda: _findings(analyses))
    yield "peak", _attempt(lambda: peak_section(analyses))
    yield "memory", _attempt(lambda: memory_section(analyses))
    yield "code", code_section(numbering)
    yield "reasons", _attempt(lambda: reasons_section(numbering))
    yield "domains", _attempt(lambda: domains_section(numbering))
    yield "values", _attempt(lambda: values_section(numbering))
    yield "calls", _attempt(lambda: calls_section(numbering))
    yield "collectives", _attempt(lambda: _collectives(analyses))
    yield "copies", _attempt(lambda: _copies(numbering))
    yield "cost", _attempt(lambda: _cost(extras.cost()))
    if (timed := extras.profile) is not None:
        yield "time", _attempt(lambda: report_section(timed()))
    if extras.has_source_text:
        yield "files", _files(numbering)


def _attempt(build: Callable[[], Section]) -> Section:
    try:
        return build()
    except HloError as error:
        return {"error": str(error)}


def _findings(analyses: Analyses) -> Section:
    report = check(analyses)
    if report.problems and not report.findings:
        raise HloError(f"the module is not valid: {summary_of_problems(report.problems)}")
    problems = tuple(replace(each, file=None) for each in report.problems)
    error = str(problems[0]) if problems else None
    shown = replace(report, problems=problems, error=error)
    doubt = surroundings_of(report).doubt
    return report_section(with_surroundings(shown, analyses.module, doubt=doubt), "error")


def _collectives(analyses: Analyses) -> Section:
    """Return the report without its long lists, since each collective may name every device."""
    report = collectives(analyses)
    records = [
        {
            **plain_data(replace(each, groups=[])),
            "groups": groups_text(each),
            "all_groups": groups_text(each, sum(map(len, each.groups)) <= _MOST_DEVICES_LISTED),
            "total_bytes": bytes_moved(each),
        }
        for each in sorted(report.collectives, key=bytes_moved, reverse=True)
    ]
    return {**report_section(report, "collectives"), "collectives": records}


def _copies(numbering: Numbering) -> Section:
    """Return the report. `at` maps positions to their places in `copies` and then `prefetches`."""
    analyses = numbering.analyses
    report = copies(analyses)
    records = (*report.copies, *report.prefetches)
    places = {(each.name, each.fusion or each.name): n for n, each in enumerate(records)}
    at = {
        number: places[copy.instruction.name, copy.result.instruction.name]
        for number, position in enumerate(positions_in(numbering.instructions) if records else ())
        if (copy := find_copy(analyses, position)) is not None
    }
    return {**report_section(report), "at": at}


def _cost(report: CostReport) -> Section:
    """Return the report, and the `roofs`: the chip's rates for the types that do the arithmetic."""
    roofs = []
    if (chip := report.chip) is not None:
        used = [each.name for each in report.by_type if each.flops > _NOTABLE_SHARE * report.flops]
        by_rate = grouped(used or ["bf16"], lambda name: chips.flops_per_second(chip, name))
        roofs = [{"types": names, "rate": rate} for rate, names in by_rate.items()]
    return {**report_section(report, "compiling"), "roofs": roofs}


def _files(numbering: Numbering) -> Section:
    """Return the `text` of the user's files as lines. It has none where it cannot be trusted."""
    sources = dict.fromkeys(each.source for each in numbering.instructions)
    files = dict.fromkeys(each.file for each in sources if each is not None and each.is_user)
    text = SourceText(Surroundings.of(numbering.module))
    return {"text": [[file, text.lines_of(file)] for file in files]}
