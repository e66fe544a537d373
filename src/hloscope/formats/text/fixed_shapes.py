"""The opcodes whose shape XLA works out itself, whatever the text says."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Shape, array_shape, tuple_shape

_TOKEN: Final = array_shape("token")
_CONTEXT: Final = array_shape("u32")


def _payload(shape: Shape) -> Shape:
    if not shape.elements:
        raise HloError(f"needs a tuple that starts with the data, not {shape._bare[:80]}")
    return shape.elements[0]


def _token(instruction: Instruction) -> Shape:
    return _TOKEN


def _send(instruction: Instruction) -> Shape:
    return tuple_shape([instruction._operands[0]._shape, _CONTEXT, _TOKEN])


def _recv(instruction: Instruction) -> Shape:
    return tuple_shape([_payload(instruction._shape), _CONTEXT, _TOKEN])


def _recv_done(instruction: Instruction) -> Shape:
    return tuple_shape([_payload(instruction._operands[0]._shape), _TOKEN])


def _infeed(instruction: Instruction) -> Shape:
    return tuple_shape([_payload(instruction._shape), _TOKEN])


def _first_operand(instruction: Instruction) -> Shape:
    return instruction._operands[0]._shape


FIXED_SHAPES: Final[dict[str, Callable[[Instruction], Shape]]] = {
    "add-dependency": _first_operand,
    "after-all": _token,
    "infeed": _infeed,
    "outfeed": _token,
    "recv": _recv,
    "recv-done": _recv_done,
    "send": _send,
    "send-done": _token,
}
"""By opcode. Each needs the right number of operands, and may raise `HloError`."""
