"""Reads an instruction's `metadata={...}` from its text."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Final

from mypy_extensions import i64

from hloscope.errors import HloError
from hloscope.ir.metadata import Metadata
from hloscope.ir.syntax.scanner import CLOSE_BRACE, COMMA, EQUALS, QUOTE, Scanner, TextError
from hloscope.wording import did_you_mean

_EMPTY: Final = Metadata()

_FIELDS: Final[tuple[str, ...]] = Metadata._fields
_WORDS: Final[tuple[bytes, ...]] = tuple([field.encode() for field in _FIELDS])
_DEFAULTS: Final[list[object]] = list(_EMPTY)
_OP_NAME: Final = '{op_name="'
_FRAME_ID: Final = " stack_frame_id="


@lru_cache(maxsize=4096)
def parse_metadata(text: str) -> Metadata:
    """Decode text such as `{op_name="f/add"}`. Fields that hloscope does not know are skipped."""
    if not text:
        return _EMPTY
    values: list[Any] = list(_EMPTY)
    scanner = Scanner(text)
    try:
        scanner.expect("{")
        while not scanner.accept_code(CLOSE_BRACE):
            place = scanner.accept_one_of(_WORDS)
            if place < 0:
                scanner.word("a metadata field")
            scanner.expect("=")
            if place < 0:
                scanner.position = scanner.value_end(scanner.position)
            else:
                values[place] = _field(scanner, place)
            scanner.accept_code(COMMA)
    except TextError as error:
        raise HloError(f"cannot read metadata={text[:80]}: {error.cause}") from None
    return Metadata._make(values)


def op_name_in(text: str) -> str:
    """Return `parse_metadata(text).op_name`, without decoding the rest if it is first."""
    if text.startswith(_OP_NAME):
        end = text.find('"', len(_OP_NAME))
        name = text[len(_OP_NAME) : end]
        if "\\" not in name and text.find("op_name", end) < 0:
            return name
    return parse_metadata(text).op_name if "op_name" in text else ""


def frame_id_in(text: str) -> int:
    """Return `parse_metadata(text).stack_frame_id`, without decoding the rest if it is last."""
    start: i64 = text.rfind(_FRAME_ID)
    if start < 0:
        return parse_metadata(text).stack_frame_id if "stack_frame_id" in text else 0
    digits = text[start + len(_FRAME_ID) : -1]
    is_last = digits.isascii() and digits.isdigit() and len(digits) < 10
    return int(digits) if is_last else parse_metadata(text).stack_frame_id


def check_metadata(text: str, allows_newer: bool = False) -> None:
    """Raise `TextError` unless XLA would read this. It decodes no more than it must.

    With `allows_newer`, a field that hloscope does not know may have any value.
    """
    scanner = Scanner(text)
    has_escapes = "\\" in text
    seen: i64 = 0
    scanner.expect("{")
    while not scanner.accept_code(CLOSE_BRACE):
        start = scanner.position
        place = scanner.accept_one_of(_WORDS)
        key = _FIELDS[place] if place >= 0 else scanner.word("a metadata field")
        if place >= 0:
            if seen >> place & 1:
                raise TextError(f"the field '{key}' is given twice", start, len(key))
            seen |= 1 << place
        elif not allows_newer:
            advice = did_you_mean(key, _FIELDS, prefix="")
            raise TextError(f"metadata has no field '{key}'.{advice}", start, len(key))
        if not scanner.accept_code(EQUALS):
            raise scanner.expected("'='")
        if place < 0:
            scanner.position = scanner.value_end(scanner.position)
        elif isinstance(_DEFAULTS[place], str) and not has_escapes and scanner.peek() == QUOTE:
            scanner.position = scanner.string_end(scanner.position)
        else:
            _field(scanner, place)
        scanner.accept_code(COMMA)
    scanner.expect_end()


def _field(scanner: Scanner, place: i64) -> object:
    default = _DEFAULTS[place]
    if isinstance(default, str):
        return scanner.string()
    return scanner.integer() if isinstance(default, int) else scanner.integers()
