"""Sizes and counts of operations, as people and XLA write them."""

from __future__ import annotations

import re
from fractions import Fraction

from hloscope.errors import HloError

_NUMBER = r"(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(e\d{1,2})? *"
_SIZE = re.compile(rf"{_NUMBER}(?:([kmgtp])(i?))?(b?)", re.ASCII)
_FLOPS = re.compile(rf"{_NUMBER}([kmgtp]|e(?=flop))?(?:flops?(?:/s)?)?", re.ASCII)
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


def _tidy(number: str | float) -> str:
    return str(number).strip().lower().replace("_", "").replace("e+", "e")
