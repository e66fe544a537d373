"""Adds buffers up by the line that made them, or by their scope."""

from __future__ import annotations

from collections.abc import Callable

from hloscope.buffers.attribution import CAPTURED, STAND_IN
from hloscope.frameworks import tree_name
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory.model import Group, MemoryBuffer


def groups_by(
    buffers: tuple[MemoryBuffer, ...], key: Callable[[MemoryBuffer], str]
) -> tuple[Group, ...]:
    """Return the sum of the buffers that share each key, largest first."""
    by_name = grouped(buffers, key).items()
    groups = (Group(name, sum(b.bytes for b in alike), len(alike)) for name, alike in by_name)
    return tuple(sorted(groups, key=lambda group: -group.bytes))


def source_key(buffer: MemoryBuffer) -> str:
    """Return the name of the buffer's group in `by_source`."""
    if buffer.kind == "argument":
        return _argument_key(buffer)
    return str(buffer.sources[0]) if buffer.sources else ""


def scope_key(buffer: MemoryBuffer) -> str:
    """Return the name of the buffer's group in `by_scope`."""
    return _argument_key(buffer) if buffer.kind == "argument" else buffer.scope


def _argument_key(buffer: MemoryBuffer) -> str:
    """Group the leaves of one pytree together: `params['w']` is part of `params`."""
    if buffer.label == STAND_IN:
        return "stand-ins"
    if buffer.label == CAPTURED:
        return "captured arrays"
    return "arguments" if buffer.label == buffer.name else f"argument {tree_name(buffer.label)}"
