"""Recognises an HLO proto from its first bytes, without the protobuf library.

Protos carry no signature. But XLA writes fields in the order of their numbers,
so a module opens with its name, the entry's name, and a computation whose own name
is followed by an instruction. Every container holds the module in its first field.
"""

from __future__ import annotations

from typing import Final, NamedTuple

_FIRST: Final = 0x0A  # the tags of the length-delimited fields 1, 2 and 3
_SECOND: Final = 0x12
_THIRD: Final = 0x1A
_MOST_CONTAINERS: Final = 2
_LONGEST_VARINT: Final = 10
_NAME_SAMPLE: Final = 256


class Envelope(NamedTuple):
    """How a module is wrapped.

    `depth` is 0 for an `HloModuleProto`, 1 for an `HloProto` or `HloUnoptimizedSnapshot`,
    and 2 for an `HloSnapshot`. The outermost message is `data[start:stop]`.
    """

    depth: int
    start: int
    stop: int


def looks_like_proto(data: bytes) -> bool:
    """Return whether `data` begins as an HLO proto does. The rest may be missing."""
    return find_envelope(data) is not None


def find_envelope(data: bytes) -> Envelope | None:
    """Return the wrapping of the module in `data`, or `None` if there seems to be no module."""
    position = 0
    for depth in range(_MOST_CONTAINERS + 1):
        if _opens_module(data, position):
            return Envelope(depth, 0, len(data))
        if _tag(data, position) != _FIRST:
            break
        position = _varint(data, position + 1)[1]
    # XLA dumps an unoptimized snapshot as its length, the message, and then the arguments.
    length, start = _varint(data, 0)
    if _tag(data, start) == _FIRST and _opens_module(data, _varint(data, start + 1)[1]):
        return Envelope(1, start, start + length)
    return None


def is_cut_short(data: bytes) -> bool:
    """Return whether the message's last field runs past the end of `data`."""
    position = 0
    while position < len(data):
        tag, position = _varint(data, position)
        if tag & 7 not in (0, 2):
            return False
        value, position = _varint(data, position)
        if tag & 7 == 2:
            position += value
    return position > len(data)


def _opens_module(data: bytes, start: int) -> bool:
    position = _after_name(data, start, _FIRST)
    if position < 0 or _tag(data, position) not in (_SECOND, _THIRD):
        return False
    position = _after_name(data, position, _SECOND)
    for tag in (_THIRD, _SECOND):  # into a computation, then into its first instruction
        if position >= len(data):
            return _tag(data, start) == _FIRST
        if position < 0 or data[position] != tag:
            return False
        position = _after_name(data, _varint(data, position + 1)[1], _FIRST)
    return position >= len(data) or (position >= 0 and data[position] == _SECOND)


def _after_name(data: bytes, position: int, tag: int) -> int:
    """Return where the name with this tag ends, or -1 if that field holds something else.

    If the next field has another tag, `position` is returned as it is.
    """
    if _tag(data, position) != tag:
        return position
    length, start = _varint(data, position + 1)
    sample = data[start : start + min(length, _NAME_SAMPLE)]
    return start + length if min(sample, default=0x20) >= 0x20 else -1


def _tag(data: bytes, position: int) -> int:
    return data[position] if position < len(data) else -1


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Return a number and where it ends, which is past the end of `data` if it is unfinished."""
    value = 0
    for count, byte in enumerate(data[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    return value, len(data) + 1
