"""What a pattern compares in an instruction: the value of a constant, and attributes."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

from hloscope.errors import HloError
from hloscope.ir.defaults import default
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS, rounded
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BROADCAST, CALLEE_LISTS, CONSTANT
from hloscope.ir.shape import Shape, array_shape
from hloscope.ir.syntax.literal import literal_values
from hloscope.patterns.nodes import ABSENT

_FIRST_ELEMENT = re.compile(r"[{\s]+([-+.\w]+)\s*,")


def attribute(key: str, instruction: Instruction) -> object:
    """Return an attribute or its default. One that is unreadable, or has neither, is `ABSENT`."""
    if key in instruction.attributes:
        try:
            return instruction.attributes[key]
        except HloError:
            return ABSENT
    value = default(key, instruction)
    return ABSENT if value is None else value


def callee(key: str, instruction: Instruction) -> object:
    """Return the computation that `key` names, or all of them if it names a list."""
    keys, callees = instruction.opcode.callee_attributes, instruction.called_computations
    if key not in keys:
        return ABSENT
    if key in CALLEE_LISTS:
        return callees
    return callees[keys.index(key)] if callees else ABSENT


def is_all(number: float, instruction: Instruction) -> bool:
    """Return whether this is a constant, or a broadcast of one, that holds only `number`."""
    constant = instruction.operand(0) if instruction.opcode is BROADCAST else instruction
    shape, text = constant.shape, constant.literal
    if constant.opcode is not CONSTANT or not shape.is_array or text is None:
        return False
    first = _FIRST_ELEMENT.match(text)  # which spares decoding a whole matrix of weights
    if first and not _holds_only(number, array_shape(shape.element_type, ()), first[1]):
        return False
    return _holds_only(number, shape, text)


def _holds_only(number: float, shape: Shape, text: str) -> bool:
    element_type = COMPLEX_PARTS.get(shape.element_type, shape.element_type)
    values = _distinct_reals(shape, text)
    return bool(values) and all(_equals(number, value, element_type) for value in values)


@functools.lru_cache(maxsize=64)  # so that a large constant is decoded once for all its users
def _distinct_reals(shape: Shape, text: str) -> tuple[Any, ...]:
    """Return a literal's different elements, or none if any is unknown or is not real."""
    values = _values(shape, text) or ()
    if shape.element_type in COMPLEX_PARTS:
        values = () if any(values[1::2]) else values[::2]
    return tuple({repr(value): value for value in values}.values())


def _equals(number: float, value: Any, element_type: str) -> bool:
    """Compare with one element. Only a number with a point is rounded, or has a sign at zero."""
    if isinstance(number, bool):
        return value is number
    if isinstance(value, str):  # a NaN
        return isinstance(number, float) and math.isnan(number)
    form = FLOAT_FORMATS.get(element_type)
    if isinstance(number, int) or form is None or not math.isfinite(number):
        return bool(value == number)
    if math.isinf(value) or (value == 0) != (number == 0):
        return False
    return repr(rounded(number, form)) == repr(value)


def has_literal(text: str, constant: Instruction) -> bool:
    """Return whether a constant has the value that `text`, read at its shape, stands for."""
    wanted = _values(constant.shape, text)
    if wanted is None:
        return False
    return repr(wanted) == repr(_values(constant.shape, constant.literal or ""))


def _values(shape: Shape, text: str) -> tuple[Any, ...] | None:
    try:
        return literal_values(shape, text)
    except HloError:
        return None
