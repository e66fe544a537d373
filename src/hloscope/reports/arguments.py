"""The entry's arguments under the names that they have in the user's program."""

from __future__ import annotations

import re

from hloscope.analysis.position import Position
from hloscope.reports.positions import position_text

_TREE_NAME = re.compile(r"[^\[.{]*")


def python_name(argument: Position) -> str | None:
    """JAX records the Python expression, such as `params['w']`, as the op name."""
    name = argument.instruction.metadata.op_name.replace("\\'", "'")
    if not name or name == "XLA_Args":
        return None
    return name + "".join(f"[{step}]" for step in argument.index)


def argument_text(argument: Position) -> str:
    """The Python name, or else the position as HLO spells it."""
    return python_name(argument) or f"%{position_text(argument)}"


def tree_name(name: str) -> str:
    """The pytree that a leaf is part of: `params` for `params['w']`. A `%position` is its own."""
    match = None if name.startswith("%") else _TREE_NAME.match(name)
    return match[0] if match and match[0] else name
