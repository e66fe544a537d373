"""Opcodes that run other code and wait for it: calls, fusions, loops, branches and custom calls.

`control_flow` has compared their signatures already, apart from floating-point precision.
XLA's verifier lets no precision change here, since nothing would convert the values.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import CONDITIONAL, Opcode, by_opcode
from hloscope.ir.semantics.rules import FREE_SHAPE, Inputs, Rules, first_operand, shown
from hloscope.ir.shape import Shape, index_text, shape_at

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

PIN: Final = "Pin"
"""The custom call that turns an array into a buffer."""

UNPIN: Final = "Unpin"
"""The custom call that turns a buffer into an array."""

_LOOSELY_CONSTRAINED: Final = ("LayoutConstraint", "control_dep")
_VERSION: Final = re.compile(r"\s*(?:\+?[0-9]{1,18}|-0+)\s*")


def _check_signatures(site: Instruction) -> str | None:
    """Check what each callee takes and gives. A loop's condition gives something else."""
    operands = site.operands
    is_branching = site.opcode is CONDITIONAL
    for place, callee in enumerate(site.called_computations):
        arguments = operands[place + 1 : place + 2] if is_branching else operands
        for number, (argument, taken) in enumerate(zip(arguments, callee.parameters, strict=False)):
            if not argument.shape.compatible(taken.shape):
                return (
                    f"passes {shown(argument.shape)} as parameter {number} of %{callee.name}, "
                    f"which takes {shown(taken.shape)}"
                )
        if (is_branching or not place) and not site.shape.compatible(callee.root.shape):
            return (
                f"has the shape {shown(site.shape)}, "
                f"but the result of %{callee.name} is {shown(callee.root.shape)}"
            )
    return None


def _check_composite(call: Instruction) -> str | None:
    if not call.attributes.get("is_composite"):
        return None
    stated = call.attributes.get("frontend_attributes", {})
    if not stated.get("composite.name"):
        return "is composite, so it needs the frontend attribute composite.name"
    if stated.get("composite.attributes") == "":
        return 'has empty composite.attributes, but needs at least "{}"'
    if not _VERSION.fullmatch(stated.get("composite.version", "0")):
        return "needs its composite.version to be a whole number, 0 or more"
    return None


def aliasing_problem(
    site: Instruction, operands: list[Shape], result: Shape, *, ignores_buffers: bool = False
) -> str | None:
    """Check that `output_to_operand_aliasing` pairs parts that exist and have the same shape."""
    frontend = site.attributes.get("frontend_attributes", {})
    for alias in site.attributes.get("output_to_operand_aliasing", ()):
        number = alias.operand_number
        pair = f"aliases its output {index_text(alias.output_index)} to operand {number}"
        if not 0 <= number < len(operands):
            return f"{pair}, but has only {len(operands)}"
        pair += f" at {index_text(alias.operand_index)}" * bool(alias.operand_index)
        output = shape_at(result, alias.output_index)
        operand = shape_at(operands[number], alias.operand_index)
        if output is None or operand is None:
            return f"{pair}, but {shown(operands[number] if output else result)} has no such index"
        if site.custom_call_target and "xla_skip_custom_call_alias_shape_check" in frontend:
            return None
        if ignores_buffers:
            output, operand = without_buffers(output), without_buffers(operand)
        if not output.compatible(operand):
            return f"{pair}, so they need one shape, not {shown(output)} and {shown(operand)}"
    return None


def without_buffers(shape: Shape) -> Shape:
    """Return a shape with a plain array in the place of each buffer."""
    elements = tuple(map(without_buffers, shape.elements))
    return Shape(shape.element_type, shape.dimensions, shape.dynamic, shape.layout, elements, False)


def _check_aliasing(site: Instruction) -> str | None:
    operands = [operand.shape for operand in site.operands]
    converts = site.custom_call_target in (PIN, UNPIN)
    return aliasing_problem(site, operands, site.shape, ignores_buffers=converts)


def _check_layout_constraints(call: Instruction) -> str | None:
    return None if call.custom_call_target in _LOOSELY_CONSTRAINED else _constraint_problem(call)


def _check_loose_constraints(call: Instruction) -> str | None:
    """Check what only XLA's parser does: partitioning leaves these calls their global shapes."""
    return _constraint_problem(call) if call.custom_call_target in _LOOSELY_CONSTRAINED else None


def _constraint_problem(call: Instruction) -> str | None:
    shapes = call.attributes.get("operand_layout_constraints")
    if shapes is None:
        return None
    operands = call.operands
    if len(shapes) != len(operands):
        return f"has {len(operands)} operands, but {len(shapes)} operand_layout_constraints"
    for number, operand in enumerate(operands):
        if not operand.shape.compatible(shapes[number]):
            return f"constrains operand {number} to {shapes[number]}, but it is {operand.shape}"
    return None


def _infer_call(inputs: Inputs) -> Shape:
    return inputs.results[0]


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "call": Rules(infer=_infer_call, verifies=(_check_signatures, _check_composite)),
        "conditional": Rules(infer=_infer_call, verifies=(_check_signatures,)),
        "custom-call": Rules(
            no_inference=FREE_SHAPE,
            checks=(_check_layout_constraints,),
            oversights=(_check_loose_constraints,),
            verifies=(_check_aliasing,),
        ),
        "fusion": Rules(infer=_infer_call, verifies=(_check_signatures, _check_aliasing)),
        "while": Rules(infer=first_operand, verifies=(_check_signatures,)),
    }
)
