"""Read-only views of the IR's private tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation

_Part = TypeVar("_Part")


class Snapshot(tuple[_Part, ...]):
    """The parts that there were. A loop passes over those that have been removed since."""

    __slots__ = ()
    _owner = attrgetter("_parent")

    def __iter__(self) -> Iterator[_Part]:
        return filter(self._owner, super().__iter__())

    def __reversed__(self) -> Iterator[_Part]:
        return filter(self._owner, self[::-1])


class ComputationSnapshot(Snapshot["Computation"]):
    __slots__ = ()
    _owner = attrgetter("_module")


class CallCounts(Mapping["Computation", int]):
    """References per neighbouring computation, in the module's order. It follows edits."""

    __slots__ = ("_counts",)

    def __init__(self, counts: dict[Computation, int]) -> None:
        self._counts = counts

    def __getitem__(self, computation: Computation) -> int:
        return self._counts[computation]

    def __iter__(self) -> Iterator[Computation]:
        return iter(sorted(self._counts, key=lambda computation: computation._id))

    def __len__(self) -> int:
        return len(self._counts)

    def __repr__(self) -> str:
        return "{" + ", ".join(f"%{key.name}: {count}" for key, count in self.items()) + "}"
