"""What makes one instruction well formed. Readers, edits and `verify` share these rules.

Each function gives the empty string, or a fault that continues the sentence "%name ...".
XLA's parser refuses faults of form, and leaves faults of shape to its verifier.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING

from hloscope.ir.opcodes import (
    ASYNC_START,
    ASYNC_UPDATE,
    CONDITIONAL,
    CUSTOM_CALL,
    VARIADIC,
    Flow,
)
from hloscope.ir.shape import Shape, same_tree, tuple_shape
from hloscope.ir.walks import own_callee_count
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction


def instruction_fault(instruction: Instruction) -> str:
    return form_fault(instruction) or shape_fault(instruction)


def form_fault(instruction: Instruction) -> str:
    """A wrong number of operands or callees, or a broken asynchronous chain."""
    opcode = instruction._opcode
    operands = len(instruction._operands)
    if operands != opcode.arity and (opcode.arity != VARIADIC or operands < opcode.min_operands):
        takes = f"at least {opcode.min_operands}" if opcode.min_operands else str(opcode.arity)
        return f"has {counted(operands, 'operand')}, but {opcode.name} takes {takes}"
    if opcode is CONDITIONAL:
        return _selector_fault(instruction)
    if (instruction._callees or opcode.callee_attributes) and opcode is not CUSTOM_CALL:
        callees = own_callee_count(instruction)
        wanted = len(opcode.callee_attributes)
        if callees != wanted:
            return f"calls {counted(callees, 'computation')}, but {opcode.name} calls {wanted}"
    flow = opcode.flow
    if flow is Flow.ASYNC_START or flow is Flow.ASYNC_UPDATE or flow is Flow.ASYNC_DONE:
        return _chain_fault(instruction)
    return ""


def is_async_shape(shape: Shape) -> bool:
    """Whether this has the form `((operands), result, ...)`."""
    return len(shape.elements) >= 2 and shape.elements[0].is_tuple


def async_start_of(instruction: Instruction) -> Instruction:
    """The `async-start` at the head of a well-formed chain."""
    while instruction._opcode is not ASYNC_START:
        instruction = instruction._operands[0]
    return instruction


def _selector_fault(conditional: Instruction) -> str:
    branches = own_callee_count(conditional)
    operands = conditional._operands
    if not branches or len(operands) != branches + 1:
        return (
            f"has {counted(len(operands), 'operand')} for {branches} branches, "
            "but needs a selector and one operand per branch"
        )
    selector = operands[0]._shape
    if selector._bare != "s32[]" and (selector._bare != "pred[]" or branches != 2):
        return f"selects by {_shown(selector)}, but needs s32[], or pred[] for two branches"
    return ""


def _chain_fault(instruction: Instruction) -> str:
    opcode = instruction._opcode
    if opcode.flow is not Flow.ASYNC_DONE and not is_async_shape(instruction._shape):
        return f"has the shape {_shown(instruction._shape)}, not ((operands), result, ...)"
    if opcode is not ASYNC_START:
        previous = instruction._operands[0]._opcode if instruction._operands else None
        if previous is not ASYNC_START and previous is not ASYNC_UPDATE:
            return "needs an async-start or async-update as its first operand"
    return ""


def shape_fault(instruction: Instruction) -> str:
    """A shape that disagrees with where its values come from. The form must be right."""
    flow = instruction._opcode.flow
    if flow is Flow.COMPUTE or flow is Flow.PARAMETER:
        return ""
    shape = instruction._shape
    operands = instruction._operands
    if flow is Flow.ELEMENT:
        return element_fault(operands[0], instruction._number, shape)
    if flow is Flow.TUPLE:
        return _tuple_fault(shape, operands)
    if flow is Flow.FORWARD or flow is Flow.COPY:
        return _mismatch(shape, operands[0]._shape, "its operand")
    if flow is Flow.BITCAST:
        return "" if same_tree(shape, operands[0]._shape) else "changes the nesting of a tuple"
    if flow is Flow.CALL or flow is Flow.FUSION:
        return _call_fault(instruction._callees[0], operands, shape)
    if flow is Flow.WHILE:
        return _loop_fault(instruction) or _mismatch(shape, operands[0]._shape, "its operand")
    if flow is Flow.CONDITIONAL:
        for number in range(1, len(operands)):
            fault = _call_fault(instruction._callees[number - 1], [operands[number]], shape)
            if fault:
                return fault
        return ""
    return _async_fault(instruction)


def is_tolerated(instruction: Instruction) -> bool:
    """Whether a fault of shape is one that XLA's verifier overlooks, as its own tests rely on."""
    flow = instruction._opcode.flow
    shape = instruction._shape
    operands = instruction._operands
    if flow is Flow.BITCAST:
        return True
    if flow is Flow.WHILE:  # the state may come out with another shape than it went in with
        return not _loop_fault(instruction)
    if flow is Flow.FUSION:  # operands beyond the parameters
        callee = instruction._callees[0]
        return not _call_fault(callee, operands[: len(callee._parameters)], shape)
    if flow is Flow.ASYNC_START:  # a shape that lists operands which are yet to come
        listed = tuple_shape(shape.elements[0].elements[: len(operands)])
        return not _start_fault(instruction, listed)
    return False


