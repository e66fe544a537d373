"""Sizes as people and XLA write them."""

from __future__ import annotations

import re
from fractions import Fraction

from hloscope.errors import HloError

_SIZE = re.compile(r"(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(e\d{1,2})? *(?:([kmgtp])(i?))?(b?)", re.A)
_PREFIXES = " kmgtp"


def parse_size(size: str | float) -> int:
    """Return a size in bytes. `GB` is decimal, while `GiB` and a bare `G` are binary."""
    match = _SIZE.fullmatch(str(size).strip().lower().replace("_", "").replace("e+", "e"))
    if match is None:
        raise HloError(f"cannot read the size {size!r}: write it as 14GiB, 14GB, 1.5G or 1000")
    number, exponent, prefix, binary, unit = match.groups("")
    base = 1000 if unit and not binary else 1024
    return int(Fraction(number + exponent) * base ** _PREFIXES.index(prefix or " "))
