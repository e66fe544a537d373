"""Grouping and counting, for the totals of reports."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Group items by key. Both the groups and their members keep the order they came in."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def counted_runs(runs: int | None) -> int:
    """Return the runs that a total counts: one, where a loop of unknown length hides the number."""
    return 1 if runs is None else runs
