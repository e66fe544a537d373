"""Adds buffers up by the line, the function or the calls that made them, or by their scope."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from hloscope.analysis.sources import SourceLine, first_line
from hloscope.analysis.stacks import Stack
from hloscope.buffers.labels import CAPTURED, STAND_IN
from hloscope.frameworks import tree_name
from hloscope.ir.source import Frame
from hloscope.reports.common.groups import Grouper, Members
from hloscope.reports.memory.model import Group, MemoryBuffer


@dataclass(frozen=True, eq=False)
class _Held:
    buffer: MemoryBuffer
    line: SourceLine | None
    stack: Stack


class BufferGroups:
    """The groupings of some buffers, each given with its stack. An argument goes by its name."""

    def __init__(self, buffers: Iterable[tuple[MemoryBuffer, Stack]]) -> None:
        grouper = Grouper((_held(*each) for each in buffers), lambda held: -_bytes(held))
        self.by_source = _summed(grouper.by(lambda each: source_key(each.buffer)))
        self.by_scope = _summed(grouper.by(lambda each: scope_key(each.buffer)))
        self.by_function = _summed(grouper.by_function())
        self.by_stack = _summed(grouper.by_stack())


def _held(buffer: MemoryBuffer, stack: Stack) -> _Held:
    line = None if buffer.kind == "argument" else first_line(buffer.sources)
    return _Held(buffer, line, stack_key(buffer, stack))


def _bytes(held: list[_Held]) -> int:
    return sum(each.buffer.bytes for each in held)


def _summed(groups: Iterable[Members[_Held]]) -> tuple[Group, ...]:
    return tuple(
        Group(name, _bytes(held), len(held), sources, depth)
        for name, held, sources, depth in groups
    )


def source_key(buffer: MemoryBuffer) -> str:
    """Return the name of the buffer's group in `by_source`."""
    if buffer.kind == "argument":
        return _argument_key(buffer)
    return str(buffer.sources[0]) if buffer.sources else ""


def stack_key(buffer: MemoryBuffer, stack: Stack) -> Stack:
    """Return the calls by which a buffer with this stack is in `by_stack` and `by_function`."""
    return (Frame("", 0, _argument_key(buffer)),) if buffer.kind == "argument" else stack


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
