"""When a GPU kernel may write its output over an operand: XLA's `NVPTXAliasInfo::MayAlias`.

A fusion may do so if each element of the operand is read only by the thread that writes the same
element of the output. Unlike the general rules, this allows the shape and element type to change:

>>> module = hloscope.loads('''
... flatten {
...   square = f32[4,4] parameter(0)
...   flat = f32[16] bitcast(square)
...   ROOT rounded = s32[16] convert(flat)
... }
... ENTRY main {
...   x = f32[4,4] parameter(0)
...   ROOT fused = s32[16] fusion(x), kind=kLoop, calls=flatten
... }''')
>>> from hloscope.analysis.values.gpu_sharing import GpuSharing
>>> GpuSharing().may_alias(module.instruction("x"), module.instruction("fused"), ())
True

XLA asks its emitters whether a kernel is built around a reduction or a transpose. Here the fusion's
kind stands in for that. One question costs the part of the fusion that the operand reaches.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import re
from typing import Final, final

from hloscope.analysis.provenance import EdgeKind, passes_on
from hloscope.analysis.values.buffer_sharing import Hint
from hloscope.analysis.values.elementwise import Elementwise
from hloscope.ir import opcodes
from hloscope.ir.editing.links import operand_numbers
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import ELEMENT_BITS, Index, Shape

_TRANSPARENT_EDGES: Final = frozenset([EdgeKind.BITCAST, EdgeKind.ELEMENT])

# The collectives that XLA's GPU rule lists as able to run in place, output by output.
_IN_PLACE_COLLECTIVES: Final = frozenset([opcodes.ALL_REDUCE, opcodes.COLLECTIVE_BROADCAST])
# What XLA's transpose emitter may build a kernel around. A copy transposes by changing the layout.
_TRANSPOSES: Final = frozenset([opcodes.TRANSPOSE, opcodes.COPY])

_CUBLAS_LT_MATMUL: Final = "__cublas$lt$matmul"
_BIAS_OPERAND: Final = 2
_NONZERO_BETA: Final = re.compile(r'"beta\\?": ?-?[0.]*[1-9]')


def backend_hint(platform: str | None) -> Hint | None:
    """Return the backend's own rule for `BufferSharing`, or `None`. Only the GPU has one."""
    return GpuSharing().may_alias if platform == "gpu" else None


