"""`Changes`: what every pass returns, where XLA's passes return one boolean."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Action: TypeAlias = Literal[
    "added", "removed", "replaced", "cloned", "inlined", "narrowed", "reordered"
]


@dataclass(frozen=True, slots=True)
class Change:
    """One edit. `name` is an instruction's or a computation's, as it was at the time."""

    action: Action
    name: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.action} %{self.name} {self.detail}".rstrip()


@dataclass(frozen=True, slots=True)
class Skip:
    """Something that a pass would have changed, had the result been valid."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"left %{self.name} alone: {self.reason}"


@dataclass(frozen=True, slots=True)
class Changes:
    """What a pass did and what it left alone. True if the module changed.

    It holds names and no IR objects, so it outlives later edits and pickles.
    """

    changed: tuple[Change, ...] = ()
    skipped: tuple[Skip, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changed)

    def __str__(self) -> str:
        return "\n".join(map(str, (*self.changed, *self.skipped))) or "no changes"


class Log:
    """Collects a `Changes` while a pass runs."""

    def __init__(self) -> None:
        self._changed: list[Change] = []
        self._skipped: dict[Skip, None] = {}

    def change(self, action: Action, name: str, detail: str = "") -> None:
        self._changed.append(Change(action, name, detail))

    def skip(self, name: str, reason: str) -> None:
        self._skipped[Skip(name, reason)] = None

    def result(self) -> Changes:
        return Changes(tuple(self._changed), tuple(self._skipped))
