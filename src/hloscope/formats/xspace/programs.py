"""Reads the programs out of a profile. The plane `/host:metadata` has the `HloProto` of each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from hloscope.formats.files.stored import StoredFile
from hloscope.formats.xspace.planes import Plane
from hloscope.formats.xspace.wire import (
    DEVICE_PLANES,
    EVENT_METADATA,
    HOST_PLANE,
    LINES,
    open_profile,
    text,
)

_METADATA_PLANE = "/host:metadata"
_CPU_THREADS = ("tf_XLAEigen", "tf_XLAPjRtCpuClient", "tf_XLATfrtCpuClient")
_HLO_STAT = "hlo proto"
_DEVICE_STATS = ("gpu_device_name", "device_type_string")
_NAME_AND_ID = re.compile(r"(.*)\((\d{1,20})\)")


class Program(NamedTuple):
    """One compiled program. Events name it by its `label`, such as `jit_step(17)`."""

    label: str
    name: str
    id: int | None
    proto: bytes


class Profile(NamedTuple):
    """The programs of one host by id, with their platform and kind of device if there is one."""

    programs: list[Program]
    platform: str | None
    device_kind: str | None


def read_profile(file: StoredFile) -> Profile:
    """Return the programs in a profile. The time does not depend on the number of events."""
    programs: list[Program] = []
    platforms: set[str] = set()
    kinds: set[str] = set()
    with open_profile(file) as wire:
        for name, end in wire.planes():
            if name == _METADATA_PLANE:
                programs += _programs(Plane(wire, end, wants=[EVENT_METADATA]))
            elif name == HOST_PLANE:
                threads = [wire.name(stop) for each, stop in wire.fields(end) if each == LINES]
                platforms |= {"cpu" for each in threads if each.startswith(_CPU_THREADS)}
            elif name.startswith(tuple(DEVICE_PLANES)):
                platforms |= {each for mark, each in DEVICE_PLANES.items() if name.startswith(mark)}
                stats = Plane(wire, end, wants=[]).stats
                kinds |= {str(stats[each]) for each in _DEVICE_STATS if stats.get(each)}
    programs.sort(key=lambda each: (each.id or 0, each.label))
    platform = platforms.pop() if len(platforms) == 1 else None
    return Profile(programs, platform, kinds.pop() if platform and len(kinds) == 1 else None)


def name_and_id(label: str) -> tuple[str, int | None]:
    """Split a program's label: `jit_step` and 17 for `jit_step(17)`."""
    parts = _NAME_AND_ID.fullmatch(label)
    return (parts[1], int(parts[2])) if parts else (label, None)


def _programs(plane: Plane) -> Iterator[Program]:
    """Each program is the metadata of an event."""
    for metadata in plane.event_metadata.values():
        label = text(metadata.name)
        for name, value in plane.named(metadata.stats).items():
            if isinstance(value, bytes) and name.lower() == _HLO_STAT:
                yield Program(label, *name_and_id(label), value)
