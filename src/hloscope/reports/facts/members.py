"""JSON objects that are too large to hold, as iterators over their members."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, TypeAlias

Members: TypeAlias = Iterator[tuple[str, Any]]
"""Keys with their values, each of which is plain JSON data or `Members` again."""

_BATCH = 1000


def as_dict(members: Members) -> dict[str, Any]:
    """Return the whole object as plain data."""
    return {key: as_dict(value) if isinstance(value, Iterator) else value for key, value in members}


def json_pieces(members: Members) -> Iterator[str]:
    """Yield the text of `json.dumps(as_dict(members))`, holding only a few members at a time."""
    yield "{"
    separator = ""
    for is_nested, run in groupby(members, lambda member: isinstance(member[1], Iterator)):
        if is_nested:
            for key, value in run:
                yield f"{separator}{json.dumps(key)}: "
                yield from json_pieces(value)
                separator = ", "
        else:
            while batch := dict(islice(run, _BATCH)):
                yield separator + json.dumps(batch, check_circular=False)[1:-1]
                separator = ", "
    yield "}"
