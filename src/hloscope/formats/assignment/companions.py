"""Finds the assignments among the companions of a module, best first."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from hloscope.errors import HloError
from hloscope.formats.assignment.model import Assignment
from hloscope.formats.assignment.text import read_assignment_text
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.files.streams import decoded
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion

_Companions: TypeAlias = Mapping[Companion, Callable[[], bytes]]


def assignment_readers(module: Module) -> dict[str, Callable[[], Assignment | None]]:
    """Return a reader for each of `"proto"` and `"text"` that came with the module.

    There are none once the module has been edited. A reader gives `None` if its
    file holds no assignment, and raises `HloError` if the file is damaged.
    """
    companions = _current(module)
    readers: dict[str, Callable[[], Assignment | None]] = {}
    if Companion.ASSIGNMENT_PROTO in companions and Companion.MODULE_PROTO in companions:
        readers["proto"] = partial(_from_proto, companions)
    if Companion.ASSIGNMENT_TEXT in companions:
        readers["text"] = partial(_from_text, companions)
    return readers


def generated_instructions(module: Module) -> dict[str, str]:
    """Return the text of each instruction as code generation left it, if the dump has that stage.

    That stage's text is only cut up, since parsing it would double the cost of a report.
    """
    companions = _current(module)
    if Companion.CODEGEN_MODULE not in companions:
        return {}
    from hloscope.formats.contents import read_file
    from hloscope.formats.dump.outline import instruction_texts, is_whole
    from hloscope.formats.text.printer import print_module

    file = StoredFile(None, companion_bytes(companions, Companion.CODEGEN_MODULE))
    with warnings.catch_warnings(action="ignore"):  # They were given for the module itself.
        content = read_file(file, strict=False)
    text = content if isinstance(content, str) else print_module(content)
    if not is_whole(text):
        raise HloError("it is cut short or damaged")
    return instruction_texts(text)


def _current(module: Module) -> _Companions:
    origin = module.origin
    return origin.companions if origin.revision == module.revision else {}


def _from_proto(companions: _Companions) -> Assignment | None:
    from hloscope.formats.assignment.proto import read_assignment_proto

    data = companion_bytes(companions, Companion.ASSIGNMENT_PROTO)
    if not data:
        return None
    return read_assignment_proto(data, companion_bytes(companions, Companion.MODULE_PROTO))


def _from_text(companions: _Companions) -> Assignment:
    texts = [
        companion_text(companions, kind)
        for kind in (Companion.ASSIGNMENT_TEXT, Companion.LIVE_RANGE_TEXT)
        if kind in companions
    ]
    return read_assignment_text(*texts)


def companion_text(companions: _Companions, kind: Companion) -> str:
    """Return the text of a companion, or "" if there is none. Raises `HloError`."""
    return decoded(companion_bytes(companions, kind)) if kind in companions else ""


def companion_bytes(companions: _Companions, kind: Companion) -> bytes:
    """Return the bytes of a companion. Raises `HloError` if its file cannot be read."""
    try:
        return companions[kind]()
    except OSError as error:
        raise HloError(f"cannot read {error.filename or kind.value}: {error.strerror}") from None
