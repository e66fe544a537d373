"""How reports and their views write shapes, lines and arguments in few words."""

from __future__ import annotations

from collections.abc import Sequence

from hloscope.analysis.sources import SourceLine
from hloscope.frameworks import tree_name


def bare_shape(shape: str) -> str:
    """Return an array's shape without its layout. Any tuple is just `tuple`."""
    return "tuple" if shape.startswith("(") else shape.partition("{")[0]


def at(sources: Sequence[SourceLine], most: int = 1) -> str:
    """Return ` at file:line` with the first `most` lines, or nothing if there are none."""
    return f" at {', '.join(map(str, sources[:most]))}" if sources else ""


def name_and_line(name: str, sources: Sequence[SourceLine]) -> str:
    """Return `%name (file:line)` with the first line, or just `%name` if there is none."""
    return f"%{name} ({sources[0]})" if sources else f"%{name}"


def pytree_of(argument: str) -> str:
    """Return the name of an argument's pytree. All nameless arguments share the empty one."""
    return "" if argument.startswith("%") else tree_name(argument)
