"""`Changes`: what every pass returns, where XLA's passes return one boolean."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Action: TypeAlias = Literal[
    "added", "removed", "replaced", "cloned", "inlined", "narrowed", "reordered", "hoisted"
]


@dataclass(frozen=True, slots=True)
class Change:
    """One edit that a pass made.

    Attributes:
        action: What was done, such as `"removed"`.
        name: The name that the instruction or computation had at the time.
        detail: Any further words on what was done, such as `with %x`.
    """

    action: Action
    name: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.action} %{self.name} {self.detail}".rstrip()


@dataclass(frozen=True, slots=True)
class Skip:
    """Something that a pass left alone, since the result would be invalid or lose meaning.

    `name` is that of the instruction, computation or module, and `reason` is a phrase.
    """

    name: str
    reason: str

    def __str__(self) -> str:
        return f"left %{self.name} alone: {self.reason}"


@dataclass(frozen=True, slots=True)
class Changes:
    """What a pass changed and what it left alone. It is true if the module changed.

    It holds names and no IR objects, so it can be pickled and later edits do not affect it.

    Attributes:
        changed: The edits, in the order in which they were made.
        skipped: What the pass would have changed but could not, each with the reason.
    """

    changed: tuple[Change, ...] = ()
    skipped: tuple[Skip, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changed)

    def __str__(self) -> str:
        return "\n".join(map(str, (*self.changed, *self.skipped))) or "no changes"


class Log:
    """The record that a pass keeps while it runs, from which it makes its `Changes`."""

    def __init__(self) -> None:
        self._changed: list[Change] = []
        self._skipped: dict[Skip, None] = {}

    def change(self, action: Action, name: str, detail: str = "") -> None:
        """Record an edit of the instruction or computation `name`."""
        self._changed.append(Change(action, name, detail))

    def skip(self, name: str, reason: str) -> None:
        """Record that `name` was left alone. The same name and reason are recorded only once."""
        self._skipped[Skip(name, reason)] = None

    def result(self) -> Changes:
        """Return everything recorded so far, in order."""
        return Changes(tuple(self._changed), tuple(self._skipped))
