"""Decodes the lines of a plane into events, a few thousand at a time to spare memory."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple, TypeAlias

from hloscope.formats.proto.schema import Message, message_class
from hloscope.formats.xspace.activity import Operation, ProgramKey
from hloscope.formats.xspace.planes import Plane, StatValue
from hloscope.formats.xspace.wire import text

_BATCH = 4096
_NAMING_STATS = ("hlo_op", "hlo_module", "program_id", "device_ordinal")


class Kind(NamedTuple):
    """What alike events share: their names, and the stats of their metadata and that name them."""

    name: str
    display_name: str
    stats: dict[str, StatValue]

    def operation(self) -> Operation:
        """Return the operation that the stats name. Of nested annotations, the last is meant."""
        name, number = self._text("hlo_module"), self.stats.get("program_id")
        program = ProgramKey(name, number % 2**64 if isinstance(number, int) else None)
        hlo_op = self._text("hlo_op").rpartition("::")[2]
        return Operation(program if name or program.id is not None else None, hlo_op, self.name)

    def _text(self, stat: str) -> str:
        return str(self.stats.get(stat) or "")  # The value of a stat that is empty reads as 0.


Event: TypeAlias = tuple[int, int, int, dict[str, int]]
"""The number of an event's kind, its start and end in picoseconds, and the numbers asked for."""


class Line(NamedTuple):
    """A thread or a stream. Its events can be read once."""

    id: int
    name: str
    events: Iterator[Event]


class LineReader:
    """Reads the lines of one plane. `kinds` grows as events are read.

    `numbers` names the integer stats that differ from event to event, and are wanted.
    """

    def __init__(self, plane: Plane, numbers: Container[str] = ()) -> None:
        self.kinds: list[Kind] = []
        self._plane = plane
        self._kind_numbers: dict[tuple[object, ...], int] = {}
        names = plane.stat_names.items()
        self._naming = {id for id, name in names if name in _NAMING_STATS}
        self._numbers = {id: name for id, name in names if name in numbers}

    def lines(self) -> Iterator[Line]:
        """Yield each line, and free its bytes."""
        pending = self._plane.lines
        pending.reverse()
        while pending:
            line = self._plane.wire.decoded("XLine", pending.pop())
            yield Line(line.id, text(line.name), self._events(line))

    def _events(self, line: Message) -> Iterator[Event]:
        base, stored = 1000 * line.timestamp_ns, line.events
        naming, numbers, known = self._naming, self._numbers, self._kind_numbers
        for first in range(0, len(stored), _BATCH):
            batch = message_class("XLine")(events=stored[first : first + _BATCH])
            for event in self._plane.wire.decoded("XEvents", batch.SerializeToString()).events:
                parts: list[object] = [event.metadata_id]
                found = {}
                for stat in event.stats[:]:  # a list is quicker to loop over
                    id = stat.metadata_id
                    if id in naming:
                        parts += id, stat.ref_value or stat.str_value or _number(stat)
                    elif id in numbers:
                        found[numbers[id]] = _number(stat)
                key = tuple(parts)
                if key not in known:
                    known[key] = self._add_kind(event)
                start, duration = base + event.offset_ps, event.duration_ps
                if duration < 0:
                    raise self._plane.wire.error("damaged")
                yield known[key], start, start + duration, found

    def _add_kind(self, event: Message) -> int:
        plane = self._plane
        metadata = plane.event_metadata.get(event.metadata_id, message_class("XMetadata")())
        stats = plane.named([*metadata.stats, *event.stats])
        self.kinds.append(Kind(text(metadata.name), text(metadata.display_name), stats))
        return len(self.kinds) - 1


def _number(stat: Message) -> int:
    number: int = stat.uint64_value or stat.int64_value
    return number
