"""Writes a section as JSON.

The page of a large module has millions of integers in its columns. `json.dumps` makes a string of
each. Writing their digits directly takes a twentieth off the time of the whole page.
"""

from __future__ import annotations

import json
from typing import Final, cast

from librt.strings import StringWriter
from mypy_extensions import i64

from hloscope.build import is_compiled
from hloscope.explorer.columns import Section

_IS_COMPILED: Final = is_compiled()  # As plain Python, this is the slower way.
_LONG: Final = 100
_LIMIT: Final = 1 << 53


def json_of(section: Section) -> str:
    """Return what `json.dumps` would, without spaces."""
    out = StringWriter()
    _write(section, out)
    return out.getvalue()


def _write(value: object, out: StringWriter) -> None:
    if isinstance(value, dict) and 0 < len(value) <= _LONG:
        for number, (key, item) in enumerate(value.items()):
            out.write(f"{',' if number else '{'}{json.dumps(str(key))}:")
            _write(item, out)
        out.write("}")
    else:
        is_worth_it = _IS_COMPILED and isinstance(value, list) and len(value) > _LONG
        text = _integers(cast("list[object]", value)) if is_worth_it else None
        out.write(text or json.dumps(value, separators=(",", ":"), check_circular=False))


def _integers(items: list[object]) -> str | None:
    """Return the JSON of a list, or `None` unless it has only integers of a usual size."""
    out = StringWriter()
    for item in items:
        if not isinstance(item, int) or isinstance(item, bool):
            return None
        number: int = item
        if number < -_LIMIT or number > _LIMIT:
            return None
        out.append(ord(",") if len(out) else ord("["))
        if number < 0:
            out.append(ord("-"))
        _write_digits(abs(number), out)
    out.write("]")
    return out.getvalue()


def _write_digits(number: i64, out: StringWriter) -> None:
    if number >= 10:
        _write_digits(number // 10, out)
    out.append(ord("0") + number % 10)
