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

from typing import TYPE_CHECKING

from hloscope import frameworks
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import nearest_first
from hloscope.ir.partial import knows_entry
from hloscope.ir.walks import is_entry_parameter, op_name_of, users_of

if TYPE_CHECKING:
    from hloscope.analysis.cache import Analyses
    from hloscope.analysis.values.dataflow import Value


def python_name(argument: Position) -> str | None:
    """Return an argument's Python expression, such as `params['w']`, if the module records it."""
    name = frameworks.argument_name(op_name_of(argument.instruction))
    if name is None:
        return None
    return name + "".join(f"[{step}]" for step in argument.index)


def is_captured(argument: Position) -> bool:
    """Whether an argument is an array that the function closes over, and so cannot be donated.

    JAX 0.12 passes such arrays first and with no name, before arguments that have one. Where none
    has a name, nothing shows: `jax.grad` of a jitted function leaves all its arguments nameless.
    In a partial module, a name may merely be lost.
    """
    parameter, entry = argument.instruction, argument.instruction.parent
    is_nameless_array = argument.shape.element_count > 1 and not op_name_of(parameter)
    if not is_nameless_array or not frameworks.is_jitted(entry.module.name):
        return False
    if entry.module.is_partial:
        return False
    last = entry.parameter(entry.parameter_count - 1)
    # Text without metadata still shows the names in those of the instructions.
    is_numbered = frameworks.is_numbered_parameter
    if not op_name_of(last) and (is_numbered(last.name) or not is_numbered(parameter.name)):
        return False
    readers = nearest_first(parameter, users_of)
    return not any(frameworks.predates_captures(op_name_of(each)) for each in readers)


def framework_of(analyses: Analyses) -> frameworks.Framework:
    """Return the framework that made a module, as far as its name and its arguments tell."""
    return analyses.get(_framework)


def _framework(analyses: Analyses) -> frameworks.Framework:
    module = analyses.module
    op_names = (op_name_of(each) for each in module.entry.parameters)
    return frameworks.framework_of(module.name, op_names)


def argument_text(argument: Position) -> str:
    """Return an argument's Python name, or else its position as HLO text."""
    return python_name(argument) or f"%{position_text(argument)}"


def is_argument(value: Value) -> bool:
    """Whether a parameter of the program's entry computation defines a value."""
    parameter = value.instruction
    return is_entry_parameter(parameter) and knows_entry(parameter.parent.module)
