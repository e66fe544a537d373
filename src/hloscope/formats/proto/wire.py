"""Walks a message in protobuf's wire format, for the few kinds that a module has thousands of.

The protobuf library decodes quickly, but each field that Python then asks it for costs
several times what walking to that field costs here, compiled.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.formats.proto.fields import FOREIGN_FIELD, Corrupt, decode

# A tag is a field's number times 8, plus one of these kinds.
VARINT: Final = 0
DELIMITED: Final = 2
_FIXED64: Final = 1
_FIXED32: Final = 5

_MOST_TAGS: Final = 1 << 32
_HALF_SIGN_BIT: Final = 1 << 62  # the whole does not fit an `i64`


@final
class Fields:
    """A cursor over the message in `data[start:end]`, which the schema calls `name`.

    `next` moves to a field, which then is `data[start:position]`. `value` is its number if
    it is a varint, and otherwise the position at which its contents start.
    """

    def __init__(self, name: str, data: bytes, start: i64, end: i64) -> None:
        self._name: Final = name
        self._first: Final = start
        self._end: Final = end
        self._kind: i64 = VARINT
        self.data: Final = data
        self.start = start
        self.position = start
        self.value: i64 = 0

    def next(self) -> i64:
        """Move to the next field and return its tag, or 0 after the last."""
        data, end = self.data, self._end
        position = self.start = self.position
        if position >= end:
            return 0
        # Short varints are read in line, which saves a seventh of an uncompiled read.
        tag: i64 = data[position]
        position += 1
        if tag >= 0x80 and position < end and data[position] < 0x80:
            tag += (data[position] - 1) << 7
            position += 1
        elif tag >= 0x80:
            tag = self._varint(position - 1, end)
            position = self.position
        kind = self._kind = tag & 7
        value: i64
        if kind != VARINT and kind != DELIMITED:
            value = 8 if kind == _FIXED64 else 4 if kind == _FIXED32 else -1
        elif position < end and data[position] < 0x80:
            value = data[position]
            position += 1
        else:
            value = self._varint(position, end)
            position = self.position
        if not 8 <= tag < _MOST_TAGS or (kind != VARINT and not 0 <= value <= end - position):
            raise self._damage()
        self.value = value if kind == VARINT else position
        self.position = position if kind == VARINT else position + value
        return tag

    def is_empty(self) -> bool:
        """Return whether the field is an empty string or message."""
        return self._kind != VARINT and self.value == self.position

    def contents(self) -> bytes:
        """Return the contents of a delimited field."""
        return self.data[self.value : self.position]

    def string(self) -> str:
        """Return the text of a delimited field."""
        try:
            return self.contents().decode()
        except UnicodeDecodeError:
            raise self._damage() from None

    def message(self, name: str) -> Fields:
        """Return a cursor over the message in a delimited field."""
        return Fields(name, self.data, self.value, self.position)

    def numbers(self, earlier: list[int]) -> list[int]:
        """Return `earlier` with the field's integers added. An empty list is left as it is.

        A list is packed into one field, or has a field for each integer.
        """
        numbers = earlier or []
        if self._kind == VARINT:
            numbers.append(self.value)
        else:
            end, self.position = self.position, self.value
            while self.position < end:
                numbers.append(self._varint(self.position, end))
        return numbers

    def _varint(self, position: i64, end: i64) -> i64:
        """Return the number at `position`, and move past it."""
        value: i64 = 0
        shift: i64 = 0
        while position < end and shift < 64:
            byte: i64 = self.data[position]
            position += 1
            if shift < 63:
                value |= (byte & 0x7F) << shift
            elif byte & 1:
                value = value - _HALF_SIGN_BIT - _HALF_SIGN_BIT
            if byte < 0x80:
                self.position = position
                return value
            shift += 7
        raise self._damage()

    def _damage(self) -> Corrupt:
        """Return what `decode` says. It accepts one thing more, the obsolete groups."""
        try:
            decode(self._name, self.data[self._first : self._end])
        except Corrupt as damage:
            return damage
        return Corrupt(FOREIGN_FIELD)


def fields_of(name: str, data: bytes) -> Fields:
    """Return a cursor over all of `data`."""
    return Fields(name, data, 0, len(data))
