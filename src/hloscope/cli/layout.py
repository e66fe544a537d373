"""Fits tables, prose and the paths of source lines to a terminal's width.

Names are there to be pasted into the next command, so a table that is too wide keeps them
whole. It gives up directories first, then its optional columns, and then folds each row.
"""

from __future__ import annotations

import contextlib
import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

_WIDEST_CELL = 72
_GAP = "  "
_FOLD = "    "
_AFTER_COUNT = re.compile(r"( [\d.,]*\d) (?=[A-Za-z])")
_SOURCE_LINE = re.compile(r"(?<![^\s(])(?P<path>[^\s(]*/(?P<name>[^\s/:]+))(?=:\d)")


@dataclass(frozen=True)
class _Column:
    """`cells` starts with the title."""

    cells: tuple[str, ...]
    is_right: bool
    is_optional: bool

    @property
    def width(self) -> int:
        return max(map(len, self.cells))

    def aligned(self) -> list[str]:
        align, width = str.rjust if self.is_right else str.ljust, self.width
        return [align(cell, width) for cell in self.cells]


def with_short_paths(text: str) -> str:
    """Each `file:line` relative to the working directory or to `site-packages`, if inside."""
    return _SOURCE_LINE.sub(_short_path, text)


def _short_path(match: re.Match[str]) -> str:
    path = match["path"].rpartition("/site-packages/")[2]
    with contextlib.suppress(OSError):  # the directory may have been removed
        path = path.removeprefix(f"{os.getcwd()}/")
    return path


def wrapped(text: str, room: int) -> list[str]:
    """Broken at spaces but not within `2 MiB`, with later lines indented further."""
    if len(text) <= room:
        return [text]
    indent = text[: len(text) - len(text.lstrip())] + _GAP
    glued = _AFTER_COUNT.sub("\\1\0", text)  # printable text holds no NUL of its own
    lines = textwrap.wrap(
        glued, room, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]


def table_lines(
    titles: Sequence[str], rows: Sequence[Sequence[str]], room: int | None, *, whole: bool
) -> Iterator[list[str]]:
    """The lines of the titles, and then of each row. Empty columns are left out.

    A title that starts with `>` aligns right, and one that ends with `?` is optional.
    `room` is `None` where lines may run on. With `whole`, nothing is fitted or shortened.
    """
    columns = [
        _Column((title.strip(">?"), *cells), title.startswith(">"), title.endswith("?"))
        for title, cells in zip(titles, zip(*rows, strict=True), strict=False)
        if any(cells)
    ]
    bands = [columns] if whole else _fitted(columns, room)
    aligned = [list(zip(*(each.aligned() for each in band), strict=True)) for band in bands]
    for parts in zip(*aligned, strict=True):
        texts = (_indent(number) + _GAP.join(cells) for number, cells in enumerate(parts))
        yield [text.rstrip() for text in texts if text.strip()]


def _fitted(columns: list[_Column], room: int | None) -> list[list[_Column]]:
    """The columns of each line of a row."""
    columns = [replace(c, cells=tuple(map(with_short_paths, c.cells))) for c in columns]
    if room is None:
        return [[_cut(each, _WIDEST_CELL) for each in columns[:-1]] + columns[-1:]]
    if _width(columns) > room:
        columns = list(map(_without_directories, columns))
    for optional in [each for each in reversed(columns) if each.is_optional]:
        if _width(columns) > room:
            columns.remove(optional)
    bands: list[list[_Column]] = [[]]
    for column in columns:
        if bands[-1] and _width([*bands[-1], column], len(bands) - 1) > room:
            bands.append([])
        bands[-1].append(_cut(column, room - len(_indent(len(bands) - 1))))
    return bands


def _indent(band: int) -> str:
    return _GAP + _FOLD if band else _GAP


def _width(columns: list[_Column], band: int = 0) -> int:
    return len(_indent(band)) + sum(each.width + len(_GAP) for each in columns) - len(_GAP)


def _without_directories(column: _Column) -> _Column:
    """Files that share a name keep their paths."""
    files = {file for cell in column.cells for file in _SOURCE_LINE.findall(cell)}
    names = Counter(name for _, name in files)

    def shortest(match: re.Match[str]) -> str:
        return match["name" if names[match["name"]] == 1 else "path"]

    return replace(column, cells=tuple(_SOURCE_LINE.sub(shortest, cell) for cell in column.cells))


def _cut(column: _Column, width: int) -> _Column:
    """Both ends tell: of a path, a name and a shape."""
    head = max(width - 2, 2) // 2
    cells = (c if len(c) <= width else f"{c[:head]}..{c[-head:]}" for c in column.cells)
    return replace(column, cells=tuple(cells))
