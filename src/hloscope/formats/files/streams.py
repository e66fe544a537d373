"""Reads bytes from files and compressed streams, within a limit on size.

A compressor's module is imported only when a file needs it.
"""

from __future__ import annotations

import io
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, cast

from hloscope.errors import HloError, ParseError
from hloscope.wording import did_you_mean, printable

MOST_FILES = 1_000_000
"""How many files a folder or an archive may hold."""

TOTAL_TIMES_LIMIT = 16
"""How many times the limit on size a file may hold of which only parts are kept."""

LIMIT_VARIABLE = "HLOSCOPE_MAX_BYTES"
COMPRESSORS = {".gz": "gzip", ".xz": "lzma", ".bz2": "bz2"}
"""The standard library's module for each suffix."""

_DEFAULT_LIMIT = 1 << 30
_CHUNK = 1 << 20
_MOST_KEPT_UNMEASURED = 64 << 20
_MAGIC = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma"} | {b"BZh%d1AY" % n: "bz2" for n in range(10)}


def size_limit() -> int:
    """Return the most bytes that one input may hold, after decompression."""
    setting = os.environ.get(LIMIT_VARIABLE) or str(_DEFAULT_LIMIT)
    if not setting.isdecimal() or len(setting) > 18:
        raise HloError(f"{LIMIT_VARIABLE} must be a number of bytes, not {setting!r}")
    return int(setting)


def check_file_count(count: int, name: str | None) -> None:
    """Refuse a folder or an archive that holds more than `MOST_FILES` files."""
    if count > MOST_FILES:
        raise ParseError(f"this holds more than the limit of {MOST_FILES:,} files", name)


def check_size(size: int, file: str | None, times: int = 1) -> None:
    """Refuse an input of `size` bytes if that is over `times` the limit."""
    limit = size_limit() * times
    if size > limit:
        raise ParseError(
            f"this is too large: it holds more than the limit of {limit:,} bytes."
            f" If it really is HLO, raise {LIMIT_VARIABLE}",
            file,
        )


@contextmanager
def reading(file: str | None) -> Iterator[None]:
    """Turn what the system and the decompressors raise into errors that name `file`."""
    try:
        yield
    except FileNotFoundError:
        raise HloError(printable(f"{file}: no such file or folder.{_nearby(file)}")) from None
    except EOFError:
        raise ParseError("this compressed file is cut short; copy it again", file) from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise HloError(printable(f"{file}: cannot read it: {error.strerror}")) from None
        if isinstance(error, OSError) or type(error).__module__ in ("zlib", "_lzma"):
            raise ParseError(f"this file is damaged ({error}); copy it again", file) from None
        raise


def _nearby(file: str | None) -> str:
    folder, name = os.path.split(file or "")
    try:
        return did_you_mean(name, os.listdir(folder or "."), prefix=os.path.join(folder, ""))
    except OSError:
        return ""


def regular_size(stream: IO[bytes]) -> int | None:
    """Return the size of an open file, or `None` for a pipe or a device."""
    status = os.fstat(stream.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def read_all(stream: IO[bytes], file: str | None) -> bytes:
    """Read the rest of a stream whose length is not known, within the limit on size."""
    held = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        check_size(held.tell() + len(chunk), file)
        held.write(chunk)
    return held.getvalue()


def _compressor(head: bytes) -> str | None:
    return next((name for magic, name in _MAGIC.items() if head.startswith(magic)), None)


def decompressing(stream: IO[bytes]) -> IO[bytes]:
    """Rewind a seekable stream, and wrap it in the decompressor that its first bytes call for."""
    stream.seek(0)
    name = _compressor(stream.read(8))
    stream.seek(0)
    return stream if name is None else cast("IO[bytes]", import_module(name).open(stream))


def decompressed(data: bytes, file: str | None) -> bytes:
    """Return `data` without its compression, if it has any.

    Large contents are measured before they are kept, so a refusal costs little memory.
    """
    if _compressor(data) is None:
        return data
    with reading(file), decompressing(io.BytesIO(data)) as stream:
        head = stream.read(min(_MOST_KEPT_UNMEASURED, size_limit()))
        size = len(head)
        while chunk := stream.read(_CHUNK):
            head = b""
            size += len(chunk)
            check_size(size, file)
        if size == len(head):
            return head
        stream.seek(0)
        return stream.read(size)


def decoded(data: bytes) -> str:
    """Decode text in UTF-8, 16 or 32. Stray bytes in UTF-8 survive as lone surrogates."""
    encoding = json.detect_encoding(data)
    return data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")


def encoded(text: str) -> bytes:
    """Encode text as UTF-8, and put back the stray bytes that `decoded` kept."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace")


def without_compression_suffix(name: str) -> str:
    """Return a file name without a final `.gz`, `.xz` or `.bz2`."""
    stem, suffix = os.path.splitext(name)
    return stem if suffix in COMPRESSORS else name
