"""The ways in which `cost` and `profile` group work."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from hloscope.analysis.cost.attribution import Place
from hloscope.analysis.sources import SourceLine, few_lines
from hloscope.reports.common.totals import grouped


class Grouping(NamedTuple):
    """What a place's group is called, and what else tells two groups of one name apart."""

    name: Callable[[Place], str]
    file: Callable[[Place], Hashable] = lambda _: None


def line_name(line: SourceLine | None) -> str:
    """Return the name of a line's group. What has no line is in the group with no name."""
    return "" if line is None else str(line)


def function_name(line: SourceLine | None) -> str:
    """Return the name of a function's group, which is its file's where dumps name no functions."""
    return "" if line is None else line.function or line.file


GROUPINGS = {
    "source": Grouping(lambda place: line_name(place.line)),
    "function": Grouping(lambda p: function_name(p.line), lambda p: p.line and p.line.file),
    "scope": Grouping(lambda place: place.scope),
    "type": Grouping(lambda place: place.element_type),
    "direction": Grouping(lambda place: place.direction),
}
"""By what follows `by_` in the reports' fields."""


def group_places(places: Iterable[Place], by: str) -> list[tuple[str, list[Place]]]:
    """Return the name and the places of each group, in the order in which they come."""
    grouping = GROUPINGS[by]
    groups = grouped(places, lambda place: (grouping.name(place), grouping.file(place)))
    return [(name, members) for (name, _), members in groups.items()]


def heaviest_lines(places: list[Place], weights: Mapping[Place, float]) -> tuple[SourceLine, ...]:
    """Return the few lines that weigh most in a group."""
    totals: dict[SourceLine, float] = {}
    for place in places:
        if place.line is not None:
            totals[place.line] = totals.get(place.line, 0) + weights[place]
    return few_lines(sorted(totals, key=lambda line: -totals[line]))
