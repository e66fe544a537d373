"""Everything that the page shows, section by section. All sections share one `Analyses`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os.path import basename

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.errors import HloError
from hloscope.explorer.code import code_section, domains_section
from hloscope.explorer.columns import Section, fields_of, interned, ragged
from hloscope.explorer.numbering import Numbering
from hloscope.explorer.reasons import reasons_section
from hloscope.explorer.values import values_section
from hloscope.render.call_tree import CallTree, roots_of
from hloscope.reports.calls import calls
from hloscope.reports.check import check
from hloscope.reports.collectives import collectives
from hloscope.reports.common.base import plain_data
from hloscope.reports.copies import copies
from hloscope.reports.memory import MemoryBuffer, lifetimes
from hloscope.reports.memory.capacity import capacity_text
from hloscope.reports.memory.groups import scope_key, source_key
from hloscope.reports.memory.model import is_notable
from hloscope.reports.summary import summary

_MOST_LISTED = 8
_PEAK_FIELDS = (
    *("peak_bytes", "exact", "basis", "peak_at", "steps", "allocated_bytes"),
    *("may_be_low", "spaces", "by_source", "timeline", "notes"),
)


def sections(analyses: Analyses) -> Iterator[tuple[str, Section]]:
    """Yield each section with its name. One that cannot be computed holds only an `error`."""
    numbering = Numbering(analyses)
    overall = summary(analyses)
    # The page is made to be passed on, so it leaves out the folders that held the file.
    yield "summary", replace(overall, file=overall.file and basename(overall.file)).to_json()
    yield "findings", _attempt(lambda: _findings(analyses))
    memory = _attempt(lambda: _memory(analyses))
    # The overview should not have to wait for every buffer to be unpacked.
    yield "peak", memory.pop("peak", memory)
    yield "memory", memory
    yield "code", code_section(numbering)
    yield "reasons", _attempt(lambda: reasons_section(numbering))
    yield "domains", _attempt(lambda: domains_section(numbering))
    yield "values", _attempt(lambda: values_section(numbering))
    yield "calls", _attempt(lambda: _calls(numbering))
    yield "collectives", _attempt(lambda: _collectives(analyses))
    yield "copies", _attempt(lambda: copies(analyses).to_json())


def _attempt(build: Callable[[], Section]) -> Section:
    try:
        return build()
    except HloError as error:
        return {"error": str(error)}


def _findings(analyses: Analyses) -> Section:
    report = check(analyses)
    if report.error is not None:
        raise HloError(f"the module is not valid: {report.error}")
    return {"findings": plain_data(report.findings), "trifles": report.trifles}


def _memory(analyses: Analyses) -> Section:
    found = lifetimes(analyses)
    report = found.report
    capacity = report.capacity_bytes
    return {
        "peak": {
            **{name: plain_data(getattr(report, name)) for name in _PEAK_FIELDS},
            "capacity": capacity and capacity_text(report.peak_bytes, capacity, report.device),
            "apart": [
                [each.name, each.bytes]
                for each in report.spaces
                if not each.is_main and is_notable(each.is_host, each.bytes)
            ],
        },
        "schedule": found.schedule,
        "device_bytes": found.device_bytes,
        "buffers": {
            **fields_of(MemoryBuffer, found.buffers),
            "by_source": interned(map(_source_path, found.buffers)),
            "by_scope": interned(map(_scope_path, found.buffers)),
        },
    }


def _source_path(buffer: MemoryBuffer) -> tuple[str, ...]:
    """Return a buffer's frames in the flame graph by source, starting with the outermost."""
    if buffer.kind == "argument" or not buffer.sources:
        return source_key(buffer) or "no source line", *_last_frames(buffer)
    line = buffer.sources[0]
    return tuple(filter(None, (line.file, line.function, f"line {line.line}", buffer.label)))


def _scope_path(buffer: MemoryBuffer) -> tuple[str, ...]:
    return *(scope_key(buffer) or "no scope").split("/"), *_last_frames(buffer)


def _last_frames(buffer: MemoryBuffer) -> list[str]:
    """Return the frames that name a buffer. The argument `params['w'][0]` has three."""
    is_named = buffer.kind == "argument" and buffer.label != buffer.name
    return (frameworks.tree_steps(buffer.label) if is_named else []) or [buffer.label]


def _collectives(analyses: Analyses) -> Section:
    """Return the report without its long lists, since each collective may name every device."""
    report = collectives(analyses)
    records = [
        {**plain_data(replace(each, groups=[], between=())), "groups": _groups_text(each.groups)}
        for each in report.collectives
    ]
    return {**replace(report, collectives=()).to_json(), "collectives": records}


def _groups_text(groups: list[list[int]]) -> str:
    def first(items: Sequence[object]) -> str:
        return ",".join([*map(str, items[:_MOST_LISTED]), *["…"] * (len(items) > _MOST_LISTED)])

    listed = first([f"{{{first(group)}}}" for group in groups[: _MOST_LISTED + 1]])
    return f"{len(groups):,} of {len(groups[0]):,}: {listed}" if groups else ""


def _calls(numbering: Numbering) -> Section:
    """Return a table of the call tree's branches, parents first.

    `context` and `is_reachable` have a row per computation instead.
    """
    report = calls(numbering.analyses)
    tree = CallTree(report, roots_of(report), grouped=True)
    branches = tree.branches
    places = {branch: place for place, branch in enumerate(branches)}
    numbers = {each.name: number for number, each in enumerate(numbering.computations)}
    computations = sorted(report.computations, key=lambda each: numbers[each.name])
    return {
        "is_flattened": report.is_flattened,
        "call_count": len(report.calls),
        "context": interned(each.context for each in computations),
        "is_reachable": [each.is_reachable for each in computations],
        "roots": [places[root] for root in tree.roots],
        "members": ragged([[numbers[each.name] for each in b.members] for b in branches]),
        "children": ragged([[places[child] for child in b.children] for b in branches]),
        "called_by": interned(branch.called_by for branch in branches),
        "is_repeat": [branch.is_repeat for branch in branches],
        "instructions": [branch.instructions for branch in branches],
        "weight": [branch.weight for branch in branches],
    }
