"""What XLA's verifier requires of operands and callees, beyond what a shape rule needs.

Each `require_` function raises `InferenceError`. Its `what` names the thing, as in "its indices".
XLA's passes mix precisions freely, so one floating-point type passes for another.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final

from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS
from hloscope.ir.semantics.dimensions import array_of, extents
from hloscope.ir.semantics.rules import Check, InferenceError, Inputs, agree, inputs_of, shown
from hloscope.ir.shape import Shape, array_shape
from hloscope.wording import counted, listing

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

# The kinds of element type, in the words that messages use.
PRED: Final = ("pred",)
SIGNED: Final = ("signed integer",)
UNSIGNED: Final = ("unsigned integer",)
FLOAT: Final = ("floating-point",)
COMPLEX: Final = ("complex",)
INTEGER: Final = (*SIGNED, *UNSIGNED)
NUMBER: Final = (*INTEGER, *FLOAT, *COMPLEX)


def on_shapes(rule: Callable[[Inputs], object]) -> tuple[Check, ...]:
    """Return the `verifies` of a row whose `rule` raises `InferenceError` at what is wrong."""

    def check(instruction: Instruction) -> str | None:
        try:
            rule(inputs_of(instruction))
        except InferenceError as error:
            return f"is not a valid {instruction.opcode.name}: {error}"
        return None

    return (check,)


def kind_of(shape: Shape) -> str:
    """Return the kind of an array's element type, such as "floating-point"."""
    element_type = shape.element_type
    if element_type in FLOAT_FORMATS:
        return FLOAT[0]
    if element_type in COMPLEX_PARTS:
        return COMPLEX[0]
    return {"s": SIGNED[0], "u": UNSIGNED[0]}.get(element_type[0], element_type)


def require_kind(shape: Shape, kinds: tuple[str, ...], what: str) -> None:
    """Require an array whose element type is of one of these `kinds`."""
    if kind_of(shape) not in kinds:
        extents(shape)
        if set(INTEGER) <= set(kinds):
            kinds = tuple(dict.fromkeys(["integer" if each in INTEGER else each for each in kinds]))
        wanted = listing(kinds, "or")
        raise InferenceError(f"{what} must have {wanted} elements, not {shape.element_type}")


def require_type(shape: Shape, like: Shape, what: str) -> None:
    """Require an array with the element type of the array `like`."""
    if shape.element_type != like.element_type and not kind_of(shape) == kind_of(like) == FLOAT[0]:
        require_shape(shape, array_of(scalar_of(like).element_type, extents(shape)), what)


def require_shape(shape: Shape, wanted: Shape, what: str, *, exactly: bool = False) -> None:
    """Require the `wanted` shape, in any precision unless `exactly`."""
    if not (shape.compatible(wanted) if exactly else agree(shape, wanted)):
        raise InferenceError(f"{what} must be {shown(wanted)}, not {shown(shape)}")


def require_same_dimensions(arrays: Sequence[Shape], what: str = "its operands") -> None:
    """Require arrays that all have the same dimensions."""
    for array in arrays:
        if not array.is_array:
            raise InferenceError(f"{shown(array)} is not an array")
        if array.dimensions != arrays[0].dimensions:
            both = f"{shown(arrays[0])} and {shown(array)}"
            raise InferenceError(f"the dimensions of {what} do not match: {both}")


def scalar_of(array: Shape) -> Shape:
    """Return the shape of one element of an array."""
    extents(array)
    return array_shape(array.element_type)


def require_parameters(taken: Sequence[Shape], given: Sequence[Shape], callee: str) -> None:
    """Require a `callee` whose parameters, `taken`, are one element of each `given` array."""
    if len(taken) != len(given):
        raise InferenceError(f"{callee} must take {counted(len(given), 'parameter')}")
    for number, (parameter, array) in enumerate(zip(taken, given, strict=True)):
        require_shape(parameter, scalar_of(array), f"parameter {number} of {callee}")


def require_reducer(
    inputs: Inputs, accumulated: Sequence[Shape], folded: Sequence[Shape], callee: int = 0
) -> None:
    """Require a callee that folds an element of each `folded` array into one of `accumulated`."""
    taken, result = inputs.parameters[callee], inputs.results[callee]
    require_parameters(taken, [*accumulated, *folded], "its reducer")
    returned = result.elements if result.is_tuple else (result,)
    if len(returned) != len(folded):
        wanted = counted(len(folded), "scalar")
        raise InferenceError(f"its reducer must return {wanted}, not {shown(result)}")
    for number, scalar in enumerate(returned):
        require_shape(scalar, taken[number], f"result {number} of its reducer", exactly=True)
        second = len(folded) + number
        require_shape(taken[second], scalar, f"parameter {second} of its reducer")