@final
class GpuSharing:
    """The rules of the GPU backend. Its method `may_alias` is a `Hint` for `BufferSharing`."""

    def __init__(self) -> None:
        self._elementwise: Final = Elementwise()

    def may_alias(self, operand: Instruction, user: Instruction, index: Index) -> bool | None:
        """Return whether the output of `user` at `index` may reuse the buffer of `operand`.

        It is `None` for the opcodes that the backend leaves to the general rules.
        """
        opcode = user._opcode
        if opcode is opcodes.FUSION:
            same_size = _is_same_size(operand._shape, user._shape.subshape(index))
            return same_size and self._fusion_may_alias(
                user, operand_numbers(user, operand)[0], index
            )
        if opcode in _IN_PLACE_COLLECTIVES:
            return len(user._operands) == 1 or (
                bool(index) and index[0] in operand_numbers(user, operand)
            )
        if opcode is opcodes.CUSTOM_CALL:
            return (
                index == (0,)
                and operand_numbers(user, operand) == [_BIAS_OPERAND]
                and _adds_matrix_bias(user)
            )
        return None

    def _fusion_may_alias(self, fusion: Instruction, number: int, index: Index) -> bool:
        """Return whether the output at `index` may be written over operand `number`."""
        body = fusion.fused_computation
        outputs = body.root._operands if body.root._opcode is opcodes.TUPLE else [body.root]
        output = body.root
        for step in index:
            if output._opcode is opcodes.TUPLE:
                output = output._operands[step]
        writer = output._operands[0] if output._opcode is opcodes.BITCAST else output
        is_tiled = fusion.fusion_kind == "kInput"
        # A reduction that the kernel is built around may read the operand in any order.
        reduction = _first_reduction(outputs) if is_tiled else None

        reached = self._reached_elementwise(body._parameters[number], writer, index, reduction)
        if output not in reached or output is reduction:
            return output in reached
        # Another output may read the operand too, if the same thread computes both elements.
        others = [each for each in outputs if each in reached]
        if all(each is output for each in others):
            return True
        is_transposing = is_tiled and reduction is None and _follows_transpose(others)
        return writer._opcode.is_elementwise and not is_transposing

    def _reached_elementwise(
        self, start: Instruction, writer: Instruction, index: Index, reduction: Instruction | None
    ) -> set[Instruction]:
        """Return all that `start` reaches, or an empty set if any use on the way is unsafe.

        `writer` is the instruction that computes the fusion's output at `index`.
        """
        reached = {start}
        pending = [start]
        while pending:
            source = pending.pop()
            if source is reduction:  # it has finished before any output is written
                continue
            for user in source.users:
                if user is not reduction and not self._is_safe_use(source, user, writer, index):
                    return set()
                if user not in reached:
                    reached.add(user)
                    pending.append(user)
        return reached

    def _is_safe_use(
        self, source: Instruction, user: Instruction, writer: Instruction, index: Index
    ) -> bool:
        """Return whether `user` reads no element of `source` that another thread may overwrite.

        It singles out opcodes as XLA's `FusionCanShareBufferHint` does.
        """
        opcode = user._opcode
        if opcode is opcodes.BITCAST or opcode is opcodes.TUPLE:
            return True
        numbers = operand_numbers(user, source)
        if opcode is opcodes.DYNAMIC_SLICE:
            return _reads_updated_slice(user, writer)
        if user is writer:
            if opcode is opcodes.SCATTER:
                return len(numbers) == 1 and numbers[0] < len(user._operands) // 2
            if opcode is opcodes.SORT:
                return numbers == list(index)
            if opcode is opcodes.DYNAMIC_UPDATE_SLICE:
                return numbers[0] < 2
        return opcode is not opcodes.COPY and self._elementwise.on_operand(user, numbers[0])


def _is_same_size(operand: Shape, output: Shape) -> bool:
    """Return whether two arrays have as many elements, of the same width. Others must be equal."""
    if not (operand.is_array and output.is_array):
        return operand == output
    same_width = ELEMENT_BITS[operand.element_type] == ELEMENT_BITS[output.element_type]
    return same_width and operand.element_count == output.element_count


def _adds_matrix_bias(call: Instruction) -> bool:
    """Return whether a custom call is a cuBLASLt product that adds a whole matrix to its output."""
    config = call._attributes.text("backend_config") or ""
    return call.custom_call_target == _CUBLAS_LT_MATMUL and _NONZERO_BETA.search(config) is not None


def _reads_updated_slice(read: Instruction, writer: Instruction) -> bool:
    """Return whether a `dynamic-slice` reads just the part of an array that `writer` updates."""
    if writer._opcode is not opcodes.DYNAMIC_UPDATE_SLICE:
        return False
    if read._operands[0] is not writer._operands[0] or read._shape != writer._operands[1]._shape:
        return False
    return read._shape.element_count == 1 or read._operands[1:] == writer._operands[2:]


def _is_transparent(instruction: Instruction) -> bool:
    """Return whether to look behind an instruction for a kernel's reduction or transpose."""
    opcode = instruction._opcode
    is_view = passes_on(opcode, _TRANSPARENT_EDGES)
    return is_view or (opcode.is_elementwise and opcode is not opcodes.COPY)


def _first_reduction(outputs: list[Instruction]) -> Instruction | None:
    """Return the first `reduce` that an output is, or follows by a chain of unary steps."""
    for output in outputs:
        while len(output._operands) == 1 and _is_transparent(output):
            output = output._operands[0]
        if output._opcode is opcodes.REDUCE:
            return output
    return None


def _follows_transpose(outputs: list[Instruction]) -> bool:
    """Return whether an output is a transpose, or follows one by elementwise steps."""
    seen = set(outputs)
    pending = list(outputs)
    while pending:
        instruction = pending.pop()
        if instruction._opcode in _TRANSPOSES:
            return True
        if _is_transparent(instruction):
            fresh = [operand for operand in instruction._operands if operand not in seen]
            seen.update(fresh)
            pending.extend(fresh)
    return False
