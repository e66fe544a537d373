"""Tells that a text has no out-of-memory error, far more quickly than reading it would."""

from __future__ import annotations

from typing import Final

_SIGNS: Final = (
    "ut of",
    "Size:",
    "exceed",
    "Scoped",
    "Used ",
    "Attempting",
    "Failed to",
    "OOM",
    "usage >=",
    "Largest",
    "XLA label",
)


def has_sign(text: str) -> bool:
    """Return whether the text has any of a few words, one of which is in every error."""
    return any(sign in text for sign in _SIGNS)
