"""Makes installed packages count as the user's own code, for all that is asked of one module."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from hloscope import frameworks
from hloscope.errors import HloError, warn
from hloscope.ir import unchecked
from hloscope.ir.module import Module
from hloscope.ir.source import FrameTable
from hloscope.ir.walks import all_instructions

Packages: TypeAlias = str | Iterable[str]
"""One or more names as they are imported, such as `flax.nnx`. Commas may part them."""


def package_names(packages: Packages) -> tuple[str, ...]:
    """Return each name once, or raise an `HloError` for one that no package can have."""
    texts = [packages] if isinstance(packages, str) else packages
    names = [name.strip() for text in texts for name in str(text).split(",")]
    for name in names:
        if not all(part.replace("-", "_").isidentifier() for part in name.split(".")):
            raise HloError(
                f"{name!r} is not a package: give its name as imported, such as flax.nnx"
            )
    return tuple(dict.fromkeys(name.replace("-", "_") for name in names))


def claim(module: Module, packages: tuple[str, ...]) -> Module:
    """Add to the own packages of a module that nothing has analysed yet, and return it."""
    if not packages:
        return module
    old = unchecked.frames_of(module) or FrameTable([], [], [], [])
    own = (*old.own, *packages)
    unchecked.set_frames(
        module, FrameTable(old.files, old.functions, old.locations, old.frames, own)
    )
    files = old.files or {each.source.file for each in all_instructions(module) if each.source}
    for name in packages:
        if not any(frameworks.is_in_package(file, name) for file in files):
            warn(f"no stack frame of {module.name} is in the package {name}")
    return module
