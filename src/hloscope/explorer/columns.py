"""Tables as columns, with each repeated value stored once. `static/data.js` reads them."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

from hloscope.reports.common.base import plain_data

Section: TypeAlias = dict[str, Any]
"""Plain data that the page unpacks in one go."""


def interned(items: Iterable[Hashable]) -> Section:
    """A column as its `distinct` values, and for each row the number of the one it `picks`."""
    numbers: dict[Hashable, int] = {}
    picks = [numbers.setdefault(item, len(numbers)) for item in items]
    return {"distinct": plain_data(list(numbers)), "picks": picks}


def fields_of(kind: Any, records: Sequence[object]) -> Section:
    """Records of the frozen dataclass `kind` as one column per field."""
    names = [field.name for field in dataclasses.fields(kind)]
    return {name: interned(getattr(record, name) for record in records) for name in names}


def ragged(lists: Sequence[Sequence[int]]) -> Section:
    """Many short lists as two long ones, which a browser parses several times faster."""
    return {"lengths": [*map(len, lists)], "items": [item for each in lists for item in each]}
