"""`StoredFile`: a file on disk or inside an archive, named now and read later."""

from __future__ import annotations

import io
import os
import re
from dataclasses import dataclass, field
from typing import IO

from hloscope.formats.files import streams

_TAR_MAGIC_AT = 257
_VARINT = rb"[\x80-\xff]{0,9}[\0-\x7f]"
_PROFILE = re.compile(
    rb"\n%b(?:\x08%b)?\x12[\0-\x7f](?:/\w+:|Task Environment|Host CPUs|#Chip)" % (_VARINT, _VARINT)
)


@dataclass(frozen=True)
class StoredFile:
    """A file on disk, in an archive or in memory, to be read later. It holds no open file.

    `name` is for messages. `place` is a path, or the bytes themselves when they
    came through a pipe. With a `member`, the place is an archive that holds the file.
    `modified` is when it was last written, in seconds, if it was found by listing.
    """

    name: str | None
    place: str | bytes = field(repr=False)
    member: str | None = None
    modified: float | None = field(default=None, repr=False, compare=False)

    @classmethod
    def at(cls, path: str) -> StoredFile:
        """Return the file at `path`, which stays the same if the working directory changes."""
        return cls(path, os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path)

    def read(self) -> bytes:
        """Read the whole contents, decompressed, within the limit on size."""
        with streams.reading(self.name):
            return streams.decompressed(self._read_as_stored(), self.name)

    def head(self, size: int) -> bytes:
        """Read the first `size` bytes of the contents, decompressed."""
        with streams.reading(self.name), self.open() as stream:
            return streams.decompressing(stream).read(size)

    def is_folder(self) -> bool:
        """Return whether this is a folder on disk."""
        return isinstance(self.place, str) and os.path.isdir(self.place)

    def is_profile(self) -> bool:
        """Return whether this is named as a profile, or starts with the id and name of a plane."""
        return has_profile_name(self.name or "") or _PROFILE.match(self.head(64)) is not None

    def is_dump(self) -> bool:
        """Return whether this is a folder, an archive or a profile, which are listed first."""
        return self.is_folder() or self.is_archive() or self.is_profile()

    def is_archive(self) -> bool:
        """Return whether the contents start as a tar or zip archive does."""
        head = self.head(512)
        is_tar = head.startswith((b"ustar\0", b"ustar  \0"), _TAR_MAGIC_AT)
        return is_tar or head.startswith((b"PK\x03\x04", b"PK\x05\x06"))

    def open(self) -> IO[bytes]:
        """Open the bytes as they are stored, without decompressing them."""
        if isinstance(self.place, str) and self.member is None:
            return open(self.place, "rb")
        return io.BytesIO(self._read_as_stored())

    def _read_as_stored(self) -> bytes:
        if self.member is not None:
            from hloscope.formats.files.archives import open_archive

            return open_archive(self.place, self.name).read(self.member, self.name)
        if isinstance(self.place, bytes):
            streams.check_size(len(self.place), self.name)
            return self.place
        with open(self.place, "rb") as stream:
            size = streams.regular_size(stream)
            if size is None:
                return streams.read_all(stream, self.name)
            streams.check_size(size, self.name)
            return stream.read()


def has_profile_name(path: str) -> bool:
    """Return whether a file's name ends as the profiler ends it."""
    return streams.without_compression_suffix(path).endswith((".xplane.pb", ".xspace.pb"))


def is_dump(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is a folder, an archive or a profile. A pipe is left unread."""
    name = os.fspath(path)
    return (os.path.isdir(name) or os.path.isfile(name)) and StoredFile.at(name).is_dump()
