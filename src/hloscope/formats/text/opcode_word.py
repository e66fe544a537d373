"""What the word in an instruction's opcode position tells the reader to do."""

from __future__ import annotations

from typing import Final, final

from hloscope.formats.text.attribute_reader import AttributeList
from hloscope.ir.opcodes import (
    ASYNC_DONE,
    ASYNC_START,
    ASYNC_UPDATE,
    CONDITIONAL,
    CUSTOM_CALL,
    Opcode,
)

_OTHER_CALLEE_KEYS: Final[dict[Opcode, dict[str, int]]] = {
    CONDITIONAL: {"true_computation": 0, "false_computation": 1},
    CUSTOM_CALL: {"to_apply": 0},
    ASYNC_UPDATE: {"calls": 0},  # older text repeats the start's callee
    ASYNC_DONE: {"calls": 0},
}


@final
class OpcodeWord:
    """An opcode and, in asynchronous shorthand, the one that it wraps."""

    def __init__(self, opcode: Opcode, wrapped: Opcode | None = None) -> None:
        self.opcode: Final = opcode
        self.wrapped: Final = wrapped
        self.is_async: Final = opcode.is_async
        self.has_fixed_shape: Final = opcode.has_fixed_shape
        # The opcode whose attributes and callees are written on the line.
        owner = wrapped if wrapped is not None and opcode is ASYNC_START else opcode
        self.owner: Final = owner
        self.no_attributes: Final = AttributeList((owner, opcode), {})
        numbers = {key: number for number, key in enumerate(owner.callee_attributes)}
        numbers.update(_OTHER_CALLEE_KEYS.get(owner, {}))
        self.callee_numbers: Final = numbers
