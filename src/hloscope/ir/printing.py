"""Instructions and computations as HLO text that XLA reads: their `ToString`, losing nothing.

Asynchronous operations are written out in full. The time is linear in the text.
A `StringWriter` takes 30% less of it than joining a list of pieces does.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from librt.strings import StringWriter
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


def instruction_text(instruction: Instruction, *, metadata: bool = True) -> str:
    """Return one instruction's line, from its name on."""
    out = StringWriter()
    out.write("%")
    _instruction(instruction, metadata, out)
    return out.getvalue()


def text_after_operands(instruction: Instruction) -> str:
    """Return the rest of a line, without metadata: any literal, the `)` and the attributes."""
    out = StringWriter()
    _after_operands(instruction, False, out)
    return out.getvalue()


def computation_text(computation: Computation) -> str:
    """Return one computation, from its name to its closing brace."""
    out = StringWriter()
    print_computation(computation, out)
    return out.getvalue().rstrip("\n")


def print_computation(computation: Computation, out: StringWriter) -> None:
    """Write a computation's text, and a blank line after it."""
    root = computation.root
    out.write("ENTRY %" if computation.is_entry else "%")
    out.write(computation._name)
    separator = " ("
    for parameter in computation._parameters:
        out.write(separator)
        out.write(parameter._name)
        out.write(": ")
        out.write(parameter._shape._bare)
        separator = ", "
    out.write(") -> " if computation._parameters else " () -> ")
    out.write(root._shape._bare)
    out.write(" {")
    instruction = computation._first
    while instruction is not None:
        out.write("\n  ROOT %" if instruction is root else "\n  %")
        _instruction(instruction, True, out)
        instruction = instruction._next
    if computation._thread == MAIN_THREAD:
        out.write("\n}\n\n")
    else:
        out.write(f"\n}}, execution_thread={quote(computation._thread)}\n\n")


def _instruction(instruction: Instruction, with_metadata: bool, out: StringWriter) -> None:
    out.write(instruction._name)
    out.write(instruction._shape._printed or _printed_shape(instruction._shape))
    out.write(instruction._opcode.name)
    if instruction._operands:
        _operands(instruction._operands, out)
    else:
        out.write("(")
    _after_operands(instruction, with_metadata, out)


def _after_operands(instruction: Instruction, with_metadata: bool, out: StringWriter) -> None:
    if instruction._opcode is PARAMETER:
        out.write(str(instruction._number))
    elif instruction._opcode is CONSTANT:
        out.write(instruction.literal or "")
    early, middle, last = instruction._attributes._printed or _printed(instruction._attributes)
    out.write(early)
    if instruction._callees:
        _callees(instruction, out)
    if middle:
        out.write(middle)
    if instruction._predecessors:
        names = ", ".join([f"%{each._name}" for each in instruction._predecessors])
        out.write(f", control-predecessors={{{names}}}")
    if with_metadata and instruction._metadata:
        out.write(", metadata=")
        out.write(instruction._metadata)
    if last:
        out.write(last)


def _operands(operands: list[Instruction], out: StringWriter) -> None:
    number: i64 = 0
    for operand in operands:
        if number % 5:
            out.write(", %")
        else:
            out.write(f", /*index={number}*/%" if number else "(%")
        out.write(operand._name)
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


def _callees(instruction: Instruction, out: StringWriter) -> None:
    opcode = instruction._opcode
    callees = instruction._callees
    count = own_callee_count(instruction)
    keys = opcode.callee_attributes
    if opcode is WHILE:
        out.write(f", condition=%{callees[1]._name}, body=%{callees[0]._name}")
    elif opcode is CONDITIONAL and instruction._operands[0]._shape.element_type == "pred":
        out.write(f", true_computation=%{callees[0]._name}")
        out.write(f", false_computation=%{callees[1]._name}")
    elif count and keys[0] in CALLEE_LISTS:
        names = ", ".join([f"%{callee._name}" for callee in callees[:count]])
        out.write(f", {keys[0]}={{{names}}}")
    else:
        for number in range(count):
            out.write(f", {keys[number]}=%{callees[number]._name}")
    for key, gaps in instruction._attributes._callee_gaps.items():
        out.write(f", {key}={gaps[0]}")
        for gap in gaps[1:]:
            out.write(f"%{callees[count]._name}{gap}")
            count += 1
