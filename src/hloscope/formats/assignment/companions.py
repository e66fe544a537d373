"""Finds the assignments among the companions of a module, best first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from hloscope.errors import HloError
from hloscope.formats.assignment.model import Assignment
from hloscope.formats.assignment.text import read_assignment_text
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion

_Companions: TypeAlias = Mapping[Companion, Callable[[], bytes]]


def assignment_readers(module: Module) -> dict[str, Callable[[], Assignment | None]]:
    """Return a reader for each of `"proto"` and `"text"` that came with the module.

    There are none once the module has been edited. A reader gives `None` if its
    file holds no assignment, and raises `HloError` if the file is damaged.
    """
    origin = module.origin
    companions = origin.companions if origin.revision == module.revision else {}
    readers: dict[str, Callable[[], Assignment | None]] = {}
    if Companion.ASSIGNMENT_PROTO in companions and Companion.MODULE_PROTO in companions:
        readers["proto"] = partial(_from_proto, companions)
    if Companion.ASSIGNMENT_TEXT in companions:
        readers["text"] = partial(_from_text, companions)
    return readers


def _from_proto(companions: _Companions) -> Assignment | None:
    from hloscope.formats.assignment.proto import read_assignment_proto

    data = _read(companions, Companion.ASSIGNMENT_PROTO)
    return read_assignment_proto(data, _read(companions, Companion.MODULE_PROTO)) if data else None


def _from_text(companions: _Companions) -> Assignment:
    texts = [
        _read(companions, kind).decode("utf-8-sig", errors="replace")
        for kind in (Companion.ASSIGNMENT_TEXT, Companion.LIVE_RANGE_TEXT)
        if kind in companions
    ]
    return read_assignment_text(*texts)


def _read(companions: _Companions, kind: Companion) -> bytes:
    try:
        return companions[kind]()
    except OSError as error:
        raise HloError(f"cannot read {error.filename or kind.value}: {error.strerror}") from None
