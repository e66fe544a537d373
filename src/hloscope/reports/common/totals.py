"""Grouping and counting, for the totals of reports."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


_Key = TypeVar("_Key", bound=Hashable)


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """The items by key. Both the groups and their members keep the order they came in."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def counted_runs(runs: int | None) -> int:
    """What a total multiplies by: under a loop of unknown length, a thing counts once."""
    return 1 if runs is None else runs
