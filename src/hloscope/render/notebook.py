"""Any report as HTML tables, for notebooks: its single facts, then a table for each list.

Lists are cut short, so the cost does not depend on their length.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from html import escape
from itertools import islice
from typing import Any

from hloscope.analysis.sources import SourceLine
from hloscope.reports.common.base import Report, fields_in
from hloscope.wording import human_bytes, partial_warning, printable

_MOST_ROWS = 10
_MOST_IN_CELL = 3
_LONGEST_CELL = 200


def report_html(report: Report) -> str:
    """Return HTML that shows the report's fields under their Python names."""
    fields = _shown_fields(report)
    tables = {name: rows for name, value in fields.items() if (rows := _rows(value))}
    facts = "".join(
        f"<tr><th>{name}</th>{_cell(name, value)}</tr>"
        for name, value in fields.items()
        if name not in tables and not _is_empty(value)
    )
    parts = [f"<h4>{escape(type(report).__name__)}</h4>"]
    if report.partial_note is not None:
        parts.append(f"<p><b>{escape(printable(partial_warning(report.partial_note)))}</b></p>")
    parts.append(f"<table>{facts}</table>")
    parts += [_table(name, rows, fields[name]) for name, rows in tables.items()]
    # These classes tell Jupyter's MathJax that a $ in a name is only a $.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="overflow-x: auto">{"".join(parts)}</div>'


def _shown_fields(record: object) -> dict[str, Any]:
    """Return a record's fields, without those of any report, which a warning stands for."""
    common = fields_in(Report()) if isinstance(record, Report) else {}
    return {name: value for name, value in fields_in(record).items() if name not in common}


def _rows(value: object) -> list[dict[str, Any]]:
    """Return the first rows of a field if it is best shown as a table, and otherwise none."""
    if isinstance(value, Mapping):
        first = islice(value.items(), _MOST_ROWS)
        return [{"": key, **(fields_in(item) or {"value": item})} for key, item in first]
    if isinstance(value, tuple | list) and value and not isinstance(value[0], SourceLine):
        return [row for item in value[:_MOST_ROWS] if (row := fields_in(item))]
    return [_shown_fields(value)] if dataclasses.is_dataclass(value) else []


def _table(name: str, rows: list[dict[str, Any]], whole: object) -> str:
    count = len(whole) if isinstance(whole, Mapping | list | tuple) else 1
    columns = [key for key in rows[0] if not all(_is_empty(row.get(key)) for row in rows)]
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "".join(
        f"<tr>{''.join(_cell(column, row.get(column)) for column in columns)}</tr>" for row in rows
    )
    extent = f" (the first {len(rows)} of {count:,})" if count > len(rows) else ""
    return f"<h5>{name}{extent}</h5><table><thead><tr>{head}</tr></thead>{body}</table>"


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, Sequence | Mapping) and not value)


def _cell(name: str, value: object) -> str:
    text = _text(name, value)
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
    side = "right" if type(value) in (int, float) else "left"
    return f'<td style="text-align: {side}; white-space: nowrap">{escape(printable(text))}</td>'


def _text(name: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, Enum):
        return str(value.value)
    if type(value) is int:
        return human_bytes(value) if "bytes" in name.split("_") else f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3g}"
    if not isinstance(value, SourceLine) and (fields := fields_in(value)):
        return _listed((f"{k}={_text(k, v)}" for k, v in fields.items()), len(fields))
    if isinstance(value, tuple | list):
        texts = (f"[{_text(name, v)}]" if isinstance(v, list) else _text(name, v) for v in value)
        return _listed(texts, len(value))
    return str(value)


def _listed(texts: Iterable[str], count: int) -> str:
    more = [f"… {count - _MOST_IN_CELL:,} more"] if count > _MOST_IN_CELL else []
    return ", ".join([*islice(texts, _MOST_IN_CELL), *more])
