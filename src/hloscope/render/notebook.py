"""A digest as HTML for notebooks. It takes the notebook's colours, so it suits any theme."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from hloscope.render.cells import with_cell_names
from hloscope.render.layout import Column, with_short_paths
from hloscope.render.output import PLAIN, Output, Style, cell_text
from hloscope.render.views import render
from hloscope.reports.common.base import Report
from hloscope.wording import human_bytes, printable

_COLOURS = {"red": "#d9453d", "green": "#2e9150", "yellow": "#b8690f", "cyan": "#4b8bf0"}
_CHART_WIDTH, _CHART_HEIGHT = 560, 100
_CHART_LEFT, _CHART_MARGIN = 72, 8


def report_html(report: Report) -> str:
    """Return the digest that the report's command prints, with real tables and a drawn chart."""
    out = _Html()
    render(report, out)
    # These classes tell Jupyter's MathJax that a $ in a name is only a $.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="overflow-x: auto">{"".join(out.parts)}</div>'


class _Html(Output):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def heading(self, text: str) -> None:
        self.parts.append(f'<div style="margin: 0.9em 0 0.2em"><b>{_shown(text)}</b></div>')

    def line(self, text: str = "", style: Style = PLAIN) -> None:
        rules = [
            f"padding-left: {len(text) - len(text.lstrip())}ch; min-height: 0.6em",
            style.colour and f"color: {_COLOURS[style.colour]}",
            style.bold and "font-weight: bold",
            style.dim and "opacity: 0.75",
        ]
        joined = "; ".join(rule for rule in rules if isinstance(rule, str))
        self.parts.append(f'<div style="{joined}">{_shown(text.lstrip())}</div>')

    def verbatim(self, text: str) -> None:
        self.parts.append(f'<pre style="margin: 0">{escape(printable(text))}</pre>')

    def more(self, hidden: int) -> None:
        if hidden > 0:
            self.note(f"  ... and {hidden:,} more")

    def whole_table(
        self, columns: Sequence[Column | str], rows: Iterable[Sequence[object]]
    ) -> None:
        cells = [[cell_text(value) for value in row] for row in rows]
        described = [Column(each) if isinstance(each, str) else each for each in columns]
        filled = [(n, each) for n, each in enumerate(described) if any(row[n] for row in cells)]
        if filled:
            head = "".join(_cell("th", column, column.title) for _, column in filled)
            body = ("".join(_cell("td", column, row[n]) for n, column in filled) for row in cells)
            self.parts.append(
                f'<table style="margin: 0 0 0.3em 2ch"><thead><tr>{head}</tr></thead>'
                f"<tbody>{''.join(f'<tr>{row}</tr>' for row in body)}</tbody></table>"
            )

    def chart(self, levels: Sequence[int]) -> None:
        peak, step = max(levels), _CHART_WIDTH / len(levels)
        outline = "".join(
            f"V{_CHART_HEIGHT * (1 - level / peak):.1f}H{step * end:.1f}"
            for end, level in enumerate(levels, 1)
        )
        width = _CHART_LEFT + _CHART_WIDTH + _CHART_MARGIN
        height, blue = _CHART_HEIGHT + 2 * _CHART_MARGIN, _COLOURS["cyan"]
        self.parts.append(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="{-_CHART_LEFT} {-_CHART_MARGIN} {width} {height}" role="img"'
            ' fill="currentColor" font-size="11" text-anchor="end">'
            f'<path d="M0 {_CHART_HEIGHT}{outline}V{_CHART_HEIGHT}z" fill="{blue}"'
            f' fill-opacity="0.25" stroke="{blue}"/>'
            f'<circle cx="{step * (levels.index(peak) + 0.5):.1f}" r="4"'
            f' fill="{_COLOURS["yellow"]}"/>'
            f'<text x="-8" y="4">{human_bytes(peak)}</text>'
            f'<text x="-8" y="{_CHART_HEIGHT + 4}">0</text></svg>'
        )


def _cell(tag: str, column: Column, text: str) -> str:
    rules = f"text-align: {'right' if column.right else 'left'}; white-space: pre"
    font = "; font-family: monospace; padding: 0.15em 0.6em"
    return f'<{tag} style="{rules}{font}">{_shown(text)}</{tag}>'


def _shown(text: str) -> str:
    return escape(with_short_paths(printable(with_cell_names(text))))
