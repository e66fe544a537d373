"""Instructions and computations as HLO text that XLA reads: their `ToString`, losing nothing.

Asynchronous operations are written out in full. The time is linear in the text.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from hloscope.ir.attributes import Attributes
from hloscope.ir.opcodes import CALLEE_LISTS, CONDITIONAL, CONSTANT, PARAMETER, WHILE
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.scanner import quote
from hloscope.ir.walks import MAIN_THREAD, own_callee_count

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction

_AFTER_CALLEES: Final = ("sharding", "frontend_attributes")
_LAST: Final = "backend_config"
_PIECES_PER_CHUNK: Final = 1000  # joined while they are still in the processor's cache


def instruction_text(instruction: Instruction, *, metadata: bool = True) -> str:
    """Return one instruction's line, from its name on."""
    out = ["%"]
    _instruction(instruction, metadata, out)
    return "".join(out)


def computation_text(computation: Computation) -> str:
    """Return one computation, from its name to its closing brace."""
    out = ["ENTRY "] if computation.is_entry else []
    chunks: list[str] = []
    print_computation(computation, out, chunks)
    return "".join(chunks + out).rstrip("\n")


def print_computation(computation: Computation, out: list[str], chunks: list[str]) -> None:
    """Append a computation's text to `out`, which is joined into `chunks` when it grows long."""
    root = computation.root
    out.append("%")
    out.append(computation._name)
    separator = " ("
    for parameter in computation._parameters:
        out.append(separator)
        out.append(parameter._name)
        out.append(": ")
        out.append(parameter._shape._bare)
        separator = ", "
    out.append(") -> " if computation._parameters else " () -> ")
    out.append(root._shape._bare)
    out.append(" {")
    instruction = computation._first
    while instruction is not None:
        out.append("\n  ROOT %" if instruction is root else "\n  %")
        _instruction(instruction, True, out)
        if len(out) > _PIECES_PER_CHUNK:
            chunks.append("".join(out))
            out.clear()
        instruction = instruction._next
    if computation._thread == MAIN_THREAD:
        out.append("\n}\n\n")
    else:
        out.append(f"\n}}, execution_thread={quote(computation._thread)}\n\n")


def _instruction(instruction: Instruction, with_metadata: bool, out: list[str]) -> None:
    opcode = instruction._opcode
    out.append(instruction._name)
    out.append(instruction._shape._printed or _printed_shape(instruction._shape))
    out.append(opcode.name)
    if instruction._operands:
        _operands(instruction._operands, out)
    else:
        out.append("(")
        if opcode is PARAMETER:
            out.append(str(instruction._number))
        elif opcode is CONSTANT:
            out.append(instruction.literal or "")
    early, middle, last = instruction._attributes._printed or _printed(instruction._attributes)
    out.append(early)
    if instruction._callees:
        _callees(instruction, out)
    if middle:
        out.append(middle)
    if instruction._predecessors:
        names = ", ".join([f"%{each._name}" for each in instruction._predecessors])
        out.append(f", control-predecessors={{{names}}}")
    if with_metadata and instruction._metadata:
        out.append(", metadata=")
        out.append(instruction._metadata)
    if last:
        out.append(last)


def _operands(operands: list[Instruction], out: list[str]) -> None:
    number: i64 = 0
    for operand in operands:
        if number % 5:
            out.append(", %")
        else:
            out.append(f", /*index={number}*/%" if number else "(%")
        out.append(operand._name)
        number += 1  # noqa: SIM113 (enumerate would box the counter)


def _printed_shape(shape: Shape) -> str:
    shape._printed = f" = {shape._text} "
    return shape._printed


def _printed(attributes: Attributes) -> tuple[str, str, str]:
    """Return and cache the text before the callees, that after them, and that after metadata."""
    parts = [")", "", ""]
    for key, text in attributes._texts.items():
        if key not in attributes._callee_gaps:
            parts[2 if key == _LAST else 1 if key in _AFTER_CALLEES else 0] += f", {key}={text}"
    attributes._printed = (parts[0], parts[1], parts[2])
    return attributes._printed


def _callees(instruction: Instruction, out: list[str]) -> None:
    opcode = instruction._opcode
    callees = instruction._callees
    count = own_callee_count(instruction)
    keys = opcode.callee_attributes
    if opcode is WHILE:
        out.append(f", condition=%{callees[1]._name}, body=%{callees[0]._name}")
    elif opcode is CONDITIONAL and instruction._operands[0]._shape.element_type == "pred":
        out.append(f", true_computation=%{callees[0]._name}")
        out.append(f", false_computation=%{callees[1]._name}")
    elif count and keys[0] in CALLEE_LISTS:
        names = ", ".join([f"%{callee._name}" for callee in callees[:count]])
        out.append(f", {keys[0]}={{{names}}}")
    else:
        for number in range(count):
            out.append(f", {keys[number]}=%{callees[number]._name}")
    for key, gaps in instruction._attributes._callee_gaps.items():
        out.append(f", {key}={gaps[0]}")
        for gap in gaps[1:]:
            out.append(f"%{callees[count]._name}{gap}")
            count += 1
