"""`load` and `loads`, which read a module from whatever the user has."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from hloscope.errors import HloError
from hloscope.formats.contents import add_file_origin, read_file, to_module
from hloscope.formats.dump_names import find_companions, name_of_file, platform_of, split_format
from hloscope.formats.files import streams
from hloscope.formats.files.locating import locate, on_disk
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.ownership import Packages, claim, package_names
from hloscope.formats.single import confirm_module, confirm_stage, is_named_by_file
from hloscope.ir.module import Module
from hloscope.ir.unchecked import set_origin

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
    own: Packages = (),
) -> Module:
    """Read a module from a path, `-`, text, bytes, an open file or a live JAX object.

    A path may name a file, a profile, a dump folder or an archive of one. There the default
    is the largest module, optimized; `module` and `stage` choose another by
    name, number or unique fragment. A `Module` is returned as it is. Where the source
    holds only one module, a `module` or `stage` that it does not match is an error.

    `strict` refuses what XLA would refuse, and repairs no pasted text. `partial` reads
    a text that was cut short as far as it goes; `Module.is_partial` then says so.

    `own` names packages that count as the user's code, so that every report on the module
    gives lines inside them. A `Module` is cloned for that.
    """
    packages = package_names(own)
    loaded = _load(source, module, stage, strict, partial)
    return claim(loaded.clone() if packages and loaded is source else loaded, packages)


def _load(
    source: object, module: str | int | None, stage: str | int | None, strict: bool, partial: bool
) -> Module:
    if isinstance(source, str) and _is_text(source):
        confirm_stage(stage, None)
        streams.check_size(len(source), None)
        return to_module(source, None, strict=strict, partial=partial, wanted=module)
    if isinstance(source, _STORED) or hasattr(source, "read"):
        return _load_file(locate(source), module, stage, strict, partial)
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


def _is_text(source: str) -> bool:
    if not source or len(source) > _LONGEST_PATH:
        return True
    return _ONLY_IN_TEXT.search(source) is not None and not os.path.exists(source)


def _load_file(
    file: StoredFile, module: str | int | None, stage: str | int | None, strict: bool, partial: bool
) -> Module:
    if file.is_dump():
        return _load_from_dump(file, module, stage, strict, partial)
    path = file.name
    confirm_stage(stage, path)
    if is_named_by_file(module, path):
        module = None
    stem, kind = split_format(path or "")
    is_on_disk = isinstance(file.place, str)
    companions = find_companions(stem, on_disk, with_proto=kind != "proto") if is_on_disk else {}
    content = read_file(file, strict=strict)
    del file  # It holds the bytes that came through a pipe, and parsing needs the room.
    loaded = to_module(content, path, strict=strict, partial=partial, wanted=module)
    name = name_of_file(path)
    platform = platform_of(name, companions)
    return add_file_origin(loaded, path, name.stage if name else None, platform, companions)


def _load_from_dump(
    file: StoredFile, module: str | int | None, stage: str | int | None, strict: bool, partial: bool
) -> Module:
    from hloscope.formats.folder import list_dump

    dump = list_dump(file)
    chosen = dump.module(module, stage)
    loaded = chosen.stage(stage).load(strict=strict, partial=partial)
    choices = (("module", module, dump.modules), ("stage", stage, chosen.stages))
    defaulted = tuple(name for name, wanted, among in choices if wanted is None and len(among) > 1)
    set_origin(loaded, replace(loaded.origin, defaulted=defaulted))
    return loaded
