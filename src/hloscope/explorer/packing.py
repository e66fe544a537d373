"""Writes a section as JSON.

The page of a large module has millions of integers in its columns. `json.dumps` makes a string of
each, which was a tenth of the time that the whole page took, so those are written here instead.
"""

from __future__ import annotations

import json
from typing import Final

from librt.strings import StringWriter
from mypy_extensions import i64

from hloscope.explorer.columns import Section

_LONG: Final = 100
_LIMIT: Final = 1 << 62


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
    elif (
        isinstance(value, list)
        and len(value) > _LONG
        and all(_is_small_integer(each) for each in value)
    ):
        for number, item in enumerate(value):
            out.write("," if number else "[")
            _write_integer(item, out)
        out.write("]")
    else:
        out.write(json.dumps(value, separators=(",", ":"), check_circular=False))


def _is_small_integer(item: object) -> bool:
    return isinstance(item, int) and not isinstance(item, bool) and -_LIMIT < item < _LIMIT


def _write_integer(number: i64, out: StringWriter) -> None:
    if number < 0:
        out.write("-")
        number = -number
    if number >= 10:
        _write_integer(number // 10, out)
    out.append(ord("0") + number % 10)
