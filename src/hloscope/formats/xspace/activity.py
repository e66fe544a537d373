"""What the devices of a profile did, in a form that is the same for every platform."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class ProgramKey(NamedTuple):
    """The program that an event is part of. Either field may be unknown."""

    name: str
    id: int | None

    @property
    def label(self) -> str:
        """The name with the id, as the profile spells it: `jit_step(17)`."""
        return self.name if self.id is None else f"{self.name}({self.id})"


class Operation(NamedTuple):
    """Events that are alike: one `kernel`, run for the instruction named `hlo_op`, if for any."""

    program: ProgramKey | None
    hlo_op: str
    kernel: str


@dataclass(slots=True)
class Events:
    """When an operation ran, in picoseconds. `nested` is the time of the events inside these."""

    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    nested: int = 0

    @property
    def own_time(self) -> int:
        """The time of all the events, less that of the events inside them."""
        return max(sum(self.ends) - sum(self.starts) - self.nested, 0)

    def extend(self, other: Events) -> None:
        """Add the events of `other` to these."""
        self.starts += other.starts
        self.ends += other.ends
        self.nested += other.nested


@dataclass
class Device:
    """One device, such as `GPU:0`. `runs` has a number for each execution, where those show."""

    name: str
    platform: str
    operations: dict[Operation, Events] = field(default_factory=lambda: defaultdict(Events))
    runs: dict[ProgramKey, set[int]] = field(default_factory=lambda: defaultdict(set))


class Nesting:
    """Finds the events of one thread that lie inside others, as a loop's body does in the loop."""

    def __init__(self) -> None:
        self._open: list[tuple[int, Events]] = []

    def add(self, events: Events, start: int, end: int) -> None:
        """Record an event. Those that start first, and of those the longest, must come first."""
        while self._open and self._open[-1][0] < end:
            self._open.pop()
        if self._open:
            self._open[-1][1].nested += end - start
        self._open.append((end, events))
        events.starts.append(start)
        events.ends.append(end)
