"""One plane of a profile, with its tables decoded. Events and stats give their names by id."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from hloscope.formats.proto.schema import Message
from hloscope.formats.xspace.wire import EVENT_METADATA, LINES, STAT_METADATA, STATS, Wire, text

StatValue: TypeAlias = str | int | bytes


class Plane:
    """The rest of the plane that `wire` has begun. Its `lines` are kept undecoded, if wanted."""

    def __init__(self, wire: Wire, end: int, *, wants: Iterable[int]) -> None:
        self.wire = wire
        self.lines: list[bytes] = []
        self.event_metadata: dict[int, Message] = {}
        self.stat_names: dict[int, str] = {}
        self._stats: list[Message] = []
        wanted = {STAT_METADATA, STATS, *wants}
        for number, stop in wire.fields(end):
            if number in wanted:
                self._add(number, wire.take(stop))

    def _add(self, number: int, data: bytes) -> None:
        if number == LINES:
            self.lines.append(data)
        elif number == STATS:
            self._stats.append(self.wire.decoded("XStat", data))
        elif number == EVENT_METADATA:
            entry = self.wire.decoded("XMetadataEntry", data)
            self.event_metadata[entry.key] = entry.value
        else:
            entry = self.wire.decoded("XNameEntry", data)
            self.stat_names[entry.key] = text(entry.value.name)

    @property
    def stats(self) -> dict[str, StatValue]:
        """What the plane says of itself, such as which device it is."""
        return self.named(self._stats)

    def named(self, stats: Iterable[Message]) -> dict[str, StatValue]:
        """Return some stats by name. Those that are fractions read as 0."""
        return {self.stat_names.get(each.metadata_id, ""): self._value(each) for each in stats}

    def _value(self, stat: Message) -> StatValue:
        if stat.ref_value:
            return self.stat_names.get(stat.ref_value, "")
        value: StatValue = text(stat.str_value) or stat.bytes_value
        return value or stat.uint64_value or stat.int64_value
