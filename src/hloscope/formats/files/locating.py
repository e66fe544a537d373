"""Turns a path, `-`, bytes or an open file into a `StoredFile`, which can be read many times."""

from __future__ import annotations

import os
import sys
from typing import IO, cast

from hloscope.errors import HloError, ParseError
from hloscope.formats.files import streams
from hloscope.formats.files.stored import StoredFile
from hloscope.wording import printable

_STDIN = "<stdin>"


def locate(source: object) -> StoredFile:
    """Return the file that `source` names or holds. A stream is read to its end."""
    if isinstance(source, bytes | bytearray | memoryview):
        return StoredFile(None, bytes(source))
    if source == "-":
        if sys.stdin is None:
            raise HloError("standard input is closed")
        return _drain(getattr(sys.stdin, "buffer", sys.stdin), _STDIN)
    if isinstance(source, str | os.PathLike):
        return _locate_path(os.fsdecode(source))
    name = getattr(source, "name", None)
    return _drain(source, name if isinstance(name, str) else None)


def _locate_path(path: str) -> StoredFile:
    if not os.path.lexists(path):
        if "://" in path:
            raise HloError(printable(f"{path}: this is an address; download it and pass the file"))
        path = os.path.expanduser(path)
    with streams.reading(path):
        if os.path.isfile(path) or os.path.isdir(path):
            return StoredFile.at(path)
        # A pipe can be read only once.
        return StoredFile(path, StoredFile.at(path).read())


def _drain(stream: object, name: str | None) -> StoredFile:
    reader = cast("IO[bytes]", stream)
    try:
        with streams.reading(name):
            if isinstance(reader.read(0), str):
                text = cast("IO[str]", stream).read(streams.size_limit() + 1)
                return StoredFile(name, text.encode("utf-8", "surrogateescape"))
            return StoredFile(name, streams.read_all(reader, name))
    except UnicodeError as error:
        raise ParseError(f"{error}; open the file in binary mode", name) from None
    except ValueError as error:
        raise ParseError(f"cannot read this file object: {error}", name) from None


def on_disk(path: str) -> StoredFile | None:
    """Return the regular file at `path`, if there is one."""
    return StoredFile.at(path) if os.path.isfile(path) else None
