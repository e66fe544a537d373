"""Reads which device a dump was compiled for, and how much of its memory a program may use.

A GPU dump states the size. A TPU dump only names the chip, whose size is in a table here.
These files describe the compilation and not the module, so they still hold after an edit.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from hloscope.errors import HloError, warn
from hloscope.formats.assignment.companions import companion_text
from hloscope.ir.origin import Companion, Origin

_GIB = 1 << 30


class _Chip(NamedTuple):
    """A TPU. `gibibytes` is the HBM that the compiler's out-of-memory error gives one device.

    That is what is left after the runtime has taken its share. `aliases` are the version and
    variant in a dump, which some compilers spell as a hash, and JAX's `device_kind`.
    """

    name: str
    gibibytes: float
    granule_bytes: int
    aliases: tuple[str, ...]


_CHIPS = (
    _Chip("TPU v2", 7.48, 512, ("JELLYFISH",)),
    _Chip("TPU v3", 15.48, 512, ("DRAGONFISH",)),
    _Chip("TPU v4", 30.75, 512, ("PUFFERFISH",)),
    _Chip("TPU v5e", 15.75, 512, ("VIPERFISH lite", "2093c6a02 lite", "TPU v5 lite")),
    _Chip("TPU v5p", 95.74, 32, ("VIPERFISH", "2093c6a02", "TPU v5")),
    _Chip("TPU v6e", 31.25, 32, ("GHOSTLITE", "TPU v6 lite")),
    _Chip("TPU7x", 94.75, 32, ("6acc60406",)),
)
# Other configurations divide a chip's memory in other ways, such as between its two cores.
_USUAL_CONFIGURATIONS = ("", "default", "megacore")


class Device(NamedTuple):
    """One device of a compilation. Each field is `None` where the dump does not tell.

    `granule_bytes` is the unit in which a TPU allocates the table of a tuple.
    """

    name: str | None = None
    capacity_bytes: int | None = None
    granule_bytes: int | None = None


def device_of(origin: Origin) -> Device:
    """Return the device that the files beside a module describe. Unreadable ones give a warning."""
    try:
        if Companion.TPU_TARGET in origin.companions:
            return _tpu(origin)
        if kind := companion_text(origin.companions, Companion.DEVICE_KIND):
            return _chip_named(kind) or Device(kind if origin.platform != "cpu" else None)
        return _gpu(origin)
    except HloError as error:
        warn(f"the capacity of the device is unknown: {error}")
        return Device()


def _tpu(origin: Origin) -> Device:
    target = companion_text(origin.companions, Companion.TPU_TARGET)
    version = _field(target, "version").removeprefix("TPU_VERSION_")
    device = _chip_named(f"{version} {_field(target, 'variant')}".strip()) or Device()
    settings = companion_text(origin.companions, Companion.TPU_SETTINGS)
    is_usual = (
        _field(target, "chip_config_name") in _USUAL_CONFIGURATIONS
        and not _size(target, "reserved_hbm_usage_bytes")
        and not _size(settings, "xla_tpu_max_hbm_size_mib")
        and not _size(settings, "xla_tpu_user_reserved_hbm_bytes")
    )
    return device if is_usual else device._replace(capacity_bytes=None)


def _chip_named(name: str) -> Device | None:
    name = name.lower()  # a profile writes `TPU v6 Lite`
    chip = next((c for c in _CHIPS if name in map(str.lower, (c.name, *c.aliases))), None)
    return chip and Device(chip.name, round(chip.gibibytes * _GIB), chip.granule_bytes)


def _gpu(origin: Origin) -> Device:
    """The allocator's limit, 75% of the memory by JAX's default, goes before the whole memory."""
    config = companion_text(origin.companions, Companion.MODULE_CONFIG)
    target = companion_text(origin.companions, Companion.GPU_TARGET)
    capacity = _size(config, "device_memory_size") or _size(target, "device_memory_size")
    return Device(_field(target, "device_description_str") or None, capacity)


def _field(text: str, name: str) -> str:
    """Return the first value of a scalar field in a text proto, or "" if it has none."""
    match = re.search(rf'^[ \t]*{name}: "?([^"\r\n]*)', text, re.MULTILINE)
    return match[1].strip() if match else ""


def _size(text: str, name: str) -> int | None:
    """Return a field that is a positive number. XLA writes 0 or -1 for one that is not set."""
    value = _field(text, name)
    return int(value) if re.fullmatch("[1-9][0-9]{0,18}", value) else None
