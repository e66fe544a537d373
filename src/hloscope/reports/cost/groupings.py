"""The ways in which `cost` and `profile` group work."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from hloscope.analysis.cost.attribution import Place
from hloscope.reports.common.groups import Grouper, Members, line_name

Grouping: TypeAlias = Callable[[Grouper[Place]], Iterable[Members[Place]]]

GROUPINGS: dict[str, Grouping] = {
    "source": lambda places: places.by(line_name),
    "function": Grouper.by_function,
    "stack": Grouper.by_stack,
    "scope": lambda places: places.by(lambda place: place.scope),
    "type": lambda places: places.by(lambda place: place.element_type),
    "direction": lambda places: places.by(lambda place: place.direction),
}
"""By what follows `by_` in the reports' fields."""
