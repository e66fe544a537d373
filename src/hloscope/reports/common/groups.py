"""Sorts buffers or work into groups: by a name, by function, or as a tree by Python stack."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from hloscope.analysis.sources import SourceLine, few_lines
from hloscope.analysis.stacks import Stack
from hloscope.ir.source import Frame
from hloscope.reports.common.totals import grouped

_MOST = 0.6
_UNKNOWN: Stack = (Frame("", 0),)


class Located(Protocol):
    """Something that came from a line of the user's, by way of a stack."""

    @property
    def line(self) -> SourceLine | None: ...
    @property
    def stack(self) -> Stack: ...


class Named(Protocol):
    """A group of any report."""

    @property
    def name(self) -> str: ...
    @property
    def sources(self) -> tuple[SourceLine, ...]: ...


_Group = TypeVar("_Group", bound=Named)
_Item = TypeVar("_Item", bound=Located)
_Key = TypeVar("_Key")


class Members(NamedTuple, Generic[_Item]):
    """What a group holds. Its `name` is empty if that is unknown. Only a tree has a `depth`."""

    name: str
    items: list[_Item]
    sources: tuple[SourceLine, ...]
    depth: int = 0


class Grouper(Generic[_Item]):
    """Groups items. Each grouping has them all, with its groups in the order of the key `rank`."""

    def __init__(self, items: Iterable[_Item], rank: Callable[[list[_Item]], Any]) -> None:
        self._items = list(items)
        self._rank = rank

    def by(self, name: Callable[[_Item], str]) -> list[Members[_Item]]:
        """Return a group for each name."""
        groups = self._ranked(self._items, name)
        return [Members(name, items, self.heaviest_lines(items)) for name, items in groups]

    def by_function(self) -> list[Members[_Item]]:
        """Return a group for each innermost function. Two files may each have one of a name."""
        groups = self._ranked(self._items, _function_and_file)
        return [Members(name, items, self.heaviest_lines(items)) for (name, _), items in groups]

    def by_stack(self) -> Iterator[Members[_Item]]:
        """Yield the tree of calls in pre-order. A group holds all that its call leads to.

        Its one source is the line of the call, if that is the user's. The outer calls that all
        stacks share are left out.
        """
        shorter = without_shared_calls(item.stack for item in self._items)
        stacks = {item: shorter[item.stack] for item in self._items}

        def callees(items: list[_Item], depth: int) -> list[tuple[int, Frame, list[_Item]]]:
            deep = (item for item in items if depth < len(stacks[item]))
            return [(depth, *each) for each in self._ranked(deep, lambda i: stacks[i][depth])][::-1]

        pending = callees(self._items, 0)
        while pending:
            depth, call, items = pending.pop()
            lines = (SourceLine(call.file, call.line, call.function),) if call.line else ()
            yield Members(call.function, items, lines, depth)
            pending += callees(items, depth + 1)

    def heaviest_lines(self, items: Iterable[_Item]) -> tuple[SourceLine, ...]:
        """Return the few lines that weigh most among some items."""
        by_line = self._ranked(items, lambda item: item.line)
        return few_lines(line for line, _ in by_line if line is not None)

    def _ranked(
        self, items: Iterable[_Item], key: Callable[[_Item], _Key]
    ) -> list[tuple[_Key, list[_Item]]]:
        return sorted(grouped(items, key).items(), key=lambda each: self._rank(each[1]))


def is_one_line(
    by_source: Sequence[_Group], by_function: Sequence[_Group], weight: Callable[[_Group], float]
) -> bool:
    """Whether one line has most of all that has a line, and several functions share that."""
    lines = [each for each in by_source if each.sources]
    if not lines or weight(lines[0]) <= _MOST * sum(map(weight, lines)):
        return False
    return sum(lines[0].name in map(str, each.sources) for each in by_function) > 1


def line_name(item: Located) -> str:
    """Return the name of an item's group in `by_source`."""
    return "" if item.line is None else str(item.line)


def without_shared_calls(stacks: Iterable[Stack]) -> dict[Stack, Stack]:
    """Map each stack to its path in the tree of `by_stack`, which is never empty."""
    paths: dict[Stack, Stack] = {(): _UNKNOWN}
    for alike in grouped(filter(None, dict.fromkeys(stacks)), lambda stack: stack[0]).values():
        shared = _shared_calls(alike)
        paths.update((stack, stack[shared:]) for stack in alike)
    return paths


def _shared_calls(stacks: list[Stack]) -> int:
    """Count the outer calls that all stacks share and that lead on to a line of the user's."""
    shared = 0
    for depth, calls in enumerate(zip(*stacks, strict=False)):
        if all(call.line for call in calls):
            shared = depth
        if len(set(calls)) > 1:
            break
    return shared


def _function_and_file(item: Located) -> tuple[str, str]:
    call = (item.stack or _UNKNOWN)[-1]
    return call.function, call.file
