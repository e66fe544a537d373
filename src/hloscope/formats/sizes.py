"""Sizes, counts of operations and tolerances, as people and XLA write them."""

from __future__ import annotations

import re
from fractions import Fraction

from hloscope.errors import HloError

_DIGITS = r"(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})"
_NUMBER = rf"{_DIGITS}(e\d{{1,2}})? *"
_SIZE = re.compile(rf"{_NUMBER}(?:([kmgtp])(i?))?(b?)", re.ASCII)
_FLOPS = re.compile(rf"{_NUMBER}([kmgtp]|e(?=flop))?(?:flops?(?:/s)?)?", re.ASCII)
_TOLERANCE = re.compile(rf"{_DIGITS}(e-\d\d?)? *(%?)", re.ASCII)
_PREFIXES = " kmgtpe"


def parse_size(size: str | float) -> int:
    """Return a size in bytes. `GB` is decimal, while `GiB` and a bare `G` are binary."""
    match = _SIZE.fullmatch(_tidy(size))
    if match is None:
        raise HloError(f"cannot read the size {size!r}: write it as 14GiB, 14GB, 1.5G or 1000")
    number, exponent, prefix, binary, unit = match.groups("")
    base = 1000 if unit and not binary else 1024
    return int(Fraction(number + exponent) * base ** _PREFIXES.index(prefix or " "))


def parse_flops(count: str | float) -> int:
    """Return a number of operations, or of operations a second. Every prefix is decimal."""
    match = _FLOPS.fullmatch(_tidy(count))
    if match is None:
        raise HloError(f"cannot read the FLOPs {count!r}: write them as 989T, 2.5GFLOP or 1e15")
    number, exponent, prefix = match.groups("")
    return int(Fraction(number + exponent) * 1000 ** _PREFIXES.index(prefix or " "))


def parse_tolerance(tolerance: str | float) -> Fraction:
    """Return `5%` or `0.05` as a fraction. A bare `5` could be either, and is refused."""
    match = _TOLERANCE.fullmatch(_tidy(tolerance))
    if match is None:
        raise HloError(f"cannot read the tolerance {tolerance!r}: write it as 5% or 0.05")
    number, exponent, is_percentage = match.groups("")
    value = Fraction(number + exponent)
    if value >= 1 and not is_percentage:
        raise HloError(
            f"the tolerance {number} is ambiguous: write {number}% for a percentage,"
            " or a fraction below 1"
        )
    return value / 100 if is_percentage else value


def _tidy(number: str | float) -> str:
    return str(number).strip().lower().replace("_", "").replace("e+", "e")
