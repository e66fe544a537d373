"""Walks the planes of a profile, and skips unread whatever is not wanted.

Nearly all of a profile's bytes are the events of devices and threads. The protobuf library would
decode every one at once, so the outer fields are walked here. Their numbers are those of XLA's
`xplane.proto`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from google.protobuf.message import DecodeError

from hloscope.errors import ParseError
from hloscope.formats.files import streams
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.proto.schema import Message, message_class

LINES, EVENT_METADATA, STAT_METADATA, STATS = 3, 4, 5, 6
"""The fields of an XPlane."""

HOST_PLANE = "/host:CPU"
DEVICE_PLANES = {"/device:GPU:": "gpu", "/device:TPU:": "tpu"}
"""The platform of a plane, by the start of its name."""

_PLANES = 1  # of an XSpace
_NAME = 2  # of an XPlane and an XLine

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10


@contextmanager
def open_profile(file: StoredFile) -> Iterator[Wire]:
    """Open a profile, compressed or not. Whatever goes wrong meanwhile names the file."""
    with streams.reading(file.name), file.open() as stored:
        size = stored.seek(0, 2)
        stream = streams.decompressing(stored)
        yield Wire(stream, file.name, size if stream is stored else None)


def text(data: bytes) -> str:
    """Decode a name. Those of threads and kernels need not be UTF-8."""
    return data.decode(errors="replace")


class Wire:
    """A stream in protobuf's wire format. It only moves forwards, as decompressors do best."""

    def __init__(self, stream: IO[bytes], file: str | None, size: int | None) -> None:
        self._stream = stream
        self._size = size
        self._file = file
        self._position = 0
        self._taken = 0

    def planes(self) -> Iterator[tuple[str, int]]:
        """Yield the name of each plane, and the position at which it ends."""
        return ((self.name(end), end) for number, end in self.fields(None) if number == _PLANES)

    def fields(self, end: int | None) -> Iterator[tuple[int, int]]:
        """Yield each string or message up to the position `end`, or up to the last.

        It is given as its field's number and the position at which it ends. Whatever the
        caller has not read of it by the next field is skipped.
        """
        while end is None or self._position < end:
            first = self._stream.read(1)
            if not first and end is None:
                return
            number, kind = divmod(self._varint(first), 8)
            if not number or (kind not in (_VARINT, _DELIMITED) and kind not in _FIXED_SIZES):
                raise self.error("damaged")
            value = _FIXED_SIZES.get(kind) or self._varint(self._stream.read(1))
            stop = self._position + (0 if kind == _VARINT else value)
            if end is not None and stop > end:
                raise self.error("damaged")
            if self._size is not None and stop > self._size:
                raise self.error("cut short")
            streams.check_size(stop, self._file, streams.TOTAL_TIMES_LIMIT)
            if kind == _DELIMITED:
                yield number, stop
            self._skip_to(stop)

    def name(self, end: int) -> str:
        """Read a message as far as its name, which only its id comes before."""
        stop = next((stop for number, stop in self.fields(end) if number == _NAME), None)
        return "" if stop is None else text(self.take(stop))

    def take(self, end: int) -> bytes:
        """Return the bytes up to the position `end`."""
        size = end - self._position
        self._taken += size
        streams.check_size(self._taken, self._file)
        data = self._stream.read(size)
        if len(data) < size:
            raise self.error("cut short")
        self._position = end
        return data

    def decoded(self, kind: str, data: bytes) -> Message:
        """Decode bytes of this stream as one of the messages in `schema`."""
        try:
            return message_class(kind).FromString(data)
        except DecodeError:
            raise self.error("damaged") from None

    def _skip_to(self, end: int) -> None:
        if end > self._position:  # A file lets one seek past its end, so the last byte is read.
            self._position = end - 1
            self._stream.seek(self._position)
            self.take(end)

    def _varint(self, byte: bytes) -> int:
        """Return the number that starts with `byte`, which was just read."""
        value = 0
        for count in range(_LONGEST_VARINT):
            if not byte:
                raise self.error("cut short")
            self._position += 1
            value |= (byte[0] & 0x7F) << 7 * count
            if byte[0] < 0x80:
                return value
            byte = self._stream.read(1)
        raise self.error("damaged")

    def error(self, state: str) -> ParseError:
        """Return the error for a profile that is "damaged" or "cut short"."""
        return ParseError(f"this profile is {state}; copy it again", self._file)
