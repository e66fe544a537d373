"""Positions as users write and read them: `name` or `name{1,0}`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice

from hloscope.analysis.position import Position
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module

_MOST_LISTED = 16
_POSITION = re.compile(r"([^\s{}]+)\s*(?:\{\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)?\s*\})?", re.ASCII)


def few_positions(names: Iterable[str]) -> tuple[str, ...]:
    """Return the first few different names, which is as many as a record lists."""
    return tuple(islice(dict.fromkeys(names), _MOST_LISTED))


def find_position(module: Module, where: str | Position | Instruction) -> Position:
    """Return the position that `where` names. The error for a mistyped name suggests others.

    A `Position` or an instruction is looked up by name, so it may come from a copy.
    """
    if isinstance(where, Instruction):
        where = Position(where)
    match = _POSITION.fullmatch(str(where).strip())
    if match is None:
        raise HloError(f"cannot read the position '{where}': write it as name or name{{1,0}}")
    name = match[1].removeprefix("%")
    if isinstance(found := module.find(name), Computation):
        root = found.root
        raise HloError(f"%{name} is a computation, not an instruction. Its root is %{root.name}.")
    instruction = module.instruction(name)
    index = tuple(int(step) for step in match[2].split(",")) if match[2] else ()
    try:
        instruction.shape.node_number(index)
    except HloError as error:
        raise HloError(f"%{name}: {error}") from None
    return Position(instruction, index)
