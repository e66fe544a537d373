"""Reads the names of the files in a dump folder: the inverse of XLA's `FilenameFor`.

    [TIMESTAMP.]module_ID[.NAME][.cl_NUMBER].STAGE.txt

A module's name may hold dots and numbers, so the stage is recognised from the right.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from hloscope.formats.files.stored import StoredFile
from hloscope.formats.files.streams import COMPRESSORS, without_compression_suffix
from hloscope.ir.origin import FINAL_STAGE, FIRST_STAGE, Companion

Lookup: TypeAlias = Callable[[str], StoredFile | None]
"""Finds a file by its name, on disk or in an archive."""

_TEXT_COMPANIONS = {
    "-buffer-assignment.txt": Companion.ASSIGNMENT_TEXT,
    "-buffer-assignment-values.txt": Companion.VALUES_TEXT,
    "-live-range.txt": Companion.LIVE_RANGE_TEXT,
}
_MODULE_COMPANIONS = (
    Companion.TPU_TARGET,
    Companion.TPU_SETTINGS,
    Companion.GPU_TARGET,
    Companion.MODULE_CONFIG,
)
_CODEGEN_STAGE = "after_codegen"
REPEATS_OF_FINAL = (
    f"{FINAL_STAGE}_after_buffer_assignment",
    "oom_intermediate_module",
    _CODEGEN_STAGE,
)
"""The stages at which a TPU's compiler writes the optimized module again, in their order."""
TWINS_OF_CODEGEN = (FINAL_STAGE, REPEATS_OF_FINAL[0])
"""The stages that come with the stage `after_codegen`, if the dump has it."""

_FORMATS = {
    ".hlo.pb": "proto",
    ".pb": "proto",
    ".hlo.txt": "text",
    ".txt": "text",
    ".hlo": "text",
    ".log": "text",
    ".md": "text",
    ".mlir": "stablehlo",
}
_MODULE = re.compile(r"(?:([^.]+)\.)?module_(\d{4,10})(\..+)")
_BUILD_NUMBER = re.compile(r"\.(cl_\d+)$")
_STAGES = (
    r"(?P<step>\d{4,9})\.(?P<pipeline>[^.]+)\.after_(?P<after>[^.]+)\.before_[^.]+",
    r"(?P<step>\d{4,9})\.(?P<after>(?!sm_\d)[^.]+)\.(?:after|before)_(?!optimizations)[^.]+",
    r"(?P<target>(?:sm_\d+\.)?\w+)_after_optimizations",
    r"(?:before|after)_\w+|oom_intermediate_module",
    r"(?P<snapshot>snapshot\.-?\d+|execution_\d+\.hlo_(?:unoptimized_)?snapshot)",
)
_PLATFORMS = (("cpu", "cpu"), ("gpu", "gpu"), ("sm_", "gpu"), ("gfx", "gpu"), ("tpu", "tpu"))


@dataclass(frozen=True)
class DumpName:
    """The parts of a module file's name. `step` numbers the pass-by-pass files.

    `build` is the compiler's, as "cl_8139". `target` is what XLA puts before the final stage,
    as "sm_9.0_gpu". `ending` is the whole stage as the name spells it.
    """

    timestamp: str
    module_id: int
    module_name: str
    stage: str
    platform: str | None
    step: int | None
    pipeline: str | None
    pass_name: str | None
    is_snapshot: bool
    build: str
    target: str
    ending: str

    @property
    def order(self) -> tuple[int, int, str]:
        """A key that sorts the stages of a module as the compiler went through them.

        Snapshots come first so that they are the last stage only where there is no other.
        """
        if self.is_snapshot:
            rank = 0
        elif self.step is not None:
            rank = 4
        elif self.stage in REPEATS_OF_FINAL:
            rank = 7 + REPEATS_OF_FINAL.index(self.stage)
        elif FINAL_STAGE in self.stage:
            rank = 5 if "before_buffer_assignment" in self.stage else 6
        else:
            rank = {FIRST_STAGE: 1, "after_spmd_partitioner": 2}.get(self.stage, 3)
        return rank, self.step or 0, self.stage


