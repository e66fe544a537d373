"""`load` and `loads`, which read a module from whatever the user has."""

from __future__ import annotations

import os
import re
import sys
from typing import IO, cast

from hloscope.errors import HloError, ParseError
from hloscope.formats.contents import add_file_origin, read_file, to_module
from hloscope.formats.dump_names import find_companions, name_of_file, split_format
from hloscope.formats.files import streams
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.single import confirm_module, confirm_stage, is_named_by_file
from hloscope.ir.module import Module
from hloscope.wording import printable

_STDIN = "<stdin>"
_STORED = (str, os.PathLike, bytes, bytearray, memoryview)
_LONGEST_PATH = 4096
_ONLY_IN_TEXT = re.compile(r"[\n\0]|HloModule\s|\s=\s.*\(")


def load(
    source: object,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
    strict: bool = False,
    partial: bool = False,
) -> Module:
    """Read a module from a path, `-`, text, bytes, an open file or a live JAX object.

    A path may name a file, a dump folder or an archive of one. There the default
    is the largest module at its last stage; `module` and `stage` choose another by
    name, number or unique fragment. A `Module` is returned as it is. Where the source
    holds only one module, a `module` or `stage` that it does not match is an error.

    `strict` refuses what XLA would refuse, and repairs no pasted text. `partial` reads
    a text that was cut short as far as it goes; `Module.is_partial` then says so.
    """
    if isinstance(source, str) and _is_text(source):
        confirm_stage(stage, None)
        streams.check_size(len(source), None)
        return to_module(source, None, strict=strict, partial=partial, wanted=module)
    if isinstance(source, _STORED) or hasattr(source, "read"):
        return _load_file(_locate(source), module, stage, strict, partial)
    loaded = source if isinstance(source, Module) else _load_live(source, strict)
    confirm_stage(stage, loaded.origin.file, loaded.origin.stage)
    return confirm_module(loaded, module, loaded.origin.file)


def loads(text: str | bytes, *, strict: bool = False, partial: bool = False) -> Module:
    """Read a module from text, or from the bytes of a file. It is never taken for a path."""
    if isinstance(text, bytes | bytearray | memoryview):
        return load(text, strict=strict, partial=partial)
    if not isinstance(text, str):
        raise HloError(f"loads() takes text, not a {type(text).__name__}; load() takes the rest")
    streams.check_size(len(text), None)
    return to_module(text, None, strict=strict, partial=partial)


def _load_live(source: object, strict: bool) -> Module:
    from hloscope.formats.jaxlib.live import read_live

    module = read_live(source, strict=strict)
    if module is None:
        raise HloError(
            f"cannot load a value of type {type(source).__name__}: pass a path, HLO text,"
            " the bytes of a proto, or the result of jax.jit(f).lower(...) or of its compile()"
        )
    return module


def _locate(source: object) -> StoredFile:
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


def _is_text(source: str) -> bool:
    if not source or len(source) > _LONGEST_PATH:
        return True
    return _ONLY_IN_TEXT.search(source) is not None and not os.path.exists(source)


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


def _load_file(
    file: StoredFile, module: str | int | None, stage: str | int | None, strict: bool, partial: bool
) -> Module:
    if (isinstance(file.place, str) and os.path.isdir(file.place)) or file.is_archive():
        from hloscope.formats.folder import list_dump

        return list_dump(file).choose(module, stage).load(strict=strict)
    path = file.name
    confirm_stage(stage, path)
    if is_named_by_file(module, path):
        module = None
    stem, kind = split_format(path or "")
    on_disk = isinstance(file.place, str)
    companions = find_companions(stem, _on_disk, with_proto=kind != "proto") if on_disk else {}
    content = read_file(file, strict=strict)
    del file  # It holds the bytes that came through a pipe, and parsing needs the room.
    loaded = to_module(content, path, strict=strict, partial=partial, wanted=module)
    name = name_of_file(path)
    if name is None:
        return add_file_origin(loaded, path, None, None, companions)
    return add_file_origin(loaded, path, name.stage, name.platform, companions)


def _on_disk(path: str) -> StoredFile | None:
    return StoredFile.at(path) if os.path.isfile(path) else None
