"""Tables as columns, with each repeated value stored once. `static/data.js` reads them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Final, TypeAlias, final

from hloscope.reports.common.base import plain_data

Section: TypeAlias = dict[str, Any]
"""Plain data that the page unpacks in one go."""


def interned(items: Iterable[Hashable]) -> Section:
    """Encode a column as its `distinct` values and, in `picks`, each row's index among them."""
    numbers: dict[Hashable, int] = {}
    picks: list[int] = []
    previous: object = numbers  # which no item is
    for item in items:
        # Neighbours are often one object, and a line or a stack takes long to hash.
        picks.append(picks[-1] if item is previous else numbers.setdefault(item, len(numbers)))
        previous = item
    return {"distinct": plain_data(list(numbers)), "picks": picks}


def fields_of(records: Sequence[object], names: Iterable[str]) -> Section:
    """Encode some fields of each record, as one interned column per field."""
    return {name: interned([getattr(record, name) for record in records]) for name in names}


def ragged(lists: Iterable[Iterable[int]]) -> Section:
    """Encode many short lists as two long ones, which a browser parses several times faster."""
    column = Ragged()
    for each in lists:
        for item in each:
            column.add(item)
        column.end_row()
    return column.section()


@final
class Ragged:
    """Builds what `ragged` returns an item at a time, where a list for each row would cost more."""

    def __init__(self) -> None:
        self._lengths: Final[list[int]] = []
        self._items: Final[list[int]] = []
        self._row_start = 0

    def add(self, item: int) -> None:
        """Append an item to the present row."""
        self._items.append(item)

    def end_row(self) -> None:
        """Go on to the next row."""
        self._lengths.append(len(self._items) - self._row_start)
        self._row_start = len(self._items)

    def section(self) -> Section:
        """Return the rows that have been ended."""
        return {"lengths": self._lengths, "items": self._items}
