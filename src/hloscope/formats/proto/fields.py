"""Decodes messages, and writes their simplest fields as HLO text does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from mypy_extensions import mypyc_attr

from hloscope.errors import HloError
from hloscope.formats.proto.schema import Message, message_class
from hloscope.formats.proto.sniff import is_cut_short
from hloscope.ir.syntax.enums import Names
from hloscope.ir.syntax.scanner import Scanner, TextError, quote

FOREIGN_FIELD: Final = "it has a field of a kind that XLA does not use"


@mypyc_attr(native_class=False)  # as for `TextError`
class Corrupt(HloError):
    """A proto that XLA cannot have written. The message completes "the proto is corrupt: "."""


@mypyc_attr(native_class=False)
class CutShort(Corrupt):
    """A message that ends before it should."""


def decode(name: str, data: bytes) -> Message:
    """Decode `data` as the message of this name, or raise `Corrupt` or `CutShort`."""
    try:
        return message_class(name).FromString(data)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        if is_cut_short(data):
            raise CutShort(f"a field of its {name} is unfinished") from None
        raise Corrupt(f"its {name} cannot be decoded") from None


def take_unknown_fields(message: Message) -> dict[str, str]:
    """Remove what the schema lacks from `message`, and return it as attributes.

    Each is named for a field of `message` and holds that field's bytes. A known field
    with an unknown one somewhere inside is among them, and also stays in the message.
    """
    whole: bytes = message.SerializeToString()
    message.DiscardUnknownFields()
    rest: bytes = message.SerializeToString()
    if len(rest) == len(whole):
        return {}
    known = _by_number(rest)
    return {
        f"proto_field_{number}": quoted(data)
        for number, data in sorted(_by_number(whole).items())
        if data and data != known.get(number)
    }


def _by_number(data: bytes) -> dict[int, bytes]:
    """Return the values of a message's fields, with those of a repeated field run together."""
    values: dict[int, list[bytes]] = {}
    fields: Message = UnknownFieldSet(decode("Nothing", data))
    for field in fields:
        if not isinstance(field.data, bytes | int):
            raise Corrupt(FOREIGN_FIELD)
        value = field.data if isinstance(field.data, bytes) else b"%d" % field.data
        values.setdefault(field.field_number, []).append(value)
    return {number: b"".join(parts) for number, parts in values.items()}


def joined(numbers: Iterable[int], separator: str = ",") -> str:
    """Write integers with `separator` between them: `0,1`."""
    return separator.join([str(number) for number in numbers])


def braced(numbers: Iterable[int]) -> str:
    """Write integers as a list in braces: `{0,1}`."""
    return "{" + joined(numbers) + "}"


def enum_name(number: int, names: Names) -> str:
    """Return the name of an enumeration's value. One that is newer than `names` stays a number."""
    return names.get(number) or str(number)


def decoded(data: bytes) -> str:
    """Decode UTF-8. Stray bytes survive as lone surrogates."""
    return data.decode("utf-8", "surrogateescape")


def quoted(data: bytes) -> str:
    """Write bytes as a quoted string, escaped as XLA escapes it."""
    return quote(decoded(data))


def json_or_quoted(data: bytes) -> str:
    """Return the bytes as they are if they are one group in braces, and otherwise as a string."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return quoted(data)
    return text if _is_one_group(text) else quote(text)


def _is_one_group(text: str) -> bool:
    try:
        return text.startswith("{") and Scanner(text).group_end(0) == len(text)
    except TextError:
        return False


def payload_bytes(payload: Message, table: list[bytes]) -> bytes:
    """Return the bytes of a payload, which it holds itself or refers to in the module's `table`."""
    numbers: list[int] = payload.id[:]
    for number in numbers:
        if not 0 <= number < len(table):
            raise Corrupt(f"it refers to payload {number}, of {len(table)}")
        return table[number]
    value: bytes = payload.value
    return value
