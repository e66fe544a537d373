"""Positions as users write them, `name` or `name{1,0}`, and what reports say of them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice

from hloscope.analysis.position import Position
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CUSTOM_CALL
from hloscope.reports.common import SourceLine, sources_of

_POSITION = re.compile(r"([^\s{}]+)\s*(?:\{\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)?\s*\})?", re.ASCII)
_MOST_ASKED = 24
_MOST_LINES = 4


def find_position(module: Module, where: str | Position | Instruction) -> Position:
    """The position of `module` that `where` names. A mistyped name gets the nearest matches.

    A `Position` or an instruction is looked up by name, so it may come from a copy.
    """
    if isinstance(where, Instruction):
        where = Position(where)
    match = _POSITION.fullmatch(str(where).strip())
    if match is None:
        raise HloError(f"cannot read the position '{where}': write it as name or name{{1,0}}")
    name = match[1].removeprefix("%")
    if name not in module._instruction_names.owners and name in module._computation_names.owners:
        root = module.computation(name).root
        raise HloError(f"%{name} is a computation, not an instruction. Its root is %{root.name}.")
    instruction = module.instruction(name)
    index = tuple(int(step) for step in match[2].split(",")) if match[2] else ()
    try:
        instruction.shape.node_number(index)
    except HloError as error:
        raise HloError(f"%{name}: {error}") from None
    return Position(instruction, index)


def position_text(position: Position) -> str:
    """A position as the command line takes it, with no braces for the whole shape."""
    return str(position) if position.index else position.instruction.name


def looks_like_scratch(position: Position) -> bool:
    """Whether this has the form in which cuBLAS, cuDNN and the like ask XLA for a workspace."""
    if position.instruction.opcode is not CUSTOM_CALL or not position.index:
        return False
    return position.shape.element_type in ("s8", "u8") and len(position.shape.dimensions) == 1


def first_sources(instructions: Iterable[Instruction]) -> tuple[SourceLine, ...]:
    """A few distinct lines: the most telling one of each of the first instructions."""
    asked = islice(instructions, _MOST_ASKED)
    return few_lines(line for each in asked for line in sources_of(each)[:1])


def few_lines(lines: Iterable[SourceLine]) -> tuple[SourceLine, ...]:
    """The first few that differ in file or line."""
    distinct: dict[str, SourceLine] = {}
    for line in lines:
        distinct.setdefault(str(line), line)
    return tuple(distinct.values())[:_MOST_LINES]
