"""The rules for buffer types, written `b(f32[8])`: who may touch one, and how many write it."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Final, TypeAlias

from hloscope.ir.computation import Computation
from hloscope.ir.editing.links import operand_numbers
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import (
    CALL,
    CONSTANT,
    CUSTOM_CALL,
    DYNAMIC_UPDATE_SLICE,
    GET_TUPLE_ELEMENT,
    PARAMETER,
    TUPLE,
    WHILE,
    opcodes,
)
from hloscope.ir.semantics.calls import PIN, UNPIN, without_buffers
from hloscope.ir.semantics.rules import shown
from hloscope.ir.shape import Index, Shape, index_text
from hloscope.ir.verifier.faults import Fault, is_judged
from hloscope.ir.walks import is_async_wrapped, sites_calling, users_of

_CREATE: Final = "CreateBuffer"

BUFFER_TARGETS: Final = (PIN, UNPIN, _CREATE)
"""The custom calls that must take or give a buffer."""

_WRITERS: Final = opcodes("call conditional custom-call dynamic-update-slice fusion while")
_CARRIERS: Final = opcodes("async-done async-start async-update get-tuple-element tuple while")
_CHECKED_FOR_WRITERS: Final = opcodes("custom-call dynamic-update-slice parameter while")

_Writers: TypeAlias = dict[tuple[Instruction, Index], int]


def buffer_faults(computation: Computation) -> Iterator[Fault]:
    """Check each use of a buffer. In an asynchronous computation, only the root counts."""
    held = computation.instructions
    if is_async_wrapped(computation):
        held = (computation.root,) * (computation.root._opcode is CUSTOM_CALL)
    writers = _count_writers(computation)
    for each in filter(is_judged, held):
        if problem := _use_problem(each) or _writers_problem(each, writers):
            yield Fault(each, problem)


def has_buffer(shape: Shape) -> bool:
    """Return whether a shape is a buffer or holds one."""
    return shape._has_buffer


def _buffers(shape: Shape) -> list[Index]:
    return [index for index, leaf in shape.leaves() if leaf.is_buffer] if has_buffer(shape) else []


def _use_problem(instruction: Instruction) -> str | None:
    opcode, operands = instruction._opcode, instruction._operands
    if instruction.custom_call_target in BUFFER_TARGETS:
        return _conversion_problem(instruction)
    if opcode is CUSTOM_CALL:
        return _aliasing_problem(instruction)
    if opcode in _CARRIERS or (opcode is PARAMETER and not instruction.parent.is_entry):
        return None
    frontend = instruction._attributes.get("frontend_attributes", {}) if opcode is CALL else {}
    if "_xla_stream_annotation" in frontend:
        return None
    touched = [instruction, *operands]
    if opcode is DYNAMIC_UPDATE_SLICE and operands and operands[0]._shape.is_buffer:
        if not instruction._shape.is_buffer:
            return f"updates a buffer, so it must give one, not {shown(instruction._shape)}"
        touched = operands[1:]
    for each in touched:
        if has_buffer(each._shape) and each._opcode is not CONSTANT:  # XLA reads that as an array
            verb = "gives" if each is instruction else "takes"
            return f"{verb} {shown(each._shape)}, but needs arrays in the place of buffers"
    return None


def _conversion_problem(call: Instruction) -> str | None:
    target, result = call.custom_call_target, call._shape
    operands = [operand._shape for operand in call._operands]
    if target == _CREATE:
        is_right = result.is_buffer and not operands
        return None if is_right else f"calls {target}, so it must take nothing and give a buffer"
    array, buffer = (operands, [result]) if target == PIN else ([result], operands)
    is_paired = len(operands) == 1 and buffer[0].is_buffer
    if not is_paired or without_buffers(buffer[0]).without_layout != array[0].without_layout:
        turns = "one array into a buffer" if target == PIN else "one buffer into an array"
        return f"calls {target}, so it must turn {turns} of the same shape"
    if len(call._attributes.get("output_to_operand_aliasing", ())) != 1:
        return f"calls {target}, so it needs one pair in its output_to_operand_aliasing"
    return None


def _aliasing_problem(call: Instruction) -> str | None:
    """Check that each buffer that a custom call takes is one that it gives, and the reverse."""
    aliases = call._attributes.get("output_to_operand_aliasing", ())
    taken = Counter((alias.operand_number, alias.operand_index) for alias in aliases)
    given = Counter(alias.output_index for alias in aliases)
    once = "which its output_to_operand_aliasing must name exactly once"
    for number, operand in enumerate(call._operands):
        for index in _buffers(operand._shape):
            if taken[number, index] != 1:
                return f"takes a buffer in operand {number} at {index_text(index)}, {once}"
    for index in _buffers(call._shape):
        if given[index] != 1:
            return f"gives a buffer at {index_text(index)}, {once}"
    return None


def _writers_problem(instruction: Instruction, writers: _Writers) -> str | None:
    if instruction._opcode in _CHECKED_FOR_WRITERS:
        for index in _buffers(instruction._shape):
            if writers[instruction, index] > 1:
                return f"has several writers of its buffer at {index_text(index)}, but may have one"
    return None


def _count_writers(computation: Computation) -> _Writers:
    """Count, up to 2, who may write each buffer. Users are counted before what they use."""
    is_in_loop = any(site._opcode is WHILE for site in sites_calling(computation))
    writers: _Writers = {}
    for each in reversed(computation.instructions):
        indices = _buffers(each._shape)
        everywhere = 0
        counts: Counter[Index] = Counter()
        for user in users_of(each) if indices else ():
            if user._opcode is GET_TUPLE_ELEMENT:
                for inner in _buffers(user._shape):
                    counts[user._number, *inner] += writers[user, inner]
            elif user._opcode is not TUPLE:
                everywhere += user._opcode in _WRITERS
            elif user is computation.root:  # the next trip of a loop may write it
                everywhere += is_in_loop
            else:
                number = operand_numbers(user, each)[0]
                for index in indices:
                    counts[index] += writers.get((user, (number, *index)), 0)
        for index in indices:
            writers[each, index] = min(everywhere + counts[index], 2)
    return writers
