"""Writes the elements of a `LiteralProto` as text that reads back to the same bits."""

from __future__ import annotations

import functools
import math
import struct
from typing import Final

from hloscope.formats.proto.schema import Message
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS
from hloscope.ir.shape import ELEMENT_BITS

_UNSIGNED_CODES: Final = {1: "B", 2: "H", 4: "I", 8: "Q"}
_SINGLE: Final = struct.Struct("<f")


def element_count(literal: Message, element_type: str) -> float:
    """Count the elements in the proto. The count is fractional if the last one is unfinished."""
    stored = getattr(literal, f"{element_type}s")
    return len(stored) / _width(element_type) if isinstance(stored, bytes) else len(stored)


def element_texts(literal: Message, element_type: str) -> list[str]:
    """Return the elements in the order in which they are stored. A `pred` is 0 or 1."""
    stored = getattr(literal, f"{element_type}s")
    if not isinstance(stored, bytes):
        return [str(number) for number in stored]
    if element_type in COMPLEX_PARTS:
        parts = _texts(stored, COMPLEX_PARTS[element_type])
        return [f"({re}, {im})" for re, im in zip(parts[::2], parts[1::2], strict=True)]
    return _texts(stored, element_type)


def _width(element_type: str) -> int:
    """Return the bytes that one element takes, which is at least one."""
    return max(ELEMENT_BITS[element_type] // 8, 1)


def _texts(data: bytes, element_type: str) -> list[str]:
    width = _width(element_type)
    patterns = struct.unpack(f"<{len(data) // width}{_UNSIGNED_CODES[width]}", data)
    write = _float_text if element_type in FLOAT_FORMATS else _integer_text
    texts = {bits: write(bits, element_type) for bits in set(patterns)}
    return [texts[bits] for bits in patterns]


def _integer_text(bits: int, element_type: str) -> str:
    if element_type == "pred":
        return "1" if bits else "0"
    span = 1 << ELEMENT_BITS[element_type]
    value = bits % span
    return str(value - span if element_type[0] == "s" and 2 * value >= span else value)


def _float_text(bits: int, element_type: str) -> str:
    form = FLOAT_FORMATS[element_type]
    sign_bit = 1 << (ELEMENT_BITS[element_type] - (0 if form.is_positive else 1))
    sign = "-" if bits & sign_bit else ""
    if bits == sign_bit and not form.has_negative_zero:
        return "-nan"
    leading_bit = 1 << form.mantissa_bits
    exponent, mantissa = divmod(bits & (sign_bit - 1), leading_bit)
    if form.has_nan_payloads and exponent == sign_bit // leading_bit - 1:
        payload = "" if 2 * mantissa == leading_bit else f"({mantissa:#x})"
        return f"{sign}nan{payload}" if mantissa else f"{sign}inf"
    if form.is_positive:  # a bare exponent, with no zero
        mantissa = 1
    elif exponent:
        exponent, mantissa = exponent - 1, mantissa + leading_bit
    value = math.ldexp(mantissa, exponent + form.min_exponent - form.mantissa_bits)
    return sign + (_digits(value, element_type) if value <= form.largest else "nan")


def _digits(value: float, element_type: str) -> str:
    """Write a finite number with as many digits as XLA does.

    An f32 or f64 is written short if that is exact. Otherwise it gets every digit that may
    matter.
    """
    if element_type == "f64" and float(short := f"{value:.15g}") == value:
        return short
    if element_type == "f32":
        short = f"{value:.6g}"
        if _SINGLE.pack(float(short)) == _SINGLE.pack(value):
            return short
    return format(value, _exact_format(element_type))


@functools.cache
def _exact_format(element_type: str) -> str:
    return f".{math.ceil((FLOAT_FORMATS[element_type].mantissa_bits + 1) * math.log10(2)) + 1}g"
