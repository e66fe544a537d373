"""The entry's arguments under the names that they have in the user's program."""

from __future__ import annotations

from hloscope import frameworks
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.values.dataflow import Value
from hloscope.ir.opcodes import PARAMETER


def python_name(argument: Position) -> str | None:
    """JAX records the Python expression, such as `params['w']`, as the op name."""
    name = frameworks.argument_name(argument.instruction.metadata.op_name)
    if name is None:
        return None
    return name + "".join(f"[{step}]" for step in argument.index)


def is_captured(argument: Position) -> bool:
    """Whether it is an array that the function closes over, which the caller cannot donate.

    Recent versions of JAX pass these first, and name all the other arguments.
    """
    last = argument.instruction.parent._parameters[-1]
    is_nameless = not argument.instruction.metadata.op_name and argument.shape.element_count > 1
    is_from_jax = frameworks.is_jax_module(argument.instruction.parent.module.name)
    return is_nameless and is_from_jax and bool(last.metadata.op_name)


def argument_text(argument: Position) -> str:
    """The Python name, or else the position as HLO spells it."""
    return python_name(argument) or f"%{position_text(argument)}"


def is_argument(value: Value) -> bool:
    computation = value.instruction.parent
    return value.instruction._opcode is PARAMETER and computation is computation.module.entry
