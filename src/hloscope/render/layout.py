"""Fits tables, prose and the paths of source lines to a terminal's width.

Users paste names into their next command, so a table that is too wide keeps them whole. It
drops directories first, then its optional columns, and then folds each row over several lines.
"""

from __future__ import annotations

import contextlib
import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

_WIDEST_PADDED = 1000  # or one cell that lists a million devices makes every row as long
_WIDEST_CELL = 72
_GAP = "  "
_FOLD = "    "
_AFTER_COUNT = re.compile(r"( [\d.,]*\d) (?=[A-Za-z])")
_SOURCE_LINE = re.compile(r"(?<![^\s(])(?P<path>[^\s(]*[/\\](?P<name>[^\s/\\:]+))(?=:\d)")
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")


@dataclass(frozen=True)
class Column:
    """A column of a table. It is aligned to the `right` or left, and may be `optional`.

    An optional column is left out of a narrow terminal. Where a table takes columns, a
    plain string stands for `Column(title)`.
    """

    title: str
    right: bool = False
    optional: bool = False


@dataclass(frozen=True)
class _FilledColumn:
    """A column with its cells, of which the first is the title."""

    column: Column
    cells: tuple[str, ...]

    @property
    def width(self) -> int:
        return max(map(len, self.cells))

    def aligned(self) -> list[str]:
        align = str.rjust if self.column.right else str.ljust
        width = min(self.width, _WIDEST_PADDED)
        return [align(cell, width) for cell in self.cells]


def with_short_paths(text: str) -> str:
    """Make each `file:line` that is below the working directory or `site-packages` relative."""
    return _SOURCE_LINE.sub(_short_path, text)


def _short_path(match: re.Match[str]) -> str:
    path = _INSTALLED.split(match["path"])[-1]
    with contextlib.suppress(OSError):  # the directory may have been removed
        path = path.removeprefix(os.getcwd() + os.sep)
    return path


def wrapped(text: str, width: int) -> list[str]:
    """Break text at spaces, but not within a quantity such as `2 MiB`. Later lines are indented."""
    if len(text) <= width:
        return [text]
    indent = text[: len(text) - len(text.lstrip())] + _GAP
    glued = _AFTER_COUNT.sub("\\1\0", text)  # printable text holds no NUL of its own
    lines = textwrap.wrap(
        glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]


def table_lines(
    columns: Sequence[Column | str],
    rows: Sequence[Sequence[str]],
    width: int | None,
    *,
    whole: bool,
) -> Iterator[list[str]]:
    """Yield the lines of the titles, and then those of each row. Empty columns are left out.

    `width` is `None` if lines may be of any length. With `whole`, nothing is fitted or shortened.
    """
    described = (Column(each) if isinstance(each, str) else each for each in columns)
    filled = [
        _FilledColumn(column, (column.title, *cells))
        for column, cells in zip(described, zip(*rows, strict=True), strict=False)
        if any(cells)
    ]
    lines = [filled] if whole else _fitted(filled, width)
    aligned = [list(zip(*(each.aligned() for each in line), strict=True)) for line in lines]
    for parts in zip(*aligned, strict=True):
        texts = (_indent(number) + _GAP.join(cells) for number, cells in enumerate(parts))
        yield [text.rstrip() for text in texts if text.strip()]


def _fitted(columns: list[_FilledColumn], width: int | None) -> list[list[_FilledColumn]]:
    """Shorten the columns to fit, and return those that go on each line of a row."""
    columns = [replace(each, cells=tuple(map(with_short_paths, each.cells))) for each in columns]
    if width is None:
        return [[_cut(each, _WIDEST_CELL) for each in columns[:-1]] + columns[-1:]]
    if _line_width(columns) > width:
        columns = list(map(_without_directories, columns))
    for optional in [each for each in reversed(columns) if each.column.optional]:
        if _line_width(columns) > width:
            columns.remove(optional)
    lines: list[list[_FilledColumn]] = [[]]
    for column in columns:
        if lines[-1] and _line_width([*lines[-1], column], len(lines) - 1) > width:
            lines.append([])
        lines[-1].append(_cut(column, width - len(_indent(len(lines) - 1))))
    return lines


def _indent(line: int) -> str:
    return _GAP + _FOLD if line else _GAP


def _line_width(columns: list[_FilledColumn], line: int = 0) -> int:
    return len(_indent(line)) + sum(each.width + len(_GAP) for each in columns) - len(_GAP)


def _without_directories(column: _FilledColumn) -> _FilledColumn:
    """Reduce each path to its file name, unless another file in the column has that name."""
    files = {file for cell in column.cells for file in _SOURCE_LINE.findall(cell)}
    names = Counter(name for _, name in files)

    def shortest(match: re.Match[str]) -> str:
        return match["name" if names[match["name"]] == 1 else "path"]

    return replace(column, cells=tuple(_SOURCE_LINE.sub(shortest, cell) for cell in column.cells))


def _cut(column: _FilledColumn, width: int) -> _FilledColumn:
    """Cut the middle out of long cells, since both ends of a path, name or shape matter."""
    head = max(width - 2, 2) // 2
    cells = (c if len(c) <= width else f"{c[:head]}..{c[-head:]}" for c in column.cells)
    return replace(column, cells=tuple(cells))
