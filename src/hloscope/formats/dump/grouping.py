"""Sorts the files that XLA named into stages, and stages into modules, by their names alone.

It reads what XLA's `DumpHloModuleIfEnabled` and `DumpHloModuleBetweenPassesIfEnabled` write.
"""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hloscope.formats.dump.model import DumpedModule, Stage
from hloscope.formats.dump.runs import OtherStage
from hloscope.formats.dump_names import (
    REPEATS_OF_FINAL,
    DumpName,
    Lookup,
    find_companions,
    platform_of,
    read_name,
    split_format,
)
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.files.tree import Found
from hloscope.ir.origin import FINAL_STAGE, FIRST_STAGE

_LARGEST_PREFERRED_PROTO = 16 << 20


class _Key(NamedTuple):
    """The fields that tell modules apart. Two runs that dump into one folder reuse ids."""

    folder: str
    id: int
    timestamp: str
    name: str
    build: str


class Grouping:
    """The modules among some files. `others` are the files that XLA did not name as modules."""

    def __init__(self, found: Mapping[str, Found], lookup: Lookup) -> None:
        self._lookup = lookup
        self._names: dict[str, DumpName] = {}
        self._formats: dict[str, dict[str, Found]] = {}
        self.others: dict[str, Found] = {}
        for path, file in found.items():
            stem, kind = split_format(path)
            name = read_name(posixpath.basename(stem)) if kind in ("text", "proto") else None
            if kind and name:
                self._names[stem] = name
                self._formats.setdefault(stem, {}).setdefault(kind, file)
            else:
                self.others[path] = file

    @property
    def folders(self) -> set[str]:
        """The folders that have modules."""
        return set(map(posixpath.dirname, self._names))

    def modules(self, shared: int) -> Iterator[DumpedModule]:
        """Yield the modules. Labels leave out the first `shared` characters of their folders."""
        groups = self._stems_by_module()
        timestamps = Counter(key._replace(timestamp="") for key in groups)
        builds = Counter(key._replace(build="") for key in groups)
        for key, stems in sorted(groups.items()):
            timestamp = key.timestamp if timestamps[key._replace(timestamp="")] > 1 else ""
            stems.sort(key=lambda stem: self._names[stem].order)
            finals = [stem for stem in stems if self._names[stem].stage == FINAL_STAGE]
            # A hit in the compilation cache is dumped with no target, and has no assignment.
            finals.sort(key=lambda stem: not self._names[stem].target)
            # Compilers for several targets share the names of every stage but the final one.
            for final in finals or [""]:
                own = [stem for stem in stems if stem == final or stem not in finals]
                stages = self._stages(own, is_shared=len(finals) > 1)
                words = [timestamp, f"module_{key.id:04}", key.name]
                if len(finals) > 1 or builds[key._replace(build="")] > 1:
                    target = self._names[final].target if final else ""
                    words += [key.build, target or stages[-1].platform or ""]
                label = posixpath.join(key.folder[shared:], ".".join(filter(None, words)))
                yield DumpedModule(key.id, key.name, label.lstrip("/"), stages)

    def _stems_by_module(self) -> dict[_Key, list[str]]:
        keys = {
            stem: _Key(posixpath.dirname(stem), n.module_id, n.timestamp, n.module_name, n.build)
            for stem, n in self._names.items()
        }
        # XLA leaves the module's name out of a file name that would be too long.
        named = {key._replace(name=""): key for key in keys.values() if key.name}
        # It leaves the timestamp out of a snapshot's, so the latest run wrote that last.
        latest = {key._replace(timestamp=""): key for key in sorted(keys.values())}
        groups: dict[_Key, list[str]] = {}
        for stem, key in keys.items():
            is_snapshot = self._names[stem].is_snapshot
            owner = latest.get(key) if is_snapshot and key.name else named.get(key)
            groups.setdefault(owner or key, []).append(stem)
        return groups

    def _stages(self, stems: list[str], *, is_shared: bool) -> tuple[Stage, ...]:
        """Return the stages of a module, each with another that shows if it is of an old run."""
        files = {self._names[stem].stage: self._files(stem) for stem in stems}
        stages = []
        for stem in stems:
            name = self._names[stem]
            if name.stage in REPEATS_OF_FINAL:
                relation, other = "same", FINAL_STAGE
            elif name.stage == FIRST_STAGE:
                relation, other = "after", FINAL_STAGE
            else:
                relation, other = "before", FIRST_STAGE
            is_alone = name.is_snapshot or (is_shared and name.stage == FINAL_STAGE)
            held = None if is_alone or other not in files else OtherStage(relation, files[other])
            stages.append(self._stage(stem, held))
        return tuple(stages)

    def _files(self, stem: str) -> dict[str, StoredFile]:
        # Only the proto is complete: text leaves out large constants and unused tuple elements.
        # But text reads faster, which counts for more once the proto is large.
        found = self._formats[stem]
        prefers_proto = "proto" in found and found["proto"].size <= _LARGEST_PREFERRED_PROTO
        return {kind: found[kind].file for kind in sorted(found, reverse=not prefers_proto)}

    def _stage(self, stem: str, other: OtherStage | None) -> Stage:
        name, found = self._names[stem], self._formats[stem]
        companions = find_companions(stem, self._lookup, with_proto="text" in found)
        sizes = [found[kind].size for kind in ("text", "proto") if kind in found]
        return Stage(
            name=name.stage,
            files=self._files(stem),
            size=sizes[0] or sizes[-1],
            companions=companions,
            platform=platform_of(name, companions),
            step=name.step,
            pipeline=name.pipeline,
            pass_name=name.pass_name,
            options=self._lookup(f"{stem.removesuffix(name.ending)}debug_options"),
            other_stage=other,
        )
