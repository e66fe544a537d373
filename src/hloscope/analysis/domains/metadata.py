"""What a `domain` instruction says about its two sides: XLA's `DomainMetadata`.

Metadata is kept in the instruction as text, so a kind of the user's own survives cloning, pickling
and printing like any other attribute. This file is never compiled, since users subclass its
classes.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar, Final

from hloscope.errors import EditError, HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.instruction import Instruction
from hloscope.ir.sharding import Sharding
from hloscope.ir.syntax.scanner import quote

_KINDS: Final[dict[str, type[DomainMetadata]]] = {}


class DomainMetadata:
    """The description of one side of a boundary: a kind, and a rule for equality.

    To add a kind, subclass this and set `kind`. Two sides of one kind are equal if their `key()`
    is, which by default is their text. A subclass with a constructor of its own must override
    `__str__` and `from_text` to match.

    Attributes:
        kind: The name that the `domain` attribute gives this kind of boundary.
        text: What the attribute says of this side.
    """

    kind: ClassVar[str] = ""

    def __init__(self, text: str = "") -> None:
        self.text = text

    def __init_subclass__(cls) -> None:
        if "kind" in cls.__dict__:
            _KINDS[cls.kind] = cls

    @classmethod
    def from_text(cls, text: str) -> DomainMetadata:
        """Return the metadata whose `str()` is `text`."""
        return cls(text)

    def key(self) -> Hashable:
        """Return the value that decides equality among the metadata of one kind."""
        return str(self)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DomainMetadata):
            return False
        return self.kind == other.kind and self.key() == other.key()

    def __hash__(self) -> int:
        return hash((self.kind, self.key()))


class ShardingMetadata(DomainMetadata):
    """The built-in kind, `sharding`. A tuple sharding whose leaves are alike equals that leaf.

    Attributes:
        sharding: The sharding on this side of the boundary, or `None` if there is none.
    """

    kind: ClassVar[str] = "sharding"

    def __init__(self, sharding: Sharding | None = None) -> None:
        # XLA writes "no sharding" as `{}`, which reads back as an empty tuple.
        is_empty = sharding is not None and sharding.kind == "tuple" and not sharding.elements
        self.sharding: Sharding | None = None if is_empty else sharding
        self._key = None if sharding is None or is_empty else sharding.single or sharding
        self.text: str = "{}" if sharding is None else str(sharding)

    @classmethod
    def from_text(cls, text: str) -> DomainMetadata:
        """Return the metadata of a sharding that is written as in HLO, such as `{replicated}`."""
        return cls(Attributes({"sharding": text})["sharding"])

    def key(self) -> Hashable:
        """Return the sharding, or its single leaf, or `None` if there is no sharding."""
        return self._key


class _UndefinedKind(DomainMetadata):
    """A kind that no class in this process defines. Its sides compare as text."""

    def __init__(self, kind: str, text: str) -> None:
        self.__dict__["kind"] = kind
        self.text = text


def sides_of(boundary: Instruction) -> tuple[DomainMetadata, DomainMetadata]:
    """Return the metadata of a `domain` instruction's operand side, and that of its user side."""
    sides = boundary.attributes.get("domain")
    if sides is None:
        raise HloError(f"%{boundary.name} has no attribute 'domain' to say what its sides are")
    return _parse_side(sides.kind, sides.exit), _parse_side(sides.kind, sides.entry)


def _parse_side(kind: str, value: Sharding | str) -> DomainMetadata:
    if isinstance(value, Sharding):
        return ShardingMetadata(value)
    return _KINDS[kind].from_text(value) if kind in _KINDS else _UndefinedKind(kind, value)


def add_domain(
    operand: Instruction,
    *,
    operand_side: DomainMetadata,
    user_side: DomainMetadata,
    name: str | None = None,
    before: Instruction | None = None,
) -> Instruction:
    """Add a `domain` instruction that reads `operand`, and return it. It has no users yet."""
    kind = user_side.kind
    if not kind or operand_side.kind != kind:
        raise EditError(
            f"cannot add a domain after %{operand.name}: its sides need one kind, "
            f"but have '{operand_side.kind}' and '{kind}'"
        )
    text = f"{{kind={quote(kind)}, entry={_side_text(user_side)}, exit={_side_text(operand_side)}}}"
    return operand.parent.add(
        "domain", operand.shape, [operand], name=name, attributes={"domain": text}, before=before
    )


def _side_text(side: DomainMetadata) -> str:
    """Return one side as the `domain` attribute writes it."""
    return str(side) if isinstance(side, ShardingMetadata) else quote(str(side))
