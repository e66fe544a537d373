"""Opcodes that start work and later wait for it: asynchronous chains, and copies in two halves.

The shape of a start or an update is `((operands), result, context...)`. Operands and results may
be bound late, so each step need only have a prefix of what the wrapped computation has.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.chains import is_async_shape
from hloscope.ir.opcodes import ASYNC_DONE, ASYNC_START, ASYNC_UPDATE, Opcode, by_opcode
from hloscope.ir.semantics.calls import aliasing_problem
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, shown
from hloscope.ir.shape import Shape, array_shape, tuple_shape
from hloscope.ir.walks import MAIN_THREAD
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction


def step_problem(step: Instruction, callee: Computation) -> str | None:
    """Check a start, update or done against the step before it and the computation that it runs.

    The caller finds `callee`, since walking back to the start from each step would be quadratic.
    """
    taken = tuple_shape([parameter.shape for parameter in callee.parameters])
    given = callee.root.shape
    result = step.shape if step.opcode is ASYNC_DONE else step.shape.elements[1]
    if not (result.compatible(given) if step.opcode is ASYNC_DONE else _is_prefix(result, given)):
        return f"gives {shown(result)}, but the result of %{callee.name} is {shown(given)}"
    if step.opcode is ASYNC_DONE:
        bound = step.operand(0).shape.elements[0]
        if bound.compatible(taken):
            return None
        return (
            f"ends a chain that has bound {shown(bound)}, but %{callee.name} takes {shown(taken)}"
        )
    bound = step.shape.elements[0]
    if not _is_prefix(bound, taken):
        return f"lists {shown(bound)} as its operands, but %{callee.name} takes {shown(taken)}"
    if step.opcode is ASYNC_UPDATE:
        return _update_problem(step)
    # An older XLA does not count the operands of a start whose shape lists them all.
    listed = bound.elements[: step.operand_count if bound.compatible(taken) else None]
    return _binding_problem(listed, step.operands)


def _is_prefix(part: Shape, whole: Shape) -> bool:
    if part.compatible(whole) or (part.is_tuple and not part.elements):
        return True
    is_shorter = part.is_tuple and len(part.elements) <= len(whole.elements)
    return is_shorter and all(map(_is_prefix, part.elements, whole.elements))


def _update_problem(update: Instruction) -> str | None:
    previous = update.operand(0)
    for earlier, later in zip(previous.shape.elements[:2], update.shape.elements, strict=False):
        if not _is_prefix(earlier, later):
            return f"has {shown(later)}, which must extend the {shown(earlier)} of %{previous.name}"
    known = len(previous.shape.elements[0].elements)
    return _binding_problem(update.shape.elements[0].elements[known:], update.operands[1:])


def _binding_problem(listed: tuple[Shape, ...], operands: tuple[Instruction, ...]) -> str | None:
    if len(listed) != len(operands):
        return f"binds {counted(len(operands), 'operand')}, but its shape calls for {len(listed)}"
    for shape, operand in zip(listed, operands, strict=True):
        if not shape.compatible(operand.shape):
            return f"lists {shown(shape)} for %{operand.name}, which is {shown(operand.shape)}"
    return None


def _check_thread(start: Instruction) -> str | None:
    thread = start.attributes.get("async_execution_thread", MAIN_THREAD)
    callee = start.called_computations[0]
    if thread == callee.thread:
        return None
    return f"is for the thread '{thread}', but %{callee.name} is on '{callee.thread}'"


def _check_aliasing(start: Instruction) -> str | None:
    callee = start.called_computations[0]
    taken = [parameter.shape for parameter in callee.parameters]
    whole = tuple_shape([tuple_shape(taken), callee.root.shape, *start.shape.elements[2:]])
    return aliasing_problem(start, taken, whole, ignores_buffers=True)


def _infer_start(inputs: Inputs) -> Shape:
    is_written = is_async_shape(inputs.declared)
    context = inputs.declared.elements[2:] if is_written else (array_shape("s32"),)
    return tuple_shape([tuple_shape(inputs.operands), inputs.results[0], *context])


def _infer_update(inputs: Inputs) -> Shape:
    bound, *rest = inputs.first.elements
    return tuple_shape([tuple_shape([*bound.elements, *inputs.operands[1:]]), *rest])


def _infer_done(inputs: Inputs) -> Shape:
    return inputs.first.elements[1]


def _infer_copy_start(inputs: Inputs) -> Shape:
    return tuple_shape([inputs.first, inputs.first, array_shape("u32")])


def _infer_copy_done(inputs: Inputs) -> Shape:
    parts = inputs.first.elements
    if len(parts) < 2 or not parts[0].compatible(parts[1]):
        raise InferenceError(f"its operand is {shown(inputs.first)}, not (copy, original, context)")
    return parts[0]


RULES: Final[dict[Opcode, Rules]] = {
    ASYNC_START: Rules(infer=_infer_start, verifies=(_check_thread, _check_aliasing)),
    ASYNC_UPDATE: Rules(infer=_infer_update),
    ASYNC_DONE: Rules(infer=_infer_done),
    **by_opcode(
        {
            "copy-done": Rules(infer=_infer_copy_done, accepts=Shape.compatible),
            "copy-start": Rules(infer=_infer_copy_start, accepts=Shape.compatible),
        }
    ),
}
