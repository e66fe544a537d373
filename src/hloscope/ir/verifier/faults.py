"""`Fault`: a broken rule while it still points into its module, and the `Problem` made of it."""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import NamedTuple

from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.partial import is_stand_in
from hloscope.ir.problem import Problem


class Fault(NamedTuple):
    """`message` continues a sentence that starts with the instruction, if there is one."""

    instruction: Instruction | None
    message: str


def as_problem(fault: Fault, module: Module) -> Problem:
    """Return the fault as plain data."""
    instruction, file = fault.instruction, module.origin.file
    if instruction is None:
        return Problem(fault.message, file=file)
    name, computation = instruction.name, instruction.parent.name
    message = f"%{name} in %{computation} {fault.message}"
    return Problem(message, name, computation, file, instruction._line or None)


def is_judged(instruction: Instruction) -> bool:
    """Return whether hloscope knows all that an instruction says, and the text really had it."""
    is_known = instruction._opcode.is_known and not instruction._attributes._has_unknown
    return is_known and not is_stand_in(instruction)
