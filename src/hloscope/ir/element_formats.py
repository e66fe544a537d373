"""The numbers that each element type can hold, and how other numbers round to them."""

from __future__ import annotations

import math
import sys
from typing import Final, NamedTuple

from hloscope.ir.shape import ELEMENT_BITS


class FloatFormat(NamedTuple):
    """A binary floating-point type. `min_exponent` is that of its least normal number."""

    mantissa_bits: int
    min_exponent: int
    largest: float
    has_nan_payloads: bool = False
    saturates: bool = False
    has_negative_zero: bool = True
    is_positive: bool = False


FLOAT_FORMATS: Final = {
    "f64": FloatFormat(52, -1022, sys.float_info.max, has_nan_payloads=True),
    "f32": FloatFormat(23, -126, 3.4028234663852886e38, has_nan_payloads=True),
    "bf16": FloatFormat(7, -126, 3.3895313892515355e38, has_nan_payloads=True),
    "f16": FloatFormat(10, -14, 65504.0, has_nan_payloads=True),
    "f8e5m2": FloatFormat(2, -14, 57344.0, has_nan_payloads=True),
    "f8e4m3": FloatFormat(3, -6, 240.0, has_nan_payloads=True),
    "f8e3m4": FloatFormat(4, -2, 15.5, has_nan_payloads=True),
    "f8e4m3fn": FloatFormat(3, -6, 448.0),
    "f8e4m3fnuz": FloatFormat(3, -7, 240.0, has_negative_zero=False),
    "f8e4m3b11fnuz": FloatFormat(3, -10, 30.0, has_negative_zero=False),
    "f8e5m2fnuz": FloatFormat(2, -15, 57344.0, has_negative_zero=False),
    "f8e8m0fnu": FloatFormat(0, -127, 1.7014118346046923e38, is_positive=True),
    "f6e3m2fn": FloatFormat(2, -2, 28.0, saturates=True),
    "f6e2m3fn": FloatFormat(3, 0, 7.5, saturates=True),
    "f4e2m1fn": FloatFormat(1, 0, 6.0, saturates=True),
}

COMPLEX_PARTS: Final = {"c64": "f32", "c128": "f64"}
"""The type of the real and imaginary parts of each complex type."""


def is_integer(element_type: str) -> bool:
    """Return whether this is a signed or an unsigned integer type. `pred` is neither."""
    return element_type.startswith(("s", "u"))


def integer_range(element_type: str) -> tuple[int, int]:
    """Return the least and greatest value of an integer type or `pred`."""
    bits = ELEMENT_BITS[element_type]
    if element_type.startswith("s"):
        return -(1 << (bits - 1)), (1 << (bits - 1)) - 1
    return 0, 1 if element_type == "pred" else (1 << bits) - 1


def rounded(value: float, form: FloatFormat) -> float:
    """Round to the nearest number of the format, with ties to even.

    A value beyond the format's range becomes an infinity, or its largest number if it
    saturates.
    """
    size = abs(value)
    if size < 2 * form.largest:
        step = max(math.frexp(size)[1] - 1, form.min_exponent) - form.mantissa_bits
        size = math.ldexp(float(round(math.ldexp(size, -step))), step)
    if size > form.largest:
        size = form.largest if form.saturates else math.inf
    return math.copysign(size, value) if size or form.has_negative_zero else 0.0
