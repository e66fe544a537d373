"""`list_dump`, which lists the modules and stages of a source without parsing any.

A dump folder costs one look at each file's name and size. The work is done in `dump/`.
"""

from __future__ import annotations

import os
import posixpath

from hloscope.errors import ParseError
from hloscope.formats.dump.grouping import Grouping
from hloscope.formats.dump.listing import Dump
from hloscope.formats.dump.model import DumpedModule, Stage
from hloscope.formats.dump.saved import holds_module, saved_modules
from hloscope.formats.files import streams
from hloscope.formats.files.locating import locate, on_disk
from hloscope.formats.files.stored import StoredFile, has_profile_name
from hloscope.formats.files.tree import Found, files_in, files_in_archive

# Stored pickles look for the three classes here.
__all__ = ["Dump", "DumpedModule", "Stage", "list_dump"]

_PROFILE_VIEWERS_COPY = ".hlo_proto.pb"


def list_dump(path: str | os.PathLike[str] | StoredFile) -> Dump:
    """List the modules in a folder and its subfolders, an archive, a profile or any other file.

    No module is parsed until one of its stages is loaded.
    """
    root = path if isinstance(path, StoredFile) else locate(path)
    found = files_in(root)
    if found is None:
        with streams.reading(root.name):
            return Dump(root.name, tuple(_modules_in_file(root)))
    modules = _modules_among(found, root.name)
    if not modules and not root.is_folder():
        found = files_in_archive(root, in_hidden_folders=True)
        modules = _modules_among(found, root.name)
    if not modules:
        raise ParseError(
            f"no HLO module among the {len(found):,} files here. Pass the folder that"
            " XLA_FLAGS=--xla_dump_to=FOLDER or jax.profiler.trace filled, or one file",
            root.name,
        )
    return Dump(root.name, tuple(modules))


def _modules_in_file(file: StoredFile) -> list[DumpedModule]:
    if file.is_profile():
        from hloscope.formats.dump.profiles import no_hlo_error, profiled_modules

        modules = list(profiled_modules({"": file}, 0))
        if not modules:
            raise no_hlo_error(file.name)
        return modules
    path = (file.name or "").replace(os.sep, "/")
    if isinstance(file.place, str):
        found, lookup = Found(file, os.path.getsize(file.place)), on_disk
    else:
        found, lookup = Found(file, len(file.place)), lambda path: None
    dumped = list(Grouping({path: found}, lookup).modules(len(posixpath.dirname(path))))
    return dumped or saved_modules(path, found, "", lookup)


def _modules_among(found: dict[str, Found], name: str | None) -> list[DumpedModule]:
    def lookup(path: str) -> StoredFile | None:
        return found[path].file if path in found else None

    grouping = Grouping(found, lookup)
    folders = grouping.folders
    others = {path: each.file for path, each in grouping.others.items()}
    profiles = {} if folders else {p: file for p, file in others.items() if has_profile_name(p)}
    saved = [
        path
        for path, file in others.items()
        if path not in profiles
        and not (profiles and path.endswith(_PROFILE_VIEWERS_COPY))
        and holds_module(path, file, is_beside_dump=bool(folders))
    ]
    folders.update(map(posixpath.dirname, [*saved, *profiles]))
    shared = len(posixpath.commonpath(folders)) if folders else 0
    modules = list(grouping.modules(shared))
    for path in saved:
        modules += saved_modules(path, found[path], path[shared:].lstrip("/"), lookup)
    if profiles:
        from hloscope.formats.dump.profiles import no_hlo_error, profiled_modules

        modules[:0] = profiled_modules(profiles, shared)
        if not modules:
            raise no_hlo_error(name)
    return modules
