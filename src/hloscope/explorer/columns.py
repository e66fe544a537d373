"""Tables as columns, with each repeated value stored once. `static/data.js` reads them."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

from hloscope.reports.common.base import plain_data

Section: TypeAlias = dict[str, Any]
"""Plain data that the page unpacks in one go."""


def interned(items: Iterable[Hashable]) -> Section:
    """Encode a column as its `distinct` values and, in `picks`, each row's index among them."""
    numbers: dict[Hashable, int] = {}
    picks = [numbers.setdefault(item, len(numbers)) for item in items]
    return {"distinct": plain_data(list(numbers)), "picks": picks}


def fields_of(kind: Any, records: Sequence[object]) -> Section:
    """Encode records of the frozen dataclass `kind` as one interned column per field."""
    names = [field.name for field in dataclasses.fields(kind)]
    return {name: interned(getattr(record, name) for record in records) for name in names}


def ragged(lists: Sequence[Sequence[int]]) -> Section:
    """Encode many short lists as two long ones, which a browser parses several times faster."""
    return {"lengths": [*map(len, lists)], "items": [item for each in lists for item in each]}
