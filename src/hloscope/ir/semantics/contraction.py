"""Opcodes that sum products over some dimensions: dots and convolutions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.errors import HloError
from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    Extent,
    array_of,
    extents,
    merged,
    picked,
    require_rank,
    widest_type,
    windowed,
    without,
)
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, same_dimensions
from hloscope.ir.shape import Shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_COMPRESSED: Final = ("sparsity_config", "block_scaling_config")


def _check_algorithm(instruction: Instruction) -> str | None:
    """Refuse the algorithms of `rng-bit-generator`, whose attribute has the same name."""
    name = instruction.attributes.get("algorithm", "unset")
    return f"cannot use the algorithm {name}" if name.startswith("rng_") else None


def _contracted(inputs: Inputs, dropped: tuple[int, ...]) -> list[Extent]:
    """Return the batch dimensions, then the free ones of each side, less the right's `dropped`."""
    left, right = inputs.operands[0], inputs.operands[1]
    left_batch = inputs.attributes.get("lhs_batch_dims", ())
    right_batch = inputs.attributes.get("rhs_batch_dims", ())
    left_summed = inputs.attributes.get("lhs_contracting_dims", ())
    right_summed = inputs.attributes.get("rhs_contracting_dims", ())
    if "sparsity_config" not in inputs.attributes:
        merged(picked(left, left_summed), picked(right, right_summed))
    return [
        *merged(picked(left, left_batch), picked(right, right_batch)),
        *without(left, left_batch + left_summed),
        *without(right, right_batch + right_summed + dropped),
    ]


def _infer_dot(inputs: Inputs) -> Shape:
    return array_of(widest_type(inputs.operands[:2]), _contracted(inputs, ()))


def _infer_ragged_dot(inputs: Inputs) -> Shape:
    left, right, group_sizes = inputs.operands
    result = _contracted(inputs, inputs.attributes.get("rhs_group_dims", ()))
    ragged = inputs.attributes.get("lhs_ragged_dims", ())
    if len(ragged) != 1:
        raise InferenceError("it takes exactly one ragged dimension")
    if ragged[0] in inputs.attributes.get("lhs_contracting_dims", ()):
        result = extents(group_sizes)[-1:] + result
    return array_of(widest_type([left, right]), result)


def _labelled(shape: Shape, labels: str, wanted: str) -> list[Extent]:
    """Return the extents of the `wanted` dimensions, where `labels` has a letter for each."""
    require_rank(shape, len(labels), f"'{labels}'")
    return picked(shape, [labels.find(label) for label in wanted])


def _infer_convolution(inputs: Inputs) -> Shape:
    image, kernel = inputs.operands[0], inputs.operands[1]
    labels = inputs.attributes["dim_labels"]
    groups = inputs.attributes.get("batch_group_count", 1)
    if groups < 1 or "?" in labels.output:
        raise HloError("it needs a positive batch_group_count and a label for each dimension")
    digits = "".join(sorted([label for label in labels.input if label.isdigit()]))
    spatial = windowed(inputs, _labelled(image, labels.input, digits))
    found = dict(zip(digits, spatial, strict=True))
    batch, is_dynamic = _labelled(image, labels.input, "b")[0]
    found["b"] = (batch // groups, is_dynamic)
    found["f"] = _labelled(kernel, labels.kernel, "o")[0]
    return array_of(widest_type([image, kernel]), [found[label] for label in labels.output])


# The result may have any element type: XLA's `preferred_element_type`.
RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "convolution": Rules(
            infer=_infer_convolution,
            accepts=same_dimensions,
            uncertain_with=("convolution_kind", *_COMPRESSED),
            checks=(_check_algorithm,),
        ),
        "dot dot-general": Rules(
            infer=_infer_dot,
            accepts=same_dimensions,
            uncertain_with=_COMPRESSED,
            checks=(_check_algorithm,),
        ),
        "ragged-dot": Rules(infer=_infer_ragged_dot),
        "scaled-dot": Rules(infer=_infer_dot, checks=(_check_algorithm,)),
    }
)
