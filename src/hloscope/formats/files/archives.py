"""Reads the members of tar and zip archives in any order, without unpacking them to files.

A compressed tar can only be read from its start. So it is decompressed once,
into an anonymous temporary file, and each process keeps its last few archives open.
"""

from __future__ import annotations

import calendar
import copy
import io
import math
import os
import re
import struct
import tarfile
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any

from hloscope.errors import HloError, ParseError
from hloscope.formats.files import streams
from hloscope.wording import printable

_MOST_HELD_IN_MEMORY = 4 << 20
_MOST_IN_ALL_HEADERS = 512 << 20
_MOST_OPEN = 4
_MANY_ENTRIES = 50_000
_TAR_HEADER = re.compile(rb".{124}(?P<size>[0-7]{11}).{21}(?P<type>.).{100}ustar", re.DOTALL)
_HEADERS_OF_HEADERS = b"xgLK"  # pax attributes and GNU long names, which are not entries
_CHUNK = 1 << 20
_LZMA_CHUNK = 1 << 12
_ZIP64_END = struct.Struct("<32xQ58x")  # the last three records of a zip with over 65,535 files

_open: dict[tuple[object, ...], Archive] = {}


def open_archive(place: str | bytes, name: str | None) -> Archive:
    """Open the archive at a path or in some bytes. It is reused while the file is unchanged."""
    # A forked child must not share its parent's file positions, hence the process id.
    key: tuple[object, ...] = (os.getpid(), place)
    if isinstance(place, str):
        status = os.stat(place)
        key += (status.st_ino, status.st_size, status.st_mtime_ns)
    archive = _open.pop(key, None) or Archive(place, name)
    _open[key] = archive
    for stale in list(_open)[:-_MOST_OPEN]:
        _open.pop(stale, None)
    return archive


class Archive:
    """An open archive. `sizes` and `times` describe each regular file inside it, by its path.

    `links` has where each symbolic link of a tar leads.
    """

    def __init__(self, place: str | bytes, name: str | None) -> None:
        self.links: dict[str, str] = {}
        self.sizes: dict[str, int] = {}
        self.times: dict[str, float | None] = {}
        self._readers: dict[str, Callable[[], bytes]] = {}
        self._lock = threading.Lock()
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        stream = io.BytesIO(place) if isinstance(place, bytes) else io.FileIO(place)
        self._files.enter_context(stream)
        with _reading_archive(name):
            if stream.read(2) == b"PK":
                self._index_zip(stream, name)
            else:
                self._index_tar(stream, name)

    def read(self, member: str, name: str | None) -> bytes:
        """Return the contents of a member. Errors refer to it as `name`."""
        if member not in self.sizes:
            raise ParseError("the archive no longer holds this file", name)
        streams.check_size(self.sizes[member], name)
        with self._lock, _reading_archive(name):
            return self._readers[member]()

    def _add(self, path: str, size: int, time: float | None, reader: Callable[[], bytes]) -> None:
        member = _plain(path)
        self.times[member] = time
        self.sizes[member] = size
        self._readers[member] = reader

    def _index_zip(self, stream: IO[bytes], name: str | None) -> None:
        streams.check_file_count(_stated_count(stream), name)
        archive = self._files.enter_context(zipfile.ZipFile(stream))
        streams.check_file_count(len(archive.infolist()), name)
        for entry in archive.infolist():
            if entry.flag_bits & 1:
                raise ParseError("this archive is encrypted; unpack it and pass the folder", name)
            if not entry.filename.endswith("/"):
                reader = partial(_read_zipped, archive, entry)
                self._add(entry.filename, entry.file_size, _zipped_time(entry), reader)

    def _index_tar(self, stream: IO[bytes], name: str | None) -> None:
        plain = streams.decompressing(stream)
        spool = self._files.enter_context(_spool())
        total = 0
        guarded = _GuardedStream(plain)
        with tarfile.open(fileobj=guarded, mode="r:") as archive:
            for count, entry in enumerate(_entries(archive, guarded), 1):
                streams.check_file_count(count, name)
                if count == _MANY_ENTRIES:
                    _check_count_ahead(plain, name)
                total += entry.size
                streams.check_size(total, name, streams.TOTAL_TIMES_LIMIT)
                if entry.islnk() and (linked := _plain(entry.linkname)) in self.sizes:
                    self._add(entry.name, self.sizes[linked], None, self._readers[linked])
                if entry.issym():
                    self.links[_plain(entry.name)] = entry.linkname
                if not entry.isfile():
                    continue
                store, start = stream, entry.offset_data
                if plain is not stream or entry.issparse():
                    streams.check_size(entry.size, f"{name}/{entry.name}")
                    store, start = spool, spool.tell()
                    _unpack(archive.extractfile(entry) or io.BytesIO(), spool, name)
                reader = partial(_read_span, store, start, entry.size)
                self._add(entry.name, entry.size, entry.mtime, reader)
            # tarfile takes a missing or damaged header for the end of the archive.
            if plain.tell() != archive.offset + tarfile.BLOCKSIZE:
                raise tarfile.ReadError("unexpected end of data")
            if (guarded.last_read + plain.read(tarfile.RECORDSIZE * 2)).strip(b"\0"):
                raise tarfile.ReadError("bad header")


