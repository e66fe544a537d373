"""Read-only views of the IR's private tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation

_Part = TypeVar("_Part")


def _on_remaining(method: Callable[..., Any]) -> Any:
    """Return a method of `tuple` that sees only the remaining parts of each snapshot."""

    def forward(*arguments: object) -> Any:
        return method(*[a.remaining() if isinstance(a, Snapshot) else a for a in arguments])

    return forward


class Snapshot(tuple[_Part, ...]):
    """A tuple of instructions or computations that leaves out any that are later removed.

    A loop over it skips even what the loop itself removes. Its length and items take
    constant time, apart from one pass over it for the first question and after each removal.
    Its owner sets the two functions: a constructor would slow every analysis of many computations.
    """

    is_present: Callable[[_Part], object]
    count_removals: Callable[[], int]
    _removals: int | None = None
    _remaining: tuple[_Part, ...] | None = None

    def remaining(self) -> tuple[_Part, ...]:
        """Return the parts that have not been removed, as a plain tuple."""
        removals = self.count_removals()
        if self._remaining is None or removals != self._removals:
            self._remaining = tuple(iter(self))
            self._removals = removals
        return self._remaining

    def __iter__(self) -> Iterator[_Part]:
        parts = self if self._remaining is None else self._remaining
        return filter(self.is_present, tuple.__iter__(parts))

    def __reversed__(self) -> Iterator[_Part]:
        return filter(self.is_present, reversed(self.remaining()))

    def __len__(self) -> int:
        return len(self.remaining())

    def __getitem__(self, index: Any) -> Any:
        return self.remaining()[index]

    def __radd__(self, other: tuple[Any, ...]) -> tuple[Any, ...]:
        return other + self.remaining() if isinstance(other, tuple) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self.remaining(),)

    __add__ = _on_remaining(tuple.__add__)
    __contains__ = _on_remaining(tuple.__contains__)
    __eq__ = _on_remaining(tuple.__eq__)
    __hash__ = _on_remaining(tuple.__hash__)
    __mul__ = __rmul__ = _on_remaining(tuple.__mul__)
    __ne__ = _on_remaining(tuple.__ne__)
    __repr__ = _on_remaining(tuple.__repr__)
    count = _on_remaining(tuple.count)
    index = _on_remaining(tuple.index)


class CallCounts(Mapping["Computation", int]):
    """How many references each neighbouring computation has, in the module's order.

    It is a live view, which follows edits.
    """

    __slots__ = ("_counts",)

    def __init__(self, counts: dict[Computation, int]) -> None:
        self._counts = counts

    def __getitem__(self, computation: Computation) -> int:
        return self._counts[computation]

    def __iter__(self) -> Iterator[Computation]:
        return iter(sorted(self._counts, key=lambda computation: computation.id))

    def __len__(self) -> int:
        return len(self._counts)

    def __repr__(self) -> str:
        return "{" + ", ".join(f"%{key.name}: {count}" for key, count in self.items()) + "}"
