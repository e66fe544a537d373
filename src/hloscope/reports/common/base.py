"""`Report`, the base class of every answer, and its conversion to JSON."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any

_PLAIN = frozenset([str, int, bool, type(None)])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """The base class of every report: the answer to one question, as frozen plain data.

    `str(report)` is what its command prints, and a notebook shows the same as HTML. In all reports
    and their records, sizes are in bytes, and HLO's names are given without their `%`. A position
    is an instruction's name with any index into its shape, such as `loop{1}`. `sources` are lines
    of the user's program, the most relevant first, and are empty if none is known.
    """

    partial: bool = False
    """Whether the report rests on only a part of a module, such as an excerpt."""
    partial_note: str | None = None
    """What is missing from the module, or `None` if it is whole."""

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` prints, as dicts, lists, strings and numbers."""
        data: dict[str, Any] = plain_data(self)
        return data

    def __str__(self) -> str:
        """Return the text that the report's command prints."""
        from hloscope.render.text import report_text

        return report_text(self)

    def __init_subclass__(cls, **options: Any) -> None:
        # IPython prefers a class's own `__repr__`, which each dataclass has, to an inherited hook.
        super().__init_subclass__(**options)
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        """Give IPython the text. It would otherwise store every field in the notebook."""
        printer.text(str(self))

    def _repr_html_(self) -> str:
        """Return the same digest as a notebook shows it."""
        from hloscope.render.notebook import report_html

        return report_html(self)


def plain_data(value: Any) -> Any:
    """Convert a value to the dicts, lists, strings and numbers that JSON can hold."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, (str, int)):
        return value
    if names := _field_names(value.__class__):
        return {name: plain_data(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {str(plain_data(key)): plain_data(item) for key, item in value.items()}
    return [item if type(item) in _PLAIN else plain_data(item) for item in value]


def fields_in(record: Any) -> dict[str, Any]:
    """Return the fields of a dataclass or a named tuple, by name. Anything else has none."""
    return {name: getattr(record, name) for name in _field_names(record.__class__)}


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return kind._fields if hasattr(kind, "_asdict") else ()
