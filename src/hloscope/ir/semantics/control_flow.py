"""How values pass through calls, fusions, loops, branches and asynchronous chains.

Every read applies these rules. The rows of these opcodes are in `calls` and `asynchronous`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING

from hloscope.ir.chains import chain_start, is_async_shape, step_at
from hloscope.ir.opcodes import ASYNC_START, ASYNC_UPDATE, CONDITIONAL, FUSION, WHILE, Flow
from hloscope.ir.semantics.rules import agree, mismatch, shown
from hloscope.ir.semantics.tuples import tuple_problem
from hloscope.ir.shape import Shape, tuple_shape
from hloscope.ir.walks import own_callee_count
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction


def is_predicate(shape: Shape) -> bool:
    """Return whether a shape is `pred[]`, as a loop's condition and a two-way selector are."""
    return _is_scalar(shape, "pred")


def _is_scalar(shape: Shape, element_type: str) -> bool:
    return shape.element_type == element_type and not shape.dimensions and not shape.is_buffer


def owns_callee(site: Instruction) -> bool:
    """Return whether `site` must be the only caller of its callee, so a copy needs its own."""
    return site._opcode is FUSION or site._opcode is ASYNC_START


def sharding_peers(site: Instruction) -> list[Instruction]:
    """Return the instructions whose shardings must agree, if `site` is a loop or a conditional.

    The first of them that has a sharding decides. Other opcodes have no such rule.
    """
    if site._opcode is WHILE:
        body = site.while_body
        return [site, body.root, *body._parameters, *site.while_condition._parameters]
    if site._opcode is not CONDITIONAL:
        return []
    if "sharding" in site._attributes:
        return [site]
    return [branch.root for branch in site.branch_computations]


def selector_problem(conditional: Instruction) -> str | None:
    """Check that a `conditional` has a selector of the right type, and an operand per branch."""
    branches = own_callee_count(conditional)
    operands = conditional._operands
    if not branches or len(operands) != branches + 1:
        return (
            f"has {counted(len(operands), 'operand')} for {branches} branches, "
            "but needs a selector and one operand per branch"
        )
    selector = operands[0]._shape
    if _is_scalar(selector, "s32") or (is_predicate(selector) and branches == 2):
        return None
    return f"selects by {shown(selector)}, but needs s32[], or pred[] for two branches"


def chain_problem(step: Instruction) -> str | None:
    """Check that a start, update or done has the right kind of shape, and continues a chain."""
    opcode = step._opcode
    if opcode.flow is not Flow.ASYNC_DONE and not is_async_shape(step._shape):
        return f"has the shape {shown(step._shape)}, not ((operands), result, ...)"
    if opcode is not ASYNC_START:
        needs = "needs an async-start or async-update as its first operand"
        if not step._operands or not is_async_shape(step._operands[0]._shape):
            return needs
        if step_at(step._operands[0], ()) is None:
            return f"{needs}: hloscope follows a chain only through tuples and barriers"
    return None


def call_problem(call: Instruction) -> str | None:
    """Check a `call` or a `fusion` against the signature of its callee."""
    return _signature_problem(call._callees[0], call._operands, call._shape)


def loop_problem(loop: Instruction) -> str | None:
    """Check a `while` against the signatures of its body and its condition."""
    body, condition = loop._callees[0], loop._callees[1]
    if not is_predicate(condition.root._shape):
        return f"has a condition that returns {shown(condition.root._shape)}, not pred[]"
    problem = _signature_problem(body, loop._operands, loop._shape)
    return problem or _signature_problem(condition, loop._operands, None)


def branch_problem(conditional: Instruction) -> str | None:
    """Check a `conditional` against the signature of each branch."""
    operands = conditional._operands
    for number in range(1, len(operands)):
        branch = conditional._callees[number - 1]
        problem = _signature_problem(branch, [operands[number]], conditional._shape)
        if problem is not None:
            return problem
    return None


def async_problem(step: Instruction) -> str | None:
    """Check a start, update or done against the step before it and the wrapped computation.

    Operands and the result may be bound late, so a chain need only agree where it has them.
    """
    shape = step._shape
    if step._opcode is ASYNC_START:
        return _start_problem(step, shape.elements[0])
    earlier = step._operands[0]._shape.elements[1]
    result = shape.elements[1] if step._opcode is ASYNC_UPDATE else shape
    if _is_unbound(earlier) and not _is_unbound(result):  # only this step walks the chain
        return _async_result_problem(result, chain_start(step)._callees[0])
    return mismatch(result, earlier, "the result of its chain")


def is_overlooked_by_xla(instruction: Instruction) -> bool:
    """Return whether XLA's verifier overlooks the way in which this disagrees with a callee."""
    flow = instruction._opcode.flow
    shape = instruction._shape
    operands = instruction._operands
    if flow is Flow.WHILE:  # the state may come out with another shape than it went in with
        return loop_problem(instruction) is None
    if flow is Flow.FUSION:  # there may be more operands than parameters
        callee = instruction._callees[0]
        return _signature_problem(callee, operands[: len(callee._parameters)], shape) is None
    if flow is Flow.ASYNC_START:  # the shape may list operands that are yet to come
        listed = tuple_shape(shape.elements[0].elements[: len(operands)])
        return _start_problem(instruction, listed) is None
    return False


def _signature_problem(
    callee: Computation, arguments: list[Instruction], result: Shape | None
) -> str | None:
    """Check the arguments of one call, and its result unless that is `None`."""
    parameters = callee._parameters
    if len(parameters) != len(arguments):
        passed = counted(len(arguments), "argument")
        return f"passes {passed} to %{callee._name}, which takes {len(parameters)}"
    for number, argument in enumerate(arguments):
        wanted = parameters[number]._shape
        if not agree(wanted, argument._shape):
            return (
                f"passes {shown(argument._shape)} as parameter {number} of %{callee._name}, "
                f"which takes {shown(wanted)}"
            )
    if result is None or agree(result, callee.root._shape):
        return None
    return mismatch(result, callee.root._shape, f"the result of %{callee._name}")


def _start_problem(start: Instruction, listed: Shape) -> str | None:
    """Check an `async-start` whose shape lists its operands as `listed`."""
    operands = start._operands
    callee = start._callees[0]
    if len(operands) > len(callee._parameters):
        return _signature_problem(callee, operands, None)
    for operand, parameter in zip(operands, callee._parameters, strict=False):
        if not agree(operand._shape, parameter._shape):
            return f"passes {shown(operand._shape)} as %{parameter._name} of %{callee._name}"
    result = start._shape.elements[1]
    return tuple_problem(listed, operands) or _async_result_problem(result, callee)


def _async_result_problem(result: Shape, callee: Computation) -> str | None:
    if _is_unbound(result):
        return None
    return mismatch(result, callee.root._shape, f"the result of %{callee._name}")


def _is_unbound(result: Shape) -> bool:
    return result.is_tuple and not result.elements
