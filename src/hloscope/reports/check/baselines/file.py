"""The file of a baseline: JSON with one row to a line, which every later release must read.

It holds no folder, line number, time or name of an instruction, so that it changes only when the
program does.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from hloscope.errors import HloError, ParseError
from hloscope.formats.files.streams import decoded, reading
from hloscope.formats.saving import STANDARD_OUTPUT, write_atomically
from hloscope.reports.check.baselines import model
from hloscope.reports.check.baselines.model import FIGURES, Baseline
from hloscope.reports.diff.lines import Line
from hloscope.wording import human_bytes, listing

_T = TypeVar("_T")

_FORMAT = "hloscope-baseline"
_VERSION = 1
_MOST_BYTES = 1 << 20
_MOST_BITS = 256

# How the file starts, by which it is known even if it was cut short or a merge failed.
_OPENING = re.compile(rf'\s*\{{\s*"format": "{_FORMAT}",\s*"version": (\d{{1,9}}),')
_KINDS = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}


def read_baseline(path: str) -> Baseline:
    """Return the baseline in a file. Anything else, or no file, raises `HloError`."""
    text = _own_text(path)
    if not text:
        raise ParseError("there is no baseline here yet; --update writes one", path)
    advice = "Restore it, or write it again with --update"
    try:
        return _parsed(json.loads(text, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        cause = f"this baseline is damaged: {error.msg}. {advice}"
        raise ParseError(cause, path, error.lineno, error.colno) from None
    except (ValueError, RecursionError) as error:
        raise ParseError(f"this baseline is damaged: {error}. {advice}", path) from None


def write_baseline(path: str, baseline: Baseline) -> bool:
    """Write a baseline, and return whether that changed the file. Another kind of file is kept."""
    text = _text_of(baseline)
    if _own_text(path).splitlines() == text.splitlines():
        return False
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    except OSError as error:
        raise ParseError(f"cannot make its folder: {error.strerror}", path) from None
    write_atomically(path, text)
    return True


def _own_text(path: str) -> str:
    """Return the text of a baseline of a known version, sound or not. No file gives no text."""
    if not path or path in STANDARD_OUTPUT or (os.path.exists(path) and not os.path.isfile(path)):
        raise HloError(f"a baseline must be a file, and {path!r} is none")
    if not os.path.exists(path):
        return ""
    with reading(path), open(path, "rb") as stream:
        data = stream.read(_MOST_BYTES + 1)
    text = decoded(data)
    if not text.strip():
        return ""
    version = _version_of(text)
    if version is None:
        raise ParseError("this is not a baseline, and is left as it is; name another file", path)
    if len(data) > _MOST_BYTES:
        cause = f"this is over the limit of {human_bytes(_MOST_BYTES)} for a baseline"
        raise ParseError(f"{cause}, and is left as it is; restore it or delete it", path)
    if version > _VERSION:
        raise ParseError(
            f"this baseline has version {version} of the format, and this release knows only"
            f" version {_VERSION}; upgrade hloscope",
            path,
        )
    return text


def _version_of(text: str) -> int | None:
    """Return the version of the format, or `None` if the text is no baseline."""
    if opening := _OPENING.match(text):
        return int(opening[1])
    try:
        data = json.loads(text)  # a formatter may have sorted the keys
        return _field(data, "version", int) if data["format"] == _FORMAT else None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _text_of(baseline: Baseline) -> str:
    head = {
        "format": _FORMAT,
        "version": _VERSION,
        "module": baseline.module,
        "platform": baseline.platform,
        "stage": baseline.stage,
        "evidence": baseline.evidence,
        **baseline.totals,
        "uncounted": baseline.uncounted,
    }
    listed = {line for figure in FIGURES for line in baseline.largest(figure)}
    rows = ",".join(f"\n    {json.dumps(_row(line))}" for line in baseline.lines if line in listed)
    fields = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items())
    return f'{{\n{fields}  "lines": [{rows}\n  ]\n}}\n'


def _row(line: Line) -> dict[str, object]:
    if not line.file:
        return {"name": line.function, **line.shares}
    place = {"file": line.file, "function": line.function, "offset": line.offset}
    return {**place, **line.shares, "operations": sorted(line.operations)}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a key that comes twice, as when both sides of a merge were kept."""
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record:
            raise ValueError(f'"{key}" comes twice')
        record[key] = value
    return record


def _parsed(data: Mapping[str, Any]) -> Baseline:
    _choice(data, "version", (_VERSION,))
    uncounted = _field(data, "uncounted", dict)
    return Baseline(
        module=_field(data, "module", str),
        platform=None if data.get("platform", "") is None else _field(data, "platform", str),
        stage=_choice(data, "stage", (model.COMPILED, model.UNCOMPILED)),
        evidence=_choice(data, "evidence", model.EVIDENCE),
        totals={figure: _count(data, figure) for figure in FIGURES},
        uncounted={figure: _counts(_field(uncounted, figure, dict)) for figure in uncounted},
        lines=tuple(map(_line, _items(data, "lines", dict))),
    )


def _line(row: Mapping[str, Any]) -> Line:
    shares = {figure: _count(row, figure) for figure in FIGURES if figure in row}
    if "name" in row:
        return Line("", _field(row, "name", str), 0, frozenset(), shares)
    place = _field(row, "file", str), _field(row, "function", str), _count(row, "offset")
    return Line(*place, frozenset(_items(row, "operations", str)), shares)


def _field(record: Mapping[str, Any], key: str, kind: type[_T]) -> _T:
    value = record.get(key)
    if type(value) is not kind:
        raise ValueError(f'"{key}" must be {_KINDS[kind]}')
    return value


def _items(record: Mapping[str, Any], key: str, kind: type[_T]) -> list[_T]:
    items = _field(record, key, list)
    if any(type(each) is not kind for each in items):
        raise ValueError(f'each of "{key}" must be {_KINDS[kind]}')
    return items


def _choice(record: Mapping[str, Any], key: str, choices: tuple[_T, ...]) -> _T:
    value = _field(record, key, type(choices[0]))
    if value not in choices:
        raise ValueError(f'"{key}" must be {listing(map(json.dumps, choices), "or")}')
    return value


def _count(record: Mapping[str, Any], key: str) -> int:
    count = _field(record, key, int)
    if count < 0 or count.bit_length() > _MOST_BITS:
        raise ValueError(f'"{key}" is out of range')
    return count


def _counts(record: Mapping[str, Any]) -> dict[str, int]:
    return {key: _count(record, key) for key in record}
