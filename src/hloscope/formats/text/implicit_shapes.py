"""Where XLA's parser departs from shape inference, when it works out a shape by itself.

No dump leaves a shape out, so this file is loaded only for text that a person wrote.
"""

from __future__ import annotations

from typing import Final

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BROADCAST, opcodes
from hloscope.ir.semantics.dimensions import array_of, extents
from hloscope.ir.semantics.inference import infer, rules_of
from hloscope.ir.shape import Shape

_ALWAYS_WRITTEN: Final = opcodes(
    """all-gather all-gather-done all-gather-start all-reduce all-reduce-done all-reduce-start
    all-to-all async-done async-start async-update collective-broadcast collective-permute
    collective-permute-done collective-permute-start collective-reduce copy-done copy-start fusion
    infeed outfeed ragged-all-to-all recv recv-done reduce-scatter send send-done
    dynamic-slice dynamic-update-slice reduce-precision rng-get-and-update-state slice"""
)
"""The opcodes that have a shape rule, but that XLA's parser refuses without a written shape."""

_MOST_NESTED: Final = 50_000  # or each short line `tuple(t, t)` would double the memory taken


def omitted_shape(instruction: Instruction) -> Shape:
    """Return the shape of an instruction that is written without one.

    An error continues a sentence that starts with the instruction's name.
    """
    opcode = instruction.opcode
    has_rule = rules_of(opcode).infer is not None and opcode not in _ALWAYS_WRITTEN
    if not has_rule and opcode is not BROADCAST and not opcode.is_elementwise:
        cause = f"the shape of a {opcode} cannot be inferred; write it before the opcode"
        raise HloError(f"is written without a shape: {cause}")
    try:
        if opcode is BROADCAST:
            return _broadcast(instruction)
        if not has_rule:
            raise HloError("XLA needs it written before the opcode")
        _require_modest_size(instruction)
        return infer(instruction)
    except HloError as error:
        cause = f"cannot infer the shape of this {opcode}: {error}"
        raise HloError(f"is written without a shape: {cause}") from None


def _broadcast(broadcast: Instruction) -> Shape:
    """With no shape to go by, XLA reads `dimensions` as the sizes of new leading dimensions."""
    operand = broadcast.operand(0).shape
    leading = [(size, False) for size in broadcast.attributes.get("dimensions", ())]
    return array_of(operand.element_type, leading + extents(operand))


def _require_modest_size(instruction: Instruction) -> None:
    nested = sum(operand.shape.node_count - 1 for operand in instruction.operands)
    if instruction.operand_count > 1 and nested > _MOST_NESTED:
        raise HloError(f"its operands hold over {_MOST_NESTED:,} tuple elements; write it out")