def split_format(name: str) -> tuple[str, str | None]:
    """Split a file name into its stem and the format that its suffixes stand for, if any."""
    name = without_compression_suffix(name)
    for suffix, kind in _FORMATS.items():
        if name.endswith(suffix):
            return name.removesuffix(suffix), kind
    return name, None


def read_name(stem: str) -> DumpName | None:
    """Parse a file name that has no folder or suffixes. Return `None` if XLA did not give it."""
    module = _MODULE.fullmatch(stem) if len(stem) < 512 else None
    if module is None:
        return None
    timestamp, number, rest = module.groups("")
    for pattern in _STAGES:
        if stage := re.search(rf"\.({pattern})$", rest):
            parts = stage.groupdict()
            target = parts.get("target", "")
            module_name, build, *_ = *_BUILD_NUMBER.split(rest[: stage.start()]), ""
            return DumpName(
                timestamp=timestamp,
                module_id=int(number),
                module_name=module_name[1:],
                stage=FINAL_STAGE if target else stage[1],
                platform=next((name for mark, name in _PLATFORMS if mark in target), None),
                step=int(parts["step"]) if "step" in parts else None,
                pipeline=parts.get("pipeline"),
                pass_name=parts.get("after"),
                is_snapshot="snapshot" in parts,
                build=build,
                target=target,
                ending=stage[1],
            )
    return None


def name_of_file(path: str | None) -> DumpName | None:
    """Return the parts of the name at the end of `path`, or `None` if XLA did not name the file."""
    return read_name(os.path.basename(split_format(path or "")[0]))


def find_companions(
    stem: str, lookup: Lookup, *, with_proto: bool
) -> dict[Companion, Callable[[], bytes]]:
    """Return a function to read each file that XLA wrote beside the module file `stem`.

    With `with_proto`, the buffer assignment inside the
    module's proto counts too. A stage that repeats the final one has the assignment of that.
    """

    def find(path: str) -> StoredFile | None:
        return next(filter(None, (lookup(path + end) for end in ("", *COMPRESSORS))), None)

    name = read_name(os.path.basename(stem))
    if name is None:
        return _assignment_at(stem, find, with_proto, is_final=False)
    base = stem.removesuffix(f".{name.ending}")
    if name.stage in REPEATS_OF_FINAL:
        readers = _assignment_at(f"{base}.{FINAL_STAGE}", find, with_proto=True, is_final=True)
    else:
        readers = _assignment_at(stem, find, with_proto, is_final=name.stage == FINAL_STAGE)
    files = {kind: find(base + kind.value) for kind in _MODULE_COMPANIONS}
    if name.platform == "cpu":  # It is left from a run on a GPU.
        del files[Companion.GPU_TARGET]
    if name.stage in TWINS_OF_CODEGEN:
        late = f"{base}.{_CODEGEN_STAGE}"
        files[Companion.CODEGEN_MODULE] = find(f"{late}.txt") or find(f"{late}.hlo.pb")
    return readers | {kind: file.read for kind, file in files.items() if file}


def _assignment_at(
    stem: str, find: Lookup, with_proto: bool, is_final: bool
) -> dict[Companion, Callable[[], bytes]]:
    readers: dict[Companion, Callable[[], bytes]] = {}
    for suffix, kind in _TEXT_COMPANIONS.items():
        if file := find(stem + suffix):
            readers[kind] = file.read
    if with_proto and (readers or is_final) and (proto := find(f"{stem}.hlo.pb")):
        for kind in (Companion.MODULE_PROTO, Companion.ASSIGNMENT_PROTO):
            readers[kind] = partial(_read_part, proto, kind)
    return readers


def platform_of(name: DumpName | None, companions: Container[Companion]) -> str | None:
    """Return the platform that a file's name shows, or a TPU's description beside it."""
    if Companion.TPU_TARGET in companions or Companion.TPU_SETTINGS in companions:
        return "tpu"
    return name.platform if name else None


# Stored pickles of a `Dump` name this function and its module.
def _read_part(proto: StoredFile, kind: Companion) -> bytes:
    from hloscope.formats.proto.reader import split_proto

    module, assignment = split_proto(proto.read(), file=proto.name)
    return module if kind is Companion.MODULE_PROTO else assignment
