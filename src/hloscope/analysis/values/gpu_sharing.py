"""When a GPU kernel may write its result over an operand: XLA's `NVPTXAliasInfo::MayAlias`.

A fusion may if each element of the operand is read only by the thread that writes
the same element of the result. XLA asks its emitters which reduction or transpose
shapes a kernel; here the fusion's kind stands in for that. One question costs the
part of the fusion that the operand reaches.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import re
from typing import Final, final

from hloscope.analysis.position import Position
from hloscope.analysis.values.buffer_sharing import Elementwise, Hint
from hloscope.ir import opcodes
from hloscope.ir.editing.links import slots_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.shape import ELEMENT_BITS, Index, Shape

_MATMUL: Final = '"__cublas$lt$matmul"'
_BIAS: Final = 2
_BETA: Final = re.compile(r'"beta\\?": ?-?[0.]*[1-9]')


def backend_hint(platform: str | None) -> Hint | None:
    """The say of the module's backend on which operands may be overwritten. Only a GPU has one."""
    return GpuSharing().may_alias if platform == "gpu" else None


@final
class GpuSharing:
    """`may_alias` is a `Hint` for `BufferSharing`."""

    def __init__(self) -> None:
        self._elementwise: Final = Elementwise()

    def may_alias(self, operand: Instruction, user: Instruction, index: Index) -> bool | None:
        opcode = user._opcode
        if opcode is opcodes.FUSION:
            fits = _same_elements(operand._shape, user._shape.subshape(index))
            return fits and self._fusion_may_alias(user, slots_of(user, operand)[0], index)
        if opcode is opcodes.ALL_REDUCE or opcode is opcodes.COLLECTIVE_BROADCAST:
            return len(user._operands) == 1 or (bool(index) and index[0] in slots_of(user, operand))
        if opcode is opcodes.CUSTOM_CALL:
            return index == (0,) and slots_of(user, operand) == [_BIAS] and _accumulates(user)
        return None

    def _fusion_may_alias(self, fusion: Instruction, number: int, index: Index) -> bool:
        body = fusion._callees[0]
        results = body.root._operands if body.root._opcode.flow is Flow.TUPLE else [body.root]
        result = body.root
        for step in index:
            if result._opcode.flow is Flow.TUPLE:
                result = result._operands[step]
        writer = result._operands[0] if result._opcode.flow is Flow.BITCAST else result
        is_tiled = fusion._attributes.text("kind") == "kInput"
        reduction = _first_reduction(results) if is_tiled else None

        reached = self._reached_in_step(body._parameters[number], writer, index, reduction)
        if result not in reached or result is reduction:
            return result in reached
        others = [each for each in results if each in reached]
        if all(each is result for each in others):
            return True
        is_transposing = is_tiled and reduction is None and _follows_transpose(others)
        return writer._opcode.is_elementwise and not is_transposing

    def _reached_in_step(
        self, start: Instruction, writer: Instruction, index: Index, reduction: Instruction | None
    ) -> set[Instruction]:
        """All that `start` reaches; or nothing, if its elements change places on the way."""
        reached = {start}
        pending = [start]
        while pending:
            source = pending.pop()
            if source is reduction:  # It is finished before any result is written.
                continue
            for user in source.users:
                if user is not reduction and not self._keeps_step(source, user, writer, index):
                    return set()
                if user not in reached:
                    reached.add(user)
                    pending.append(user)
        return reached

    def _keeps_step(
        self, source: Instruction, user: Instruction, writer: Instruction, index: Index
    ) -> bool:
        opcode = user._opcode
        if opcode.flow is Flow.BITCAST or opcode.flow is Flow.TUPLE:
            return True
        numbers = slots_of(user, source)
        if opcode is opcodes.DYNAMIC_SLICE:
            return _reads_what_is_replaced(user, writer)
        if user is writer:
            if opcode is opcodes.SCATTER:
                return len(numbers) == 1 and numbers[0] < len(user._operands) // 2
            if opcode is opcodes.SORT:
                return numbers == list(index)
            if opcode is opcodes.DYNAMIC_UPDATE_SLICE:
                return numbers[0] < 2
        return opcode is not opcodes.COPY and self._elementwise.on_operand(user, numbers[0])


def _same_elements(operand: Shape, result: Shape) -> bool:
    if not (operand.is_array and result.is_array):
        return operand == result
    same_width = ELEMENT_BITS[operand.element_type] == ELEMENT_BITS[result.element_type]
    return same_width and operand.element_count == result.element_count


def _accumulates(call: Instruction) -> bool:
    """Whether this is a cuBLASLt product that adds a whole matrix to its result."""
    config = call._attributes.text("backend_config") or ""
    is_matmul = call._attributes.text("custom_call_target") == _MATMUL
    return is_matmul and _BETA.search(config) is not None


def _reads_what_is_replaced(read: Instruction, writer: Instruction) -> bool:
    """Whether a dynamic slice takes just the part of an array that `writer` then updates."""
    if writer._opcode is not opcodes.DYNAMIC_UPDATE_SLICE:
        return False
    if read._operands[0] is not writer._operands[0] or read._shape != writer._operands[1]._shape:
        return False
    return read._shape.element_count == 1 or read._operands[1:] == writer._operands[2:]


def _is_transparent(instruction: Instruction) -> bool:
    opcode = instruction._opcode
    is_plumbing = opcode.flow is Flow.BITCAST or opcode.flow is Flow.ELEMENT
    return is_plumbing or (opcode.is_elementwise and opcode is not opcodes.COPY)


def _first_reduction(results: list[Instruction]) -> Instruction | None:
    for result in results:
        while len(result._operands) == 1 and _is_transparent(result):
            result = result._operands[0]
        if result._opcode is opcodes.REDUCE:
            return result
    return None


def _follows_transpose(results: list[Instruction]) -> bool:
    seen = set(results)
    pending = list(results)
    while pending:
        instruction = pending.pop()
        if instruction._opcode is opcodes.TRANSPOSE or instruction._opcode is opcodes.COPY:
            return True
        if _is_transparent(instruction):
            fresh = [operand for operand in instruction._operands if operand not in seen]
            seen.update(fresh)
            pending.extend(fresh)
    return False


def looks_like_scratch(position: Position) -> bool:
    """Whether this has the form in which cuBLAS, cuDNN and the like ask XLA for a workspace."""
    if position.instruction.opcode is not opcodes.CUSTOM_CALL or not position.index:
        return False
    return position.shape.element_type in ("s8", "u8") and len(position.shape.dimensions) == 1
