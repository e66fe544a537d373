"""`dumps` and `save`, and the one way in which hloscope writes a file."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from importlib import import_module

from hloscope.errors import HloError
from hloscope.formats.files.streams import COMPRESSORS, encoded, without_compression_suffix
from hloscope.formats.text.printer import print_module
from hloscope.ir.module import Module
from hloscope.wording import printable

_PROTO_SUFFIXES = (".pb", ".binpb")
_DESCRIPTORS = ("/dev/stderr", "/dev/fd/", "/proc/self/fd/")
STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")


def dumps(module: Module) -> str:
    """Return the module as HLO text that XLA reads."""
    return print_module(module)


def save(module: Module, path: str | os.PathLike[str]) -> None:
    """Write the module as text, or as an `HloModuleProto` if `path` ends in `.pb`.

    A further `.gz`, `.xz` or `.bz2` compresses it. A failed write leaves the old file.
    """
    name = os.fspath(path)
    if without_compression_suffix(name).endswith(_PROTO_SUFFIXES):
        from hloscope.formats.jaxlib.bridge import to_proto_bytes

        data = to_proto_bytes(module)
    else:
        data = encoded(print_module(module))
    if compressor := COMPRESSORS.get(os.path.splitext(name)[1]):
        # Without a time stamp, the same module gives the same bytes.
        options = {"mtime": 0, "compresslevel": 6} if compressor == "gzip" else {}
        data = import_module(compressor).compress(data, **options)
    write_atomically(name, data)


def write_atomically(path: str | os.PathLike[str], data: str | bytes) -> None:
    """Write all of `data` to `path`, or leave what was there and raise `HloError`.

    Links are followed and permissions kept. `-` is standard output; devices and
    pipes, which cannot be replaced, are written to directly.
    """
    name = os.fspath(path)
    content = encoded(data) if isinstance(data, str) else data
    try:
        if name in STANDARD_OUTPUT:
            _write_standard_output(content)
        elif is_stream(name):
            with open(name, "ab") as stream:
                stream.write(content)
        else:
            _replace(name, content)
    except BrokenPipeError:
        raise  # The reader left, as `head` does: not an error to report.
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise HloError(printable(f"cannot write {name}: {reason}")) from None


def is_stream(name: str) -> bool:
    """Return whether `name` is a descriptor, a device or a pipe, which cannot be replaced."""
    if name in STANDARD_OUTPUT or name.startswith(_DESCRIPTORS):
        return True
    return os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))


def _write_standard_output(content: bytes) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        unwritten = memoryview(content)
        while unwritten:  # with PYTHONUNBUFFERED, a write may take only a part
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) or 0 :]
        sys.stdout.buffer.flush()
    else:  # a notebook
        sys.stdout.write(content.decode("utf-8", "replace"))


def _replace(name: str, content: bytes) -> None:
    if not os.path.basename(name) and not os.path.isdir(name):
        raise ValueError("it is not the name of a file")
    target = os.path.realpath(name)
    old = None
    with contextlib.suppress(FileNotFoundError):
        # Renaming would get round a file's write protection, so try the file itself first.
        os.close(os.open(target, os.O_WRONLY))
        old = os.stat(target)
    temporary = os.path.join(os.path.dirname(target), f".hloscope-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as stream:
            if old is not None:
                _copy_ownership(temporary, old)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def _copy_ownership(path: str, old: os.stat_result) -> None:
    """Give a new file the owner and permissions of the old, as far as the file system allows."""
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(path, old.st_uid, old.st_gid)
    with contextlib.suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))
