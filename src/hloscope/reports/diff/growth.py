"""Which lines and functions a figure grew or fell by. `diff` and baselines both ask this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hloscope.analysis.sources import SourceLine
from hloscope.reports.diff.lines import Line


@dataclass(frozen=True)
class Growth:
    """How much one line, function or argument adds to a figure, in each of two modules.

    The figure is the peak in bytes or the FLOPs, as the field of `DiffReport` says.
    """

    name: str
    """Its group's name in `memory` or `cost`. It is empty for all that has no line."""
    before: int
    after: int
    change: int
    """`after` less `before`, which may be negative."""
    source: SourceLine | None = None
    """The line in the newer module. It is `None` if the line is gone, or if this is no line."""
    old_source: SourceLine | None = None
    """The line in the older module. It is `None` if the line is new, or if this is no line."""


def summed(parts: Iterable[tuple[str, int]]) -> Counter[str]:
    """Add up the parts of a figure that have the same name."""
    sums: Counter[str] = Counter()
    for name, part in parts:
        sums[name] += part
    return sums


def growth_by_line(
    figure: str, old: Sequence[Line], new: Sequence[Line], pairs: Mapping[Line, Line]
) -> tuple[Growth, ...]:
    """Return the changes in a figure, largest first, given the `paired_lines` of two programs."""
    found = []
    for now in new:
        was = pairs.get(now)
        before, after = was.shares.get(figure, 0) if was else 0, now.shares.get(figure, 0)
        old_source = was.source if was else None
        found.append(Growth(now.name, before, after, after - before, now.source, old_source))
    kept = set(pairs.values())
    for was in old:
        if was not in kept:
            before = was.shares.get(figure, 0)
            found.append(Growth(was.name, before, 0, -before, None, was.source))
    return _largest_first(found)


def growth_by_name(old: Counter[str], new: Counter[str]) -> tuple[Growth, ...]:
    """Return the changes in a figure whose parts keep their names, as functions do."""
    names = dict.fromkeys([*new, *old])
    return _largest_first(Growth(n, old[n], new[n], new[n] - old[n]) for n in names)


def _largest_first(found: Iterable[Growth]) -> tuple[Growth, ...]:
    return tuple(sorted((each for each in found if each.change), key=lambda g: -abs(g.change)))
