"""Names that users pick from a fixed list. A misspelt one must not make a guard find nothing."""

from __future__ import annotations

from collections.abc import Iterable

from hloscope.errors import HloError
from hloscope.wording import did_you_mean, listing


def one_of(choices: Iterable[str], name: str, what: str) -> str:
    """Return `name` if it is among the choices, or raise an `HloError` that offers the nearest."""
    names = [str(choice) for choice in choices]
    if name in names:
        return name
    advice = did_you_mean(str(name), names, prefix="") or f" Choose {listing(names, 'or', 12)}."
    raise HloError(f"{name!r} is not {what}.{advice}")
