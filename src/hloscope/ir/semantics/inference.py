"""The shape of an instruction's result: XLA's `ShapeInference`.

>>> from hloscope.ir.semantics.inference import infer
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8,2] parameter(0)
...   ROOT y = f32[] concatenate(x, x), dimensions={1}
... }''')
>>> print(infer(module.entry.root))
f32[8,4]{1,0}

A rule checks what it needs to get the shape right. The rest, such as the operands' element types
and a reducer's signature, is in each row's `verifies`. What the operands leave open, such as the
type of a `convert`, is taken from the instruction's own shape.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.errors import HloError
from hloscope.ir.opcodes import Opcode
from hloscope.ir.semantics.rules import InferenceError, Rules, inputs_of
from hloscope.ir.shape import Shape
from hloscope.ir.syntax import attribute_table

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_LOADED: Final[dict[str, Rules]] = {}  # by name, since a string hashes faster than an `Opcode`
_UNKNOWN_OPCODE: Final = Rules(no_inference="hloscope does not know the opcode")


def rules_of(opcode: Opcode) -> Rules:
    """Return an opcode's row of the table. An unknown opcode has no rules.

    The first call loads the table, which most commands never need.
    """
    if not _LOADED:
        from hloscope.ir.semantics.table import RULES

        _LOADED.update({each.name: rules for each, rules in RULES.items()})
    return _LOADED.get(opcode.name, _UNKNOWN_OPCODE)


def infer(instruction: Instruction) -> Shape:
    """Return the shape that an instruction's operands, attributes and callees give its result.

    The instruction must have no problem of `Level.FORM`. It is an `InferenceError` if no shape
    would be right, and a plain `HloError` if hloscope cannot tell.
    """
    opcode, attributes = instruction.opcode, instruction.attributes
    rules = rules_of(opcode)
    rule = rules.infer
    if rule is None:
        raise HloError(f"the shape of a {opcode} cannot be inferred: {rules.no_inference}")
    for key in attribute_table.required(opcode):
        if key not in attributes:
            raise InferenceError(f"it needs the attribute '{key}'")
    return rule(inputs_of(instruction))


def is_known_form(instruction: Instruction) -> bool:
    """Return whether the rules cover an instruction's attributes, and all its sizes are bounded."""
    attributes = instruction.attributes
    variants = rules_of(instruction.opcode).uncertain_with
    if attributes.has_unknown or any(key in attributes for key in variants):
        return False
    is_given_unbounded = any(operand.shape.is_unbounded for operand in instruction.operands)
    return not (is_given_unbounded or instruction.shape.is_unbounded)
