"""`facts`: all of the analyses as plain data, for other programs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from hloscope.analysis.base import Rules, is_sound
from hloscope.analysis.cache import Analyses
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.facts import flow, graph, structure
from hloscope.reports.facts.members import Members, as_dict

SECTIONS: dict[str, Callable[[Analyses, Rules], Any]] = {
    "structure": structure.structure,
    "call_counts": graph.call_counts,
    "call_graph": graph.call_graph,
    "domains": graph.domains,
    "liveness": graph.liveness,
    "values": flow.values,
    "values_ssa": flow.values_ssa,
    "buffers": flow.buffers,
    "live_ranges": flow.live_ranges,
    "memory": flow.memory,
}

_NEED_A_SCHEDULE = ("live_ranges", "memory")


def facts(
    source: object,
    *,
    only: Iterable[str] | None = None,
    rules: Rules = "sound",
    module: str | int | None = None,
    stage: str | int | None = None,
) -> dict[str, Any]:
    """Return the module's name and each section, or those in `only`.

    A section that cannot be computed is explained under `"omitted"`. Those
    that need a schedule are simply absent without one.
    """
    wanted = checked_sections(only)
    is_sound(rules)
    analyses = analyses_of(source, module, stage)
    with collector_paused():
        return as_dict(document(analyses, wanted, rules))


def document(analyses: Analyses, sections: list[str], rules: Rules) -> Members:
    """Yield the members of `facts`. A section raises any error before it gives a member."""
    module = analyses.module
    yield "module", module.name
    if module.is_partial:
        yield from marked(Report(), module).to_json().items()
    omitted: dict[str, str] = {}
    for name in sections:
        if module.is_scheduled or name not in _NEED_A_SCHEDULE:
            try:
                yield name, SECTIONS[name](analyses, rules)
            except HloError as error:
                omitted[name] = str(error)
    if omitted:
        yield "omitted", omitted


def checked_sections(only: Iterable[str] | None) -> list[str]:
    """Return the named sections in the document's order, or for `None` all of them."""
    if only is None:
        return list(SECTIONS)
    names = only.split(",") if isinstance(only, str) else only
    wanted = {one_of(SECTIONS, name.strip(), "a section") for name in names}
    return [name for name in SECTIONS if name in wanted]
