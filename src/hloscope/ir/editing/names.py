"""Unique names, by the rule of XLA's `NameUniquer`."""

from __future__ import annotations

import re
from typing import Final, Generic, TypeVar, final

from librt.vecs import vec
from mypy_extensions import i64

from hloscope.errors import EditError
from hloscope.ir.editing import expect
from hloscope.ir.shape import ELEMENT_BITS
from hloscope.ir.syntax.scanner import (
    DOT,
    MINUS,
    UNDERSCORE,
    ZERO,
    continues_word,
    is_digit,
    starts_word,
)

_Named = TypeVar("_Named")

_MOST_HASHES: Final = 1 << 16  # More would leave the cache, and add to the peak of a large load.

_AS_LETTERS: Final = b"".join([b"a" if continues_word(code) else b" " for code in range(256)])
_NOT_IN_NAME: Final = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9_.-]")
_NUMBERED: Final = re.compile(r"(.+)\.(-?[0-9]{1,18})")


def checked_name(name: object) -> str:
    """Return `name` without its optional `%`. It is an `EditError` if HLO text cannot hold it."""
    bare = expect.one(name, str, "a name").removeprefix("%")
    if not _is_word(bare) or is_reserved(bare):
        raise EditError(
            f"{name!r} is not a legal name: use letters, digits, '_', '.' and '-', "
            "start with a letter or one '_', and avoid the names of element types"
        )
    return bare


def legal_name(name: str) -> str:
    """Return `name`, changed as little as it takes to be a valid name in HLO text."""
    if not _is_word(name):
        return _NOT_IN_NAME.sub("_", name) or "_"
    return name + "_" if name in ELEMENT_BITS else name


def is_reserved(name: str) -> bool:
    """Return whether XLA forbids this name for instructions and computations."""
    if name and ord(name[0]) == UNDERSCORE:
        return name.startswith("__") and not name.startswith("__xla_")
    return name in ELEMENT_BITS


def unreserved(name: str) -> str:
    """Return what XLA calls a computation that is written with this name."""
    if not is_reserved(name):
        return name
    return f"{name}_" if name in ELEMENT_BITS else f"a{name[1:]}"


def _is_word(name: str) -> bool:
    """Return whether HLO text can hold this as a name, in half the time of a regex."""
    is_plain = name.isascii() and name.encode().translate(_AS_LETTERS).isalpha()
    return is_plain and starts_word(ord(name[0]))


def _has_odd_number(name: str) -> bool:
    """Return whether a final number starts with 0 or a minus, so that other names may share it."""
    last: i64 = len(name) - 1
    position = last
    while position > 0 and is_digit(ord(name[position])):
        position -= 1
    if position == last:
        return False
    code: i64 = ord(name[position])
    if code == MINUS:
        return position > 0 and ord(name[position - 1]) == DOT
    return code == DOT and ord(name[position + 1]) == ZERO


@final
class NameHashes:
    """The hashes of a namespace in which nothing has had to be renamed.

    They are enough to show that a name is new. A module builds its `Names` only when something
    looks a name up or changes one, which takes a twentieth off a parse.
    """

    def __init__(self) -> None:
        self._slots = vec[i64]([0] * 32)  # open addressing; no hash is 0
        self._count: i64 = 0

    def add(self, name: str) -> bool:
        """Note a name. Return `False` if it takes `Names` to tell whether it stays as it is."""
        self._count += 1
        if self._count > _MOST_HASHES:
            return False
        if 2 * self._count > len(self._slots):
            known = self._slots
            self._slots = vec[i64]([0] * (4 * len(known)))
            for each in known:
                if each:
                    self._insert(each)
        if _has_odd_number(name):
            if not name.endswith(".0"):
                return False
            name = name if _NUMBERED.fullmatch(name[:-2]) else name[:-2]
        return self._insert(hash(name) >> 2 or 1)

    def _insert(self, digest: i64) -> bool:
        slots = self._slots
        mask: i64 = len(slots) - 1
        slot = digest & mask
        while slots[slot]:
            if slots[slot] == digest:
                return False
            slot = (slot + 1) & mask
        slots[slot] = digest
        return True


@final
class Names(Generic[_Named]):
    """One namespace. A name is a stem and a number; `x` and `x.0` both hold number 0."""

    def __init__(self) -> None:
        self.owners: dict[str, _Named] = {}
        self._stems_with_zero: set[str] = set()
        self._lowest_free: dict[str, int] = {}

    def claim(self, name: str, owner: _Named) -> str:
        """Give `owner` this name or, if it is taken, the stem's lowest unused number; return it."""
        is_plain = name not in self._stems_with_zero and not _has_odd_number(name)
        if is_plain and self.owners.setdefault(name, owner) is owner:
            return name
        match = _NUMBERED.fullmatch(name)
        stem, number = (match.group(1), int(match.group(2))) if match else (name, 0)
        if self._is_taken(stem, number):
            number = self._lowest_free.get(stem, 0)
            while self._is_taken(stem, number):
                number += 1
            self._lowest_free[stem] = number
        if match or number:
            name = f"{stem}.{number}"
            if not number:
                self._stems_with_zero.add(stem)
        self.owners[name] = owner
        return name

    def release(self, name: str) -> None:
        """Free a name that was claimed."""
        del self.owners[name]
        if name.endswith(".0"):
            self._stems_with_zero.discard(name[:-2])

    def _is_taken(self, stem: str, number: int) -> bool:
        if f"{stem}.{number}" in self.owners:
            return True
        return number == 0 and stem in self.owners and not _NUMBERED.fullmatch(stem)
