"""The terms in which an opcode's meaning is written: `Rules` is one row of the table."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, TypeAlias, final

from mypy_extensions import mypyc_attr

from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.shape import Shape, same_tree

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

Check: TypeAlias = Callable[["Instruction"], str | None]
"""A rule. It returns `None`, or what is wrong, as the rest of a sentence that starts "%name"."""

FREE_SHAPE: Final = "only its written shape says what the result is"
"""The `no_inference` of an opcode whose operands and attributes leave the shape open."""


@mypyc_attr(native_class=False)
class InferenceError(HloError):
    """Operands and attributes that do not fit together, so that no result shape is right."""


@final
class Inputs:
    """What a shape is inferred from.

    `parameters` are the shapes that each callee takes, and `results` those that they return.
    `declared` is the instruction's own shape, which is all that says what an `infeed` receives.
    """

    def __init__(
        self,
        operands: list[Shape],
        attributes: Attributes,
        parameters: list[list[Shape]],
        results: list[Shape],
        declared: Shape,
    ) -> None:
        self.operands: Final = operands
        self.attributes: Final = attributes
        self.parameters: Final = parameters
        self.results: Final = results
        self.declared: Final = declared

    @property
    def first(self) -> Shape:
        """The shape of operand 0, which a variadic instruction may lack."""
        if not self.operands:
            raise InferenceError("it has no operands")
        return self.operands[0]


def inputs_of(instruction: Instruction) -> Inputs:
    """Return what an instruction's shape is inferred from."""
    callees = instruction.called_computations
    return Inputs(
        [operand.shape for operand in instruction._operands],
        instruction.attributes,
        [[parameter.shape for parameter in callee._parameters] for callee in callees],
        [callee.root.shape for callee in callees],
        instruction.shape,
    )


@final
class Rules:
    """What one opcode means, beyond the roles in its `Opcode`.

    A rule may assume that the instruction has the operands and callees that its opcode takes.

    Args:
        infer: Returns the shape of the result, or raises `InferenceError`.
        no_inference: Why there is no `infer`.
        accepts: Whether a declared shape suits the inferred one. With `None`, `infer` is not
            known to be XLA's whole rule, and no instruction is called wrong on its word.
        uncertain_with: Attributes that select a variant of the opcode which `infer` may miss.
        scalar_count: How many scalars each callee takes, given the number of operands.
        checks: Rules that the operands and each attribute must obey, whatever else is set.
        conflicts: Rules between two attributes, either of which could be changed to obey them.
        omissions: Rules that demand an attribute which the opcode can sometimes do without.
        oversights: Rules against nonsense that XLA reads and verifies, by ignoring it.
        verifies: Rules that only the full verifier applies, before it infers the shape. Each may
            assume that the ones before it hold, and that the required attributes are there.
    """

    def __init__(
        self,
        *,
        infer: Callable[[Inputs], Shape] | None = None,
        no_inference: str | None = None,
        accepts: Callable[[Shape, Shape], bool] | None = None,
        uncertain_with: tuple[str, ...] = (),
        scalar_count: Callable[[int], int] | None = None,
        checks: tuple[Check, ...] = (),
        conflicts: tuple[Check, ...] = (),
        omissions: tuple[Check, ...] = (),
        oversights: tuple[Check, ...] = (),
        verifies: tuple[Check, ...] = (),
    ) -> None:
        self.infer: Final = infer
        self.no_inference: Final = no_inference
        self.accepts: Final = accepts
        self.uncertain_with: Final = uncertain_with
        self.scalar_count: Final = scalar_count
        self.checks: Final = checks
        self.conflicts: Final = conflicts
        self.omissions: Final = omissions
        self.oversights: Final = oversights
        self.verifies: Final = verifies


def first_operand(inputs: Inputs) -> Shape:
    """Infer the shape of an opcode whose result looks like operand 0."""
    return inputs.first


def second_operand(inputs: Inputs) -> Shape:
    """Infer the shape of an opcode whose result looks like operand 1."""
    return inputs.operands[1]


def agree(a: Shape, b: Shape) -> bool:
    """Return whether two shapes are compatible, apart from floating-point precision.

    XLA's passes mix precisions freely, and its verifier lets them.
    """
    if a is b or a.compatible(b):
        return True
    if a.is_tuple or b.is_tuple:
        return same_tree(a, b) and all(map(agree, a.elements, b.elements))
    return a.dimensions == b.dimensions and _is_float(a) and _is_float(b)


def _is_float(shape: Shape) -> bool:
    return shape.element_type.startswith(("f", "bf"))


def same_dimensions(a: Shape, b: Shape) -> bool:
    """Return whether two shapes have the same arrays, apart from element types and layouts."""
    if a.is_tuple or b.is_tuple:
        return same_tree(a, b) and all(map(same_dimensions, a.elements, b.elements))
    return a.dimensions == b.dimensions


def mismatch(shape: Shape, wanted: Shape, what: str) -> str | None:
    """Say that an instruction's `shape` is not `wanted`, the shape of `what`, unless they agree."""
    if agree(shape, wanted):
        return None
    return f"has the shape {shown(shape)}, but {what} is {shown(wanted)}"


def shown(shape: Shape) -> str:
    """Return a shape as messages show it: without layouts, and cut short if it is long."""
    text = shape.without_layout
    return text if len(text) <= 120 else f"{text[:120]}..."
