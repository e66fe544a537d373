"""Lists the modules and stages of a dump folder, or of an archive of one, without parsing any.

Listing costs one look at each file's name and size. It reads what XLA's
`DumpHloModuleIfEnabled` and `DumpHloModuleBetweenPassesIfEnabled` write.
"""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hloscope.errors import HloError, ParseError
from hloscope.formats.contents import add_file_origin, read_file, to_module
from hloscope.formats.dump_names import (
    DumpName,
    find_companions,
    platform_of,
    read_name,
    split_format,
)
from hloscope.formats.files import streams
from hloscope.formats.files.choosing import Option, matching, pick, plain_stage, stage_option
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.pasted.diagnosis import starts_like_hlo
from hloscope.ir.module import Module
from hloscope.ir.origin import FINAL_STAGE, Companion
from hloscope.wording import printable

_SNIFFED_BYTES = 1 << 16
_LARGEST_PREFERRED_PROTO = 16 << 20


@dataclass(frozen=True)
class Stage:
    """One module at one point of compilation. It pickles, and loads by itself.

    `files` has the formats ("proto", "text", "stablehlo") that exist, the one to
    load first; `size` is the text's if there is one. Only pass-by-pass files have a `step`;
    `pass_name` is the pass that ran last, or "pipeline-start".
    """

    name: str
    files: Mapping[str, StoredFile]
    size: int
    companions: Mapping[Companion, Callable[[], bytes]] = field(repr=False)
    platform: str | None = None
    step: int | None = None
    pipeline: str | None = None
    pass_name: str | None = None

    @property
    def file(self) -> StoredFile:
        """The file that `load` reads."""
        return next(iter(self.files.values()))

    def load(self, *, strict: bool = False) -> Module:
        """Read the module at this stage. `strict` refuses what XLA would refuse."""
        module = to_module(read_file(self.file, strict=strict), self.file.name, strict=strict)
        return add_file_origin(module, self.file.name, self.name, self.platform, self.companions)


@dataclass(frozen=True)
class DumpedModule:
    """One module and its stages, in the order of compilation.

    `label` is unique in the dump. A file that XLA did not name has no `id`.
    """

    id: int | None
    name: str
    label: str
    stages: tuple[Stage, ...]

    @property
    def size(self) -> int:
        """The size of the last stage's file."""
        return self.stages[-1].size

    @property
    def passes(self) -> tuple[Stage, ...]:
        """The stages that were dumped pass by pass."""
        return tuple(stage for stage in self.stages if stage.step is not None)

    def stage(self, wanted: str | int | None = None) -> Stage:
        """Return the stage with this name, step, pass name or unique fragment.

        The default is `after_optimizations`, which has the buffer assignment, or else the last.
        """
        if wanted is None:
            return next((s for s in self.stages if s.name == FINAL_STAGE), self.stages[-1])
        if wanted in ("first", "last"):
            return self.stages[0 if wanted == "first" else -1]
        return self.stages[pick(plain_stage(wanted), _stage_options(self), "stage", self.label)]


def _stage_options(module: DumpedModule) -> list[Option]:
    return [stage_option(each.name, each.step, each.pass_name) for each in module.stages]


@dataclass(frozen=True)
class Dump:
    """The modules of a folder or an archive, by folder and then by id."""

    path: str | None
    modules: tuple[DumpedModule, ...]

    def module(
        self, wanted: str | int | None = None, stage: str | int | None = None
    ) -> DumpedModule:
        """Return the module with this id, name or unique fragment.

        By default the largest, among those that have `stage` if one is given.
        """
        if wanted is not None:
            options = [
                Option(each.label, (each.name, each.label.partition(".")[0]), each.id)
                for each in self.modules
            ]
            return self.modules[pick(wanted, options, "module", self.path)]
        having = [
            each
            for each in self.modules
            if stage is None or matching(plain_stage(stage), _stage_options(each))
        ]
        return max(having or self.modules, key=lambda each: (each.id is not None, each.size))

    def choose(self, module: str | int | None = None, stage: str | int | None = None) -> Stage:
        """Return the stage that `load` would read for this `module` and `stage`."""
        return self.module(module, stage).stage(stage)


class _Found(NamedTuple):
    file: StoredFile
    size: int


def list_dump(path: str | os.PathLike[str] | StoredFile) -> Dump:
    """List the modules in a folder and its subfolders, or in a tar or zip archive."""
    root = path if isinstance(path, StoredFile) else StoredFile.at(os.fspath(path))
    with streams.reading(root.name):
        if isinstance(root.place, str) and os.path.isdir(root.place):
            found = dict(sorted(_walk(root.place, root.name or "")))
        elif root.is_archive():
            found = dict(sorted(_members(root)))
        else:
            raise HloError(printable(f"{root.name} is neither a folder nor an archive"))
    modules = _Grouping(found).modules()
    if not modules:
        raise ParseError(
            f"no HLO module among the {len(found):,} files here. Pass the folder that"
            " XLA_FLAGS=--xla_dump_to=FOLDER filled (a compilation cache hit dumps nothing),"
            " or one file",
            root.name,
        )
    return Dump(root.name, tuple(modules))


