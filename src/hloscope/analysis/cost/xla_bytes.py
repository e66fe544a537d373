"""The `bytes accessed` of XLA's `HloCostAnalysis`, quirks and all.

Tiles and memory spaces do not count, and a tuple is the size of its table of pointers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import (
    CONSTANT,
    DYNAMIC_SLICE,
    DYNAMIC_UPDATE_SLICE,
    FUSION,
    SLICE,
    TUPLE,
    Opcode,
    by_opcode,
    opcodes,
)
from hloscope.ir.shape import POINTER_BYTES, Index, Shape, dense_bytes, with_element_bits
from hloscope.ir.walks import operands_of, users_of

_READ_AGAIN: Final = opcodes("broadcast reshape")


def keeps_order(transpose: Instruction) -> bool:
    """Return whether the layouts make a transpose a bitcast."""
    before, after = transpose.operand(0).shape.layout, transpose.shape.layout
    permutation = transpose.attributes.get("dimensions", ())
    if before is None or after is None or len(permutation) != len(after.minor_to_major):
        return False
    return tuple([permutation[axis] for axis in after.minor_to_major]) == before.minor_to_major


def xla_bytes(instruction: Instruction) -> int:
    """Return the bytes of an instruction that is neither a fusion nor a call."""
    return _RULES.get(instruction.opcode, _in_and_out)(instruction)


def reads_packed_array(instruction: Instruction) -> bool:
    """Return whether an operand has `E(4)` or the like, so that its shape does not give its bytes.

    XLA drops that part of the layout if the operand is a constant.
    """
    layouts = [operand.shape.layout for operand in operands_of(instruction)]
    return any(layout is not None and layout.element_bits for layout in layouts)


def _size(shape: Shape) -> int:
    return POINTER_BYTES if shape.element_type == "opaque" else dense_bytes(shape)


def _result(instruction: Instruction) -> int:
    """Return the bytes of a result. XLA drops the `E(4)` from the shape of a constant."""
    shape = instruction.shape
    return _size(with_element_bits(shape, 0) if instruction.opcode is CONSTANT else shape)


def _leaves(instruction: Instruction) -> int:
    if not instruction.shape.is_tuple:
        return _result(instruction)
    return sum([_size(leaf) for _, leaf in instruction.shape.leaves()])


def _operands(instruction: Instruction, start: int, stop: int) -> int:
    return sum([_result(each) for each in operands_of(instruction)[start:stop]])


def _in_and_out(instruction: Instruction) -> int:
    return _leaves(instruction) + _operands(instruction, 0, instruction.operand_count)


def _scatter(scatter: Instruction) -> int:
    arrays = scatter.operand_count // 2
    updates = _operands(scatter, arrays + 1, scatter.operand_count)
    return 3 * updates + _operands(scatter, arrays, arrays + 1)


_RULES: Final[dict[Opcode, Callable[[Instruction], int]]] = by_opcode(
    {
        "add-dependency after-all bitcast constant domain get-tuple-element parameter": lambda _: 0,
        "cholesky": lambda each: _operands(each, 0, 1),
        "dynamic-slice gather slice": lambda each: 2 * _result(each) + _operands(each, 1, 2),
        "dynamic-update-slice": lambda each: 2 * _operands(each, 1, 2) + _operands(each, 2, 3),
        "infeed": _leaves,
        "outfeed": lambda each: sum([_leaves(operand) for operand in operands_of(each)]),
        "scatter": _scatter,
        "transpose": lambda each: 0 if keeps_order(each) else _in_and_out(each),
        "triangular-solve": lambda each: _in_and_out(each) - _operands(each, 0, 1) // 2,
        "tuple": _result,
    }
)


@final
class FusionBytes:
    """The bytes of fusions. Ask about a nested one before the one that holds it."""

    def __init__(self) -> None:
        self._read: Final[dict[Instruction, int]] = {}

    def of(self, fusion: Instruction) -> int:
        """Return what a fusion writes, and what it reads of its constants and parameters."""
        body = fusion.fused_computation
        total = sum([_written(body, index, leaf) for index, leaf in fusion.shape.leaves()])
        for each in body.instructions:
            if each.opcode is CONSTANT and each.shape.element_count > 1:
                total += _result(each)
        for parameter in body.parameters:
            self._read[parameter] = self._read_of(parameter)
            if not parameter.shape.is_tuple:
                total += self._read[parameter]
                continue
            for index, _ in parameter.shape.leaves():
                total += self._read_of(_element(parameter, index))
        return total

    def _read_of(self, value: Instruction) -> int:
        total = 0
        is_read_whole = False
        for user in users_of(value):
            part = _part_read(value, user)
            if user.opcode is FUSION:
                total += self._read_by_nested(value, user)
            elif user.opcode in _READ_AGAIN:
                total += _result(value)
            elif part is None:
                is_read_whole = True
            else:
                total += part
        return total + (_result(value) if is_read_whole else 0)

    def _read_by_nested(self, value: Instruction, nested: Instruction) -> int:
        """Return the bytes that a nested fusion reads of one of its operands.

        If its root works directly on the parameter, XLA counts what the fusion's users read.
        """
        body = nested.fused_computation
        total = 0
        for number, operand in enumerate(operands_of(nested)):
            if operand is value:
                parameter = body.parameter(number)
                is_direct = not body.root.operand_count or body.root.operand(0) is parameter
                parts = [_part_read(nested, u) if is_direct else None for u in users_of(nested)]
                total += sum([part for part in parts if part is not None])
                pairs = zip(users_of(nested), parts, strict=True)
                whole = next((user for user, part in pairs if part is None), None)
                if whole is not None:
                    is_index = is_direct and whole.opcode in (DYNAMIC_SLICE, DYNAMIC_UPDATE_SLICE)
                    total += _result(nested) if is_index else self._read.get(parameter, 0)
        return total


def _part_read(value: Instruction, user: Instruction) -> int | None:
    """Return what a slice or an update reads of a value, or `None` for all of it."""
    opcode = user.opcode
    if user.operand(0) is not value:
        return None
    if opcode is SLICE or opcode is DYNAMIC_SLICE:
        return _result(user)
    return 0 if opcode is DYNAMIC_UPDATE_SLICE else None


def _written(body: Computation, index: Index, leaf: Shape) -> int:
    writer = body.root
    if writer.opcode is TUPLE and len(index) == 1:
        writer = writer.operand(index[0])
    if writer.opcode is DYNAMIC_UPDATE_SLICE:
        return _result(writer.operand(1))
    return _size(leaf) if leaf.is_array else 0


def _element(value: Instruction, index: Index) -> Instruction:
    """Follow the first `get-tuple-element` of each step, and stay put where there is none."""
    for step in index:
        for user in users_of(value):
            if user.tuple_index == step:
                value = user
                break
    return value
