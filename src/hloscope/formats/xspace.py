"""Reads the programs out of a profile: the `XSpace` in an `.xplane.pb`.

A profile is a list of planes. Nearly all its bytes are the events of devices and threads,
and the plane `/host:metadata` has the `HloProto` of each program. The protobuf library would
decode every event, so the fields are walked here, and those that are not wanted are skipped
unread. Their numbers are those of XLA's `xplane.proto`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from hloscope.errors import ParseError
from hloscope.formats.files import streams
from hloscope.formats.files.stored import StoredFile

_PLANES = 1  # of an XSpace
_NAME = 2  # of an XPlane, an XLine, an XEventMetadata and an XStatMetadata
_LINES, _EVENT_METADATA, _STAT_METADATA = 3, 4, 5  # of an XPlane
_STATS = 5  # of an XEventMetadata
_METADATA_ID, _BYTES_VALUE = 1, 6  # of an XStat
_KEY, _VALUE = 1, 2  # of an entry in a map

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10

_METADATA_PLANE = "/host:metadata"
_HOST_PLANE = "/host:CPU"
_DEVICE_PLANES = {"/device:GPU:": "gpu", "/device:TPU:": "tpu"}
_CPU_THREADS = ("tf_XLAEigen", "tf_XLAPjRtCpuClient", "tf_XLATfrtCpuClient")
_HLO_STAT = "hlo proto"
_NAME_AND_ID = re.compile(r"(.*)\((\d{1,20})\)")


class Program(NamedTuple):
    """One compiled program. Events name it by its `label`, such as `jit_step(17)`."""

    label: str
    name: str
    id: int | None
    proto: bytes


class Profile(NamedTuple):
    """The programs of one host by id, and their platform if work was traced on just one."""

    programs: list[Program]
    platform: str | None


def read_profile(file: StoredFile) -> Profile:
    """Return the programs in a profile. The time does not depend on the number of events."""
    programs: list[Program] = []
    platforms: set[str] = set()
    with streams.reading(file.name), file.open() as stored:
        wire = _Wire(streams.decompressing(stored), file.name)
        for number, end in wire.fields(None):
            if number != _PLANES:
                continue
            name = wire.name(end)
            if name == _METADATA_PLANE:
                programs += _programs(wire, end)
            elif name == _HOST_PLANE:
                threads = [wire.name(stop) for each, stop in wire.fields(end) if each == _LINES]
                platforms |= {"cpu" for each in threads if each.startswith(_CPU_THREADS)}
            platforms |= {each for mark, each in _DEVICE_PLANES.items() if name.startswith(mark)}
    programs.sort(key=lambda each: (each.id or 0, each.label))
    return Profile(programs, platforms.pop() if len(platforms) == 1 else None)


def _programs(wire: _Wire, end: int) -> Iterator[Program]:
    """Read the rest of the metadata plane, where each program is the metadata of an event."""
    stat_names: dict[int, str] = {}
    stats: list[tuple[str, int, bytes]] = []
    for table, entry_end in wire.fields(end):
        if table not in (_EVENT_METADATA, _STAT_METADATA):
            continue
        key = 0
        for number, value in wire.fields(entry_end):
            if number == _KEY:
                key = value
            elif number == _VALUE and table == _STAT_METADATA:
                stat_names[key] = wire.name(value)
            elif number == _VALUE:
                label = wire.name(value)
                stats += [(label, *_stat(wire, e)) for n, e in wire.fields(value) if n == _STATS]
    for label, stat, data in stats:
        if data and stat_names.get(stat, "").lower() == _HLO_STAT:
            parts = _NAME_AND_ID.fullmatch(label)
            name, program_id = (parts[1], int(parts[2])) if parts else (label, None)
            yield Program(label, name, program_id, data)


def _stat(wire: _Wire, end: int) -> tuple[int, bytes]:
    """Return which stat this is, and its value if that is bytes."""
    stat, data = 0, b""
    for number, value in wire.fields(end):
        if number == _METADATA_ID:
            stat = value
        elif number == _BYTES_VALUE:
            data = wire.take(value)
    return stat, data


class _Wire:
    """A stream in protobuf's wire format. It only moves forwards, as decompressors do best."""

    def __init__(self, stream: IO[bytes], file: str | None) -> None:
        self._stream = stream
        self._file = file
        self._position = 0
        self._taken = 0

    def fields(self, end: int | None) -> Iterator[tuple[int, int]]:
        """Yield the number and value of each field up to the position `end`, or to the last.

        The value of a string or a message is the position at which it ends. Whatever the
        caller has not read of it by the next field is skipped.
        """
        while end is None or self._position < end:
            first = self._stream.read(1)
            if not first and end is None:
                return
            number, kind = divmod(self._varint(first), 8)
            if kind == _VARINT:
                yield number, self._varint(self._stream.read(1))
                continue
            if not number or (kind != _DELIMITED and kind not in _FIXED_SIZES):
                raise self._error("damaged")
            size = _FIXED_SIZES.get(kind) or self._varint(self._stream.read(1))
            stop = self._position + size
            if end is not None and stop > end:
                raise self._error("damaged")
            streams.check_size(stop, self._file, streams.TOTAL_TIMES_LIMIT)
            if kind == _DELIMITED:
                yield number, stop
            self._skip_to(stop)

    def name(self, end: int) -> str:
        """Read a message as far as its name, which only its id comes before."""
        stop = next((value for number, value in self.fields(end) if number == _NAME), None)
        return "" if stop is None else self.take(stop).decode(errors="replace")

    def take(self, end: int) -> bytes:
        """Return the bytes up to the position `end`."""
        size = end - self._position
        if size < 0:
            raise self._error("damaged")
        self._taken += size
        streams.check_size(self._taken, self._file)
        data = self._stream.read(size)
        if len(data) < size:
            raise self._error("cut short")
        self._position = end
        return data

    def _skip_to(self, end: int) -> None:
        if end != self._position:  # A file lets one seek past its end, so the last byte is read.
            if end > self._position:
                self._position = end - 1
                self._stream.seek(self._position)
            self.take(end)

    def _varint(self, byte: bytes) -> int:
        """Return the number that starts with `byte`, which was just read."""
        value = 0
        for count in range(_LONGEST_VARINT):
            if not byte:
                raise self._error("cut short")
            self._position += 1
            value |= (byte[0] & 0x7F) << 7 * count
            if byte[0] < 0x80:
                return value
            byte = self._stream.read(1)
        raise self._error("damaged")

    def _error(self, state: str) -> ParseError:
        return ParseError(f"this profile is {state}; copy it again", self._file)
