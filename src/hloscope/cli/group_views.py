"""How `cost` and `profile` show their groups and notes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from hloscope.analysis.sources import SourceLine
from hloscope.cli.layout import Column
from hloscope.cli.output import Output, sources_text
from hloscope.wording import listing, percent

FEW_ROWS = 5
"""How many rows a minor table shows."""

_NAMELESS = {"source": "(no line)", "function": "(no line)", "scope": "(no scope)"}


class Named(Protocol):
    """A group of any report."""

    @property
    def name(self) -> str: ...
    @property
    def sources(self) -> tuple[SourceLine, ...]: ...


def name_columns(by: str) -> tuple[Column | str, ...]:
    """Return the columns that say which group a row is."""
    return by, Column("function" if by == "source" else "mostly at", optional=True)


def name_cells(group: Named, by: str) -> tuple[str, str]:
    """Return the cells for `name_columns`."""
    function = group.sources[0].function if group.sources else ""
    beside = function if by == "source" else sources_text(group.sources)
    return group.name or _NAMELESS.get(by, "(none)"), beside


def render_notes(notes: list[str], out: Output) -> None:
    """Write the remarks that end a report, after an empty line."""
    if notes:
        out.line()
    for note in notes:
        out.note(note)


def shares_text(parts: Iterable[tuple[str, float]]) -> str:
    """Format named figures as their shares of the sum, largest first, leaving out any of 0."""
    found = sorted(((name, part) for name, part in parts if part), key=lambda each: -each[1])
    whole = sum(part for _, part in found)
    return listing((f"{percent(part, whole)} {name}" for name, part in found), most=5)
