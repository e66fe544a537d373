"""A digest as lines of text, for a terminal, a pipe or `str`. Control characters are escaped."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from hloscope.render.cells import with_cell_names
from hloscope.render.layout import Column, table_lines, with_short_paths, wrapped
from hloscope.render.output import BOLD, DIM, PLAIN, Output, Style, cell_text
from hloscope.render.views import render
from hloscope.wording import human_bytes, printable

if TYPE_CHECKING:
    from hloscope.reports.common.base import Report

_CHART_COLUMNS = 64
_CHART_ROWS = 4
_GLYPHS = " ▁▂▃▄▅▆▇█"
_ASCII_GLYPHS = " ...:::##"


def report_text(report: Report) -> str:
    """Return what the report's command prints to a pipe, without the last newline."""
    out = _Lines()
    render(report, out)
    return "\n".join(out.lines)


class TextOutput(Output):
    """Lays a digest out in lines. Prose is wrapped and tables are fitted, if there is a `width`."""

    _has_written = False

    def width(self) -> int | None:
        """Return the longest that a line may be, if there is a limit."""
        return None

    @abstractmethod
    def write(self, lines: list[str], style: Style) -> None:
        """Take finished lines."""

    def heading(self, text: str) -> None:
        if self._has_written:
            self.line()
        self.line(text, BOLD)

    def line(self, text: str = "", style: Style = PLAIN) -> None:
        text = _shown(text) if self.is_full else with_short_paths(_shown(text))
        width = self.width()
        self._add([text] if width is None else wrapped(text, width), style)

    def verbatim(self, text: str) -> None:
        self._add([printable(text)], PLAIN)

    def whole_table(
        self, columns: Sequence[Column | str], rows: Iterable[Sequence[object]]
    ) -> None:
        cells = [[_shown(cell_text(value)) for value in row] for row in rows]
        laid_out = table_lines(columns, cells, self.width(), whole=self.is_full)
        for number, lines in enumerate(laid_out):
            if lines:
                self._add(lines, PLAIN if number else DIM)

    def chart(self, levels: Sequence[int]) -> None:
        glyphs, peak = _glyphs(), max(levels)
        edges = [len(levels) * column // _CHART_COLUMNS for column in range(_CHART_COLUMNS + 1)]
        columns = [max(levels[a : max(b, a + 1)]) for a, b in pairwise(edges)]
        heights = [round(size * 8 * _CHART_ROWS / peak) for size in columns]
        labels = [human_bytes(peak), *[""] * (_CHART_ROWS - 2), "0"]
        for row, label in zip(reversed(range(_CHART_ROWS)), labels, strict=True):
            cells = "".join(glyphs[min(max(height - 8 * row, 0), 8)] for height in heights)
            self.line(f"  {label:>8} |{cells}".rstrip(), Style("cyan"))
        self.line(f"  {'':8}  {'^':>{columns.index(peak) + 1}}")

    def _add(self, lines: list[str], style: Style) -> None:
        self._has_written = True
        self.write(lines, style)


class _Lines(TextOutput):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def write(self, lines: list[str], style: Style) -> None:
        self.lines += lines


def _shown(text: str) -> str:
    return printable(with_cell_names(text))


def _glyphs() -> str:
    """Return the blocks of a chart, if standard output can print them."""
    try:
        _GLYPHS.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return _ASCII_GLYPHS
    return _GLYPHS