def element_fault(operand: Instruction, index: int, shape: Shape) -> str:
    """What is wrong with taking `shape` from element `index` of `operand`."""
    elements = operand._shape.elements
    if not operand._shape.is_tuple:
        return f"picks from %{operand._name}, which is not a tuple"
    if not 0 <= index < len(elements):
        return f"picks element {index} of %{operand._name}, which has {len(elements)}"
    return _mismatch(shape, elements[index], "the element that it picks")


def _tuple_fault(shape: Shape, operands: list[Instruction]) -> str:
    elements = shape.elements
    if not shape.is_tuple or len(elements) != len(operands):
        return f"has {counted(len(operands), 'operand')} but the shape {_shown(shape)}"
    for number, operand in enumerate(operands):
        if not _agree(elements[number], operand._shape):
            return (
                f"has {_shown(elements[number])} as element {number}, "
                f"but %{operand._name} is {_shown(operand._shape)}"
            )
    return ""


def _call_fault(callee: Computation, arguments: list[Instruction], result: Shape | None) -> str:
    parameters = callee._parameters
    if len(parameters) != len(arguments):
        passed = counted(len(arguments), "argument")
        return f"passes {passed} to %{callee._name}, which takes {len(parameters)}"
    for number, argument in enumerate(arguments):
        wanted = parameters[number]._shape
        if not _agree(wanted, argument._shape):
            return (
                f"passes {_shown(argument._shape)} as parameter {number} of %{callee._name}, "
                f"which takes {_shown(wanted)}"
            )
    if result is None or _agree(result, callee.root._shape):
        return ""
    return _mismatch(result, callee.root._shape, f"the result of %{callee._name}")


def _loop_fault(loop: Instruction) -> str:
    body, condition = loop._callees[0], loop._callees[1]
    if condition.root._shape._bare != "pred[]":
        return f"has a condition that returns {_shown(condition.root._shape)}, not pred[]"
    return _call_fault(body, loop._operands, loop._shape) or _call_fault(
        condition, loop._operands, None
    )


def _async_fault(instruction: Instruction) -> str:
    """Operands and the result may be bound late, so a chain need only agree where it has them."""
    shape = instruction._shape
    if instruction._opcode is ASYNC_START:
        return _start_fault(instruction, shape.elements[0])
    earlier = instruction._operands[0]._shape.elements[1]
    result = shape.elements[1] if instruction._opcode is ASYNC_UPDATE else shape
    if _is_unbound(earlier) and not _is_unbound(result):  # only this link walks the chain
        return _result_fault(result, async_start_of(instruction)._callees[0])
    return _mismatch(result, earlier, "the result of its chain")


def _start_fault(start: Instruction, listed: Shape) -> str:
    operands = start._operands
    callee = start._callees[0]
    if len(operands) > len(callee._parameters):
        return _call_fault(callee, operands, None)
    for operand, parameter in zip(operands, callee._parameters, strict=False):
        if not _agree(operand._shape, parameter._shape):
            return f"passes {_shown(operand._shape)} as %{parameter._name} of %{callee._name}"
    return _tuple_fault(listed, operands) or _result_fault(start._shape.elements[1], callee)


def _result_fault(result: Shape, callee: Computation) -> str:
    if _is_unbound(result):
        return ""
    return _mismatch(result, callee.root._shape, f"the result of %{callee._name}")


def _is_unbound(result: Shape) -> bool:
    return result.is_tuple and not result.elements


def _mismatch(shape: Shape, wanted: Shape, what: str) -> str:
    if _agree(shape, wanted):
        return ""
    return f"has the shape {_shown(shape)}, but {what} is {_shown(wanted)}"


def _agree(a: Shape, b: Shape) -> bool:
    """Compatible, but for floating-point precision, which XLA's passes mix freely."""
    if a is b or a.compatible(b):
        return True
    if a.is_tuple or b.is_tuple:
        return same_tree(a, b) and all(map(_agree, a.elements, b.elements))
    return a.dimensions == b.dimensions and _is_float(a) and _is_float(b)


def _is_float(shape: Shape) -> bool:
    return shape.element_type.startswith(("f", "bf"))


def _shown(shape: Shape) -> str:
    return shape._bare if len(shape._bare) <= 120 else f"{shape._bare[:120]}..."