def _walk(place: str, name: str) -> Iterator[tuple[str, _Found]]:
    os.scandir(place).close()  # os.walk would take an unreadable folder for an empty one
    count = 0
    for folder, subfolders, files in os.walk(place):
        subfolders[:] = [each for each in subfolders if not _is_hidden(each)]
        count += len(files)
        streams.check_file_count(count, name)
        for file in files:
            path = os.path.join(folder, file)
            if not _is_hidden(file) and os.path.isfile(path):
                inside = path[len(place) :].lstrip(os.sep)
                stored = StoredFile(os.path.join(name, inside), path)
                yield inside.replace(os.sep, "/"), _Found(stored, os.path.getsize(path))


def _members(root: StoredFile) -> Iterator[tuple[str, _Found]]:
    from hloscope.formats.files.archives import open_archive

    for member, size in open_archive(root.place, root.name).sizes.items():
        if not any(map(_is_hidden, member.split("/"))):
            name = f"{root.name}/{member}" if root.name else member
            yield member, _Found(StoredFile(name, root.place, member), size)


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")


class _Key(NamedTuple):
    """The fields that tell modules apart. Two runs that dump into one folder reuse ids."""

    folder: str
    id: int
    timestamp: str
    name: str


class _Grouping:
    """Sorts files into stages, and stages into modules."""

    def __init__(self, found: Mapping[str, _Found]) -> None:
        self._found = found
        self._dumped: dict[str, tuple[DumpName, dict[str, _Found]]] = {}
        self._others: list[str] = []
        for path, file in found.items():
            stem, kind = split_format(path)
            name = read_name(posixpath.basename(stem)) if kind in ("text", "proto") else None
            if kind and name:
                self._dumped.setdefault(stem, (name, {}))[1].setdefault(kind, file)
            elif kind:
                self._others.append(path)

    def modules(self) -> list[DumpedModule]:
        groups = self._stems_by_module()
        unnamed = [path for path in self._others if self._holds_module(path)]
        folders = {key.folder for key in groups} | set(map(posixpath.dirname, unnamed))
        common = len(posixpath.commonpath(folders)) if folders else 0
        repeats = Counter(key._replace(timestamp="") for key in groups)
        modules = []
        for key, stems in sorted(groups.items()):
            timestamp = key.timestamp if repeats[key._replace(timestamp="")] > 1 else ""
            label = ".".join(filter(None, (timestamp, f"module_{key.id:04}", key.name)))
            label = posixpath.join(key.folder[common:], label).lstrip("/")
            stems.sort(key=lambda stem: self._dumped[stem][0].order)
            modules.append(DumpedModule(key.id, key.name, label, tuple(map(self._stage, stems))))
        return modules + [self._unnamed_module(path, path[common:].lstrip("/")) for path in unnamed]

    def _stems_by_module(self) -> dict[_Key, list[str]]:
        keys = {
            stem: _Key(posixpath.dirname(stem), name.module_id, name.timestamp, name.module_name)
            for stem, (name, _) in self._dumped.items()
        }
        # XLA leaves the module's name out of a file name that would be too long.
        named = {key._replace(name=""): key for key in keys.values() if key.name}
        groups: dict[_Key, list[str]] = {}
        for stem, key in keys.items():
            groups.setdefault(named.get(key, key), []).append(stem)
        return groups

    def _stage(self, stem: str) -> Stage:
        name, found = self._dumped[stem]
        # Only the proto is complete: text leaves out large constants and unused tuple elements.
        # But text reads faster, which counts for more once the proto is large.
        prefers_proto = "proto" in found and found["proto"].size <= _LARGEST_PREFERRED_PROTO
        companions = find_companions(stem, self._lookup, with_proto="text" in found)
        return Stage(
            name=name.stage,
            files={kind: found[kind].file for kind in sorted(found, reverse=not prefers_proto)},
            size=(found.get("text") or found["proto"]).size,
            companions=companions,
            platform=platform_of(name, companions),
            step=name.step,
            pipeline=name.pipeline,
            pass_name=name.pass_name,
        )

    def _holds_module(self, path: str) -> bool:
        """Tell by its suffix or its start whether a file that XLA did not name holds a module."""
        stem, kind = split_format(path)
        if path.startswith(".hlo", len(stem)):
            return True
        if self._dumped:
            return False  # Beside a dump these are XLA's reports, and there may be thousands.
        try:
            return kind == "stablehlo" or starts_like_hlo(
                self._found[path].file.head(_SNIFFED_BYTES)
            )
        except HloError:
            return False  # Nothing says that this unreadable file was meant as HLO.

    def _unnamed_module(self, path: str, label: str) -> DumpedModule:
        stem, kind = split_format(path)
        file, size = self._found[path]
        companions = find_companions(stem, self._lookup, with_proto=kind == "text")
        stage = Stage("as_saved", {kind or "text": file}, size, companions)
        return DumpedModule(None, posixpath.basename(stem), label, (stage,))

    def _lookup(self, path: str) -> StoredFile | None:
        found = self._found.get(path)
        return found.file if found else None
