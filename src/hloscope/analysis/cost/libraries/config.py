"""Reads single fields of a `backend_config`.

A config is JSON, a text proto or an MLIR dictionary, may hold JSON inside a string, and may
embed megabytes of kernel. A field is spelled much alike in all of these, so it is searched for.
"""

from __future__ import annotations

import re

from hloscope.analysis.cost.figures import UncountableError
from hloscope.ir.instruction import Instruction


class Config:
    """The config of one custom call. Names are in snake case, and match camel case too."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __bool__(self) -> bool:
        return bool(self._text)

    @classmethod
    def of(cls, call: Instruction) -> Config:
        """Return a call's config, which is empty if the dump leaves it out."""
        return cls(call.attributes.get("backend_config", "").replace("\\22", '"'))

    def after(self, name: str) -> Config:
        """Return the part that follows a field's name, in which its own fields come first."""
        return Config(self._value(name, "(?s:.*)"))

    def word(self, name: str) -> str:
        """Return the first value of a scalar field as text, or "" if there is none."""
        return self._value(name, r"-?\w+")

    def number(self, name: str, default: int | None = None) -> int:
        """Return an integer field. Without a `default`, it must be there."""
        digits = self._value(name, r"-?\d{1,40}(?:\.\d{0,40})?(?:e\+?\d{1,2})?")
        if digits:
            return int(digits) if digits.lstrip("-").isdecimal() else round(float(digits))
        if default is None:
            raise UncountableError(f"no {name} in its backend_config")
        return default

    def numbers(self, name: str) -> list[int] | None:
        """Return a list of integers, or `None` if the field is absent."""
        items = self._value(name, r"\[[^\]]{0,1000}\]")
        return [int(each) for each in re.findall(r"\d{1,40}", items)] if items else None

    def _value(self, name: str, pattern: str) -> str:
        key = name.replace("_", "_?")
        match = re.search(rf'\b{key}[\\"]*\s*[:=][\s\\"]*({pattern})', self._text, re.IGNORECASE)
        return match[1] if match else ""
