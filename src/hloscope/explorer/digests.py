"""The words that the terminal has for a report, which the page shows above its own view of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hloscope.explorer.columns import Section
from hloscope.render.layout import Column
from hloscope.render.output import DIM, PLAIN, Output, Style
from hloscope.render.views import View, view_of
from hloscope.reports.common.base import Report, fields_in, plain_data


def digest_of(report: Report, view: View | None = None) -> Section:
    """Return the `headline` of a report's view, the `facts` under that, and all its `caveats`."""
    out = _Lead()
    (view or view_of(report))(report, out)
    headline, *facts = out.lines
    return {"headline": headline, "facts": facts, "caveats": out.caveats}


def report_section(report: Report, *unwanted: str) -> Section:
    """Return a report's `digest` and its fields, except for the `unwanted` ones."""
    fields = {name: value for name, value in fields_in(report).items() if name not in unwanted}
    return {"digest": digest_of(report), **plain_data(fields)}


class _Lead(Output):
    """Keeps the lines of the first section, and the caveats of all."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.caveats: list[str] = []
        self._is_over = False

    def heading(self, text: str) -> None:
        self._is_over = bool(self.lines)
        self.line(text)

    def line(self, text: str = "", style: Style = PLAIN) -> None:
        self._is_over = self._is_over or not text
        if not self._is_over:
            self.lines.append(text.strip().removesuffix(":"))

    def caveat(self, text: str, style: Style = DIM) -> None:
        self.caveats.append(text.strip())

    def more(self, hidden: int) -> None:
        """The page has whole tables."""

    def verbatim(self, text: str) -> None:
        """The page has no commands to copy."""

    def table(self, *_: object, **__: object) -> None:
        """Its rows are never made, so no file of the user's is read for them."""

    def whole_table(
        self, columns: Sequence[Column | str], rows: Iterable[Sequence[object]]
    ) -> None:
        """The page makes its tables from the report's fields."""

    def chart(self, levels: Sequence[int]) -> None:
        """The page draws its own."""