class _GuardedStream(io.BufferedIOBase):
    """The stream that tarfile reads, which refuses what a damaged header would make it do.

    tarfile holds long names and attribute records in memory whatever size they claim, and a
    negative size sends it backwards, for ever. `allowance` is how much it may still read.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.allowance: float = _MOST_HELD_IN_MEMORY
        self.last_read = b""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            raise tarfile.ReadError("negative size")
        if size > self.allowance:
            raise tarfile.ReadError("oversized header")
        self.allowance -= size
        self.last_read = self._stream.read(size)
        return self.last_read

    def seek(self, position: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_SET and position < self.tell():
            raise tarfile.ReadError("negative size")
        return self._stream.seek(position, whence)

    def tell(self) -> int:
        return self._stream.tell()


def _entries(archive: tarfile.TarFile, stream: _GuardedStream) -> Iterator[tarfile.TarInfo]:
    """Yield the entries of a tar archive, with limits on their headers but not on their data."""
    held = 0  # tarfile keeps every entry
    for entry in archive:
        held += sum(map(len, (entry.name, entry.linkname, *entry.pax_headers.values())))
        if held > _MOST_IN_ALL_HEADERS:
            raise tarfile.ReadError("oversized headers")
        if entry.size < 0:
            raise tarfile.ReadError("negative size")
        stream.allowance = math.inf
        yield entry
        stream.allowance = _MOST_HELD_IN_MEMORY


def _check_count_ahead(stream: IO[bytes], name: str | None) -> None:
    """Refuse a tar of too many entries, far sooner than tarfile would have listed them.

    It hops from header to header, and leaves any that is unusual to tarfile.
    """
    position, count = stream.tell(), 0
    stream.seek(0)
    while header := _TAR_HEADER.match(stream.read(tarfile.BLOCKSIZE)):
        count += header["type"] not in _HEADERS_OF_HEADERS
        streams.check_file_count(count, name)
        if size := int(header["size"], 8):
            streams.check_size(stream.tell() + size, name, streams.TOTAL_TIMES_LIMIT)
            stream.seek(size + -size % tarfile.BLOCKSIZE, os.SEEK_CUR)
    stream.seek(position)


def _plain(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./").lstrip("/")


def _spool() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(_MOST_HELD_IN_MEMORY)


def _unpack(member: IO[bytes], spool: IO[bytes], name: str | None) -> None:
    while chunk := member.read(_CHUNK):
        try:
            spool.write(chunk)
            spool.flush()
        except OSError as error:
            with suppress(OSError):  # now, or it would try to write again when the program ends
                spool.close()
            cause = f"{name}: cannot unpack it to a temporary file: {error.strerror}"
            raise HloError(printable(f"{cause}. Set TMPDIR to a folder with more room")) from None


def _stated_count(stream: IO[bytes]) -> int:
    """Return how many files a large zip says that it has. zipfile would first list them all."""
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _ZIP64_END.size))
    end = stream.read()
    is_large = end.startswith(b"PK\6\6") and len(end) == _ZIP64_END.size
    return _ZIP64_END.unpack(end)[0] if is_large else 0


def _zipped_time(entry: zipfile.ZipInfo) -> float | None:
    try:
        return calendar.timegm(entry.date_time)
    except ValueError:  # Some tools write zeros.
        return None


def _read_zipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Read a member, in little more memory than its stated size, even if that is false.

    Except with deflate, zipfile decompresses all the bytes that one read takes from the file.
    """
    if entry.compress_type == zipfile.ZIP_BZIP2:  # where even a small read can give gigabytes
        return _read_bzipped(archive, entry)
    size = _LZMA_CHUNK if entry.compress_type == zipfile.ZIP_LZMA else entry.file_size + 1
    with archive.open(entry) as stream:
        return b"".join(iter(partial(stream.read, size), b""))


def _read_bzipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    import bz2

    stored: Any = copy.copy(entry)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, entry.compress_size
    stored.CRC = None  # bzip2 has checksums of its own
    with archive.open(stored) as packed, bz2.open(packed) as stream:
        data = stream.read(entry.file_size + 1)
    if len(data) != entry.file_size:
        raise zipfile.BadZipFile("wrong size")
    return data


def _read_span(stream: IO[bytes], start: int, size: int) -> bytes:
    stream.seek(start)
    return stream.read(size)


@contextmanager
def _reading_archive(name: str | None) -> Iterator[None]:
    with streams.reading(name):
        try:
            yield
        # tarfile recurses once for each long name or attribute record in a row.
        except (tarfile.TarError, zipfile.BadZipFile, ValueError, RecursionError) as error:
            cause = f"this archive is cut short or damaged ({error}); copy it again"
            raise ParseError(cause, name) from None
        except NotImplementedError as error:
            raise ParseError(f"{error}; unpack the archive and pass the folder", name) from None
