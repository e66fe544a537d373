"""The entry's arguments under the names that they have in the user's program.

>>> from hloscope.analysis.arguments import argument_text
>>> module = hloscope.loads('''
... ENTRY main {
...   w = f32[8] parameter(0), metadata={op_name="params['w']"}
...   x = f32[8] parameter(1)
...   ROOT y = f32[8] multiply(w, x)
... }''')
>>> [argument_text(hloscope.Position(each)) for each in module.entry.parameters]
["params['w']", '%x']
"""

from __future__ import annotations

from hloscope import frameworks
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.values.dataflow import Value
from hloscope.ir.walks import is_entry_parameter


def python_name(argument: Position) -> str | None:
    """Return an argument's Python expression, such as `params['w']`, if the module records it."""
    name = frameworks.argument_name(argument.instruction.metadata.op_name)
    if name is None:
        return None
    return name + "".join(f"[{step}]" for step in argument.index)


def is_captured(argument: Position) -> bool:
    """Whether an argument is an array that the function closes over, and so cannot be donated."""
    parameter, entry = argument.instruction, argument.instruction.parent
    last = entry.parameter(entry.parameter_count - 1)
    return argument.shape.element_count > 1 and frameworks.is_captured_argument(
        entry.module.name, parameter.metadata.op_name, last.metadata.op_name
    )


def argument_text(argument: Position) -> str:
    """Return an argument's Python name, or else its position as HLO text."""
    return python_name(argument) or f"%{position_text(argument)}"


def is_argument(value: Value) -> bool:
    """Whether a parameter of the entry computation defines a value."""
    return is_entry_parameter(value.instruction)
