"""Decoded values that remember their text, where the value alone could not be written back.

Each equals the plain value, and most decoded values need none of this.
"""

from __future__ import annotations

from typing import Any

from hloscope.ir.syntax.literal import Literal


class ReadString(str):
    """A string that could be taken for HLO text, or the text of an unknown attribute."""

    written: str


class ReadLiteral(Literal):
    """A `literal` attribute with values left out. A changed copy has no `written`."""

    written: str


def remembering(value: Any, text: str) -> Any:
    """Return a string or a `Literal` that knows the `text` which it was decoded from."""
    kept = ReadString(value) if isinstance(value, str) else ReadLiteral(*value)
    kept.written = text
    return kept


def looks_written(key: str, value: str) -> bool:
    """Return whether a string starts as the HLO text of the string attribute `key` may."""
    start = value.lstrip()
    is_json = key == "backend_config" and start.startswith("{")
    return is_json or start.startswith(('"', "'", "/*", "//"))
