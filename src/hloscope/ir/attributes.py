"""The attributes of an instruction or module, kept as text until they are read."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Final, TypeAlias, final

from hloscope.errors import HloError
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.scanner import TextError

Decoded: TypeAlias = dict[str, dict[str, Any]]
"""Decoded values, by the attribute's name and then by the value's text."""


@final
class Attributes:
    """A read-only mapping from the names of attributes to their values.

    A value is decoded when it is first read: `dimensions={0,1}` gives `(0, 1)`. An attribute that
    hloscope does not know gives its own text. To change one, use `set_attribute` on the instruction
    or the module. Callees, control edges and metadata are not here: the instruction holds them.
    """

    def __init__(self, texts: dict[str, str], has_unknown: bool = False) -> None:
        self._texts: Final = texts
        self._has_unknown: Final = has_unknown
        # For unknown attributes that name computations: the text around the names.
        self._callee_gaps: dict[str, tuple[str, ...]] = {}
        self._decoded: Decoded = {}  # a reader has all that it makes share one table
        self._printed: tuple[str, str, str] | None = None  # the printer's cache

    def __getitem__(self, key: str) -> Any:
        text = self._texts[key]
        if key in self._callee_gaps:  # it names computations, so it cannot be copied as text
            return text
        try:
            return decode_once(self._decoded, key, text)
        except TextError as error:
            raise HloError(f"cannot read {key}={text[:80]}: {error.cause}") from None

    def __contains__(self, key: object) -> bool:
        return key in self._texts

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attributes) and self._texts == other._texts

    def __hash__(self) -> int:
        return hash(frozenset(self._texts.items()))

    def __repr__(self) -> str:
        return "{" + ", ".join([f"{key}={text}" for key, text in self._texts.items()]) + "}"

    def __reduce__(self) -> tuple[object, ...]:
        return Attributes, (self._texts, self._has_unknown)

    @property
    def has_unknown(self) -> bool:
        """Whether any key is one that hloscope does not know for the opcode."""
        return self._has_unknown

    def get(self, key: str, default: Any = None) -> Any:
        """Return the decoded value, or `default` if the attribute is absent."""
        return self[key] if key in self._texts else default

    def text(self, key: str) -> str | None:
        """Return the value as it is written in HLO, or `None` if the attribute is absent."""
        return self._texts.get(key)

    def keys(self) -> KeysView[str]:
        """Return the names in the order in which they are written, decoding nothing."""
        return self._texts.keys()

    def values(self) -> ValuesView[Any]:
        """Return every value, decoded."""
        return {key: self[key] for key in self._texts}.values()

    def items(self) -> ItemsView[str, Any]:
        """Return every name with its decoded value."""
        return {key: self[key] for key in self._texts}.items()


def decode_once(decoded: Decoded, key: str, text: str) -> Any:
    """Return the value that an attribute's text stands for, and keep it in `decoded`."""
    values = decoded.get(key)
    if values is None:
        values = decoded[key] = {}
    value = values.get(text)
    if value is None:
        value = values[text] = attribute_table.decode(key, text)
    return value


Mapping.register(Attributes)

NO_ATTRIBUTES: Final = Attributes({})
