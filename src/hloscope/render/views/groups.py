"""How `memory`, `cost` and `profile` show their groups and notes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from hloscope.render.layout import Column
from hloscope.render.output import DEFAULT_ROWS, Output, sources_text
from hloscope.render.source_text import SourceText
from hloscope.reports.common.groups import Named, is_one_line
from hloscope.wording import listing, percent

FEW_ROWS = 5
"""How many rows a minor table shows."""

_TREE_ROWS = 25
_NAMELESS = {
    "source": "(no line)",
    "function": "(no line)",
    "stack": "(no line)",
    "scope": "(no scope)",
}
_BESIDE = {"source": "function", "stack": "source"}


class _Nested(Named, Protocol):
    @property
    def depth(self) -> int: ...


_Group = TypeVar("_Group", bound=_Nested)


@dataclass(frozen=True)
class GroupTables(Generic[_Group]):
    """Writes the groups of one report, each as its `figures` under `columns`, and then its name.

    The groups come in the order of their `weight`. Those under `least` are left out by default.
    """

    columns: Sequence[Column | str]
    figures: Callable[[_Group], Sequence[object]]
    weight: Callable[[_Group], float]
    text: SourceText
    least: float = 0

    def render(self, report: Any, by: str, title: str, out: Output) -> None:
        """Write one grouping under a title with `{}` in it, and by function if lines say little."""
        groups = getattr(report, f"by_{by}")
        out.heading(title.format(by))
        self.table(groups, by, out, _TREE_ROWS if by == "stack" else DEFAULT_ROWS)
        if by == "source" and is_one_line(groups, functions := report.by_function, self.weight):
            out.heading(title.format("function"))
            self.table(functions, "function", out)
            out.note("  --by stack shows the calls, and --own PACKAGE the lines inside a library.")

    def table(
        self, groups: Sequence[_Group], by: str, out: Output, default_rows: int = DEFAULT_ROWS
    ) -> None:
        """Write the first groups or, of a tree, the heaviest, which include their callers."""
        least = self.least if out.top is None and not out.is_full else 0
        chosen = [number for number, each in enumerate(groups) if self.weight(each) >= least]
        if by == "stack":
            chosen.sort(key=lambda number: -self.weight(groups[number]))
            chosen = sorted(chosen[: out.row_limit(default_rows)])
        rows = ((*self.figures(groups[n]), *_names(groups[n], by, self.text)) for n in chosen)
        columns = (*self.columns, *name_columns(by), Column("code", optional=True))
        out.table(columns, rows, len(groups), default_rows=default_rows)


def _names(group: _Nested, by: str, text: SourceText) -> tuple[str, ...]:
    name, beside = name_cells(group, by)
    code = text(group.sources) if by in _BESIDE else ""
    return "  " * group.depth + name, beside, code


def name_columns(by: str) -> tuple[Column | str, ...]:
    """Return the columns that say which group a row is."""
    return by, Column(_BESIDE.get(by, "mostly at"), optional=by != "stack")


def name_cells(group: Named, by: str) -> tuple[str, str]:
    """Return the cells for `name_columns`."""
    function = group.sources[0].function if group.sources else ""
    beside = function if by == "source" else sources_text(group.sources)
    return group.name or _NAMELESS.get(by, "(none)"), beside


def render_notes(caveats: Sequence[str], hints: Sequence[str], out: Output) -> None:
    """Write the remarks that end a report, after an empty line."""
    if caveats or hints:
        out.line()
    for caveat in caveats:
        out.caveat(caveat)
    for hint in hints:
        out.note(hint)


def shares_text(parts: Iterable[tuple[str, float]]) -> str:
    """Format named figures as their shares of the sum, largest first, leaving out any of 0."""
    found = sorted(((name, part) for name, part in parts if part), key=lambda each: -each[1])
    whole = sum(part for _, part in found)
    return listing((f"{percent(part, whole)} {name}" for name, part in found), most=5)
