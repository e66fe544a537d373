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
    require_window_fits,
    sizes_text,
    widest_type,
    windowed,
    without,
)
from hloscope.ir.semantics.requirements import on_shapes
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, agree, shown
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.grammars_arrays import DimLabels

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_COMPRESSED: Final = ("sparsity_config", "block_scaling_config")


def _check_algorithm(instruction: Instruction) -> str | None:
    """Refuse the algorithms of `rng-bit-generator`, whose attribute has the same name."""
    name = instruction.attributes.get("algorithm", "unset")
    return f"cannot use the algorithm {name}" if name.startswith("rng_") else None


def _result_type(inputs: Inputs, factors: list[Shape]) -> str:
    """Return the declared type, which may be any (`preferred_element_type`), or else the widest."""
    return inputs.declared.element_type if inputs.declared.is_array else widest_type(factors)


def _contracted(inputs: Inputs, dropped: tuple[int, ...]) -> list[Extent]:
    """Return the batch dimensions, then the free ones of each side, less the right's `dropped`."""
    left, right = inputs.operands[0], inputs.operands[1]
    left_batch = inputs.attributes.get("lhs_batch_dims", ())
    right_batch = inputs.attributes.get("rhs_batch_dims", ())
    left_summed = inputs.attributes.get("lhs_contracting_dims", ())
    right_summed = inputs.attributes.get("rhs_contracting_dims", ())
    if "sparsity_config" not in inputs.attributes:
        merged(picked(left, left_summed), picked(right, right_summed), "contracting dimensions")
    return [
        *merged(picked(left, left_batch), picked(right, right_batch), "batch dimensions"),
        *without(left, left_batch + left_summed),
        *without(right, right_batch + right_summed + dropped),
    ]


def _infer_dot(inputs: Inputs) -> Shape:
    return array_of(_result_type(inputs, inputs.operands[:2]), _contracted(inputs, ()))


def _verify_scaled_dot(inputs: Inputs) -> None:
    operands, scales = inputs.operands[:2], inputs.operands[2:]
    for side, operand, scale in zip(("lhs", "rhs"), operands, scales, strict=True):
        summed = inputs.attributes.get(f"{side}_contracting_dims", ())
        if extents(scale):
            picked(scale, inputs.attributes.get(f"{side}_batch_dims", ()) + summed)
        is_bf16 = operand.element_type == scale.element_type == "bf16"
        if is_bf16 and scale.element_count == 1 != operand.element_count:
            continue  # it stands for no scale
        pairs = zip(operand.dimensions, scale.dimensions, strict=False)
        if scale.rank != operand.rank or any(not count or size % count for size, count in pairs):
            wanted = f"divide those of {shown(operand)}"
            raise InferenceError(f"the dimensions of its scale {shown(scale)} must {wanted}")
        if len(summed) != 1:
            raise InferenceError("a scaled operand must have exactly one contracting dimension")
    if not any(scale.rank for scale in scales):
        raise InferenceError("its scales cannot both be scalars")


def _infer_ragged_dot(inputs: Inputs) -> Shape:
    result = _contracted(inputs, inputs.attributes.get("rhs_group_dims", ()))
    ragged = inputs.attributes.get("lhs_ragged_dims", ())
    if len(ragged) != 1:
        raise InferenceError("it takes exactly one ragged dimension")
    if ragged[0] in inputs.attributes.get("lhs_contracting_dims", ()):
        result = extents(inputs.operands[2])[-1:] + result
    return array_of(_result_type(inputs, inputs.operands[:2]), result)


def _verify_ragged_dot(inputs: Inputs) -> None:
    _infer_ragged_dot(inputs)
    left, right, group_sizes = inputs.operands
    [ragged] = inputs.attributes["lhs_ragged_dims"]
    picked(left, [ragged])
    batch = inputs.attributes.get("lhs_batch_dims", ())
    summed = inputs.attributes.get("lhs_contracting_dims", ())
    free = tuple([axis for axis in range(left.rank) if axis not in batch + summed])
    # The groups are the same everywhere, or differ along each dimension before the ragged one.
    order = batch + (summed if ragged in summed else free)
    outer = tuple([left.dimensions[axis] for axis in order[: order.index(ragged)]])
    if not extents(group_sizes) or group_sizes.dimensions[:-1] not in ((), outer):
        wanted = f"a vector, or one for each of {sizes_text(outer)}" if outer else "a vector"
        raise InferenceError(f"its group sizes must be {wanted}, not {shown(group_sizes)}")
    groups = group_sizes.dimensions[-1]
    grouped = [size for size, _ in picked(right, inputs.attributes.get("rhs_group_dims", ()))]
    if ragged not in free and grouped:
        raise InferenceError("a ragged batch or contracting dimension takes no rhs_group_dims")
    if ragged in free and grouped != [groups]:
        wanted = f"one dimension of {shown(right)}, of size {groups} like its group sizes"
        raise InferenceError(f"rhs_group_dims must name {wanted}")


def _kernel(inputs: Inputs) -> Shape:
    """Return a convolution's kernel. A sparse one is a pair, of its values and their places."""
    kernel = inputs.operands[1]
    return kernel.elements[0] if len(kernel.elements) == 2 else kernel


def _labels(inputs: Inputs) -> DimLabels:
    """Return `dim_labels` as XLA reads them: a `?` after the last label stands for nothing."""
    return DimLabels(*[part.rstrip("?") for part in inputs.attributes["dim_labels"]])


def _labelled(shape: Shape, labels: str, wanted: str) -> list[Extent]:
    """Return the extents of the `wanted` dimensions, where `labels` has a letter for each."""
    require_rank(shape, len(labels), f"'{labels}'")
    return picked(shape, [labels.find(label) for label in wanted])


def _infer_convolution(inputs: Inputs) -> Shape:
    image, kernel = inputs.first, _kernel(inputs)
    labels = _labels(inputs)
    groups = inputs.attributes.get("batch_group_count", 1)
    if groups < 1 or "?" in labels.output:
        raise HloError("it needs a positive batch_group_count and a label for each dimension")
    digits = "".join(sorted([label for label in labels.input if label.isdigit()]))
    spatial = windowed(inputs, _labelled(image, labels.input, digits))
    varying = {label for label, flag in zip(labels.kernel, kernel.dynamic, strict=False) if flag}
    pairs = zip(digits, spatial, strict=True)
    found = {label: (size, flag or label in varying) for label, (size, flag) in pairs}
    batch, is_dynamic = _labelled(image, labels.input, "b")[0]
    found["b"] = (batch // groups, is_dynamic)
    found["f"] = _labelled(kernel, labels.kernel, "o")[0]
    element_type = _result_type(inputs, [image, kernel])
    return array_of(element_type, [found[label] for label in labels.output])


def _verify_convolution(inputs: Inputs) -> None:
    image, kernel = inputs.first, _kernel(inputs)
    labels = _labels(inputs)
    digits = "".join(sorted([label for label in labels.input if label.isdigit()]))
    if any("?" in part or len(part) != len(digits) + 2 for part in labels):
        raise InferenceError("dim_labels must place b and f, or i and o, and cannot have a '?'")
    (batch, _), (features, _), *spatial = _labelled(image, labels.input, f"bf{digits}")
    (taken, _), (given, is_dynamic), *spans = _labelled(kernel, labels.kernel, f"io{digits}")
    if is_dynamic:
        raise InferenceError("the output features of its kernel cannot be dynamic")
    feature_groups = inputs.attributes.get("feature_group_count", 1)
    batch_groups = inputs.attributes.get("batch_group_count", 1)
    if min(feature_groups, batch_groups) != 1:
        counts = "feature_group_count and batch_group_count"
        raise InferenceError(f"{counts} must be positive, and only one can be above 1")
    if features != taken * feature_groups:
        wanted = f"its kernel's {taken} times the feature_group_count of {feature_groups}"
        raise InferenceError(f"its input has {features} features, which must be {wanted}")
    if given % (feature_groups * batch_groups):
        groups = feature_groups * batch_groups
        raise InferenceError(f"its {given} output features do not divide into {groups} groups")
    if batch % batch_groups:
        raise InferenceError(f"its batch of {batch} does not divide into {batch_groups} groups")
    window = [each.size for each in inputs.attributes.get("window", ())]
    sizes = [size for size, _ in spans]
    if window != sizes:
        wanted = f"{sizes_text(sizes)} like its kernel, not {sizes_text(window)}"
        raise InferenceError(f"the size of its window must be {wanted}")
    require_window_fits(inputs, spatial)


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "convolution": Rules(
            infer=_infer_convolution,
            accepts=agree,
            uncertain_with=("convolution_kind", *_COMPRESSED),
            checks=(_check_algorithm,),
            verifies=on_shapes(_verify_convolution),
        ),
        "dot dot-general": Rules(
            infer=_infer_dot,
            accepts=agree,
            uncertain_with=_COMPRESSED,
            checks=(_check_algorithm,),
        ),
        "ragged-dot": Rules(
            infer=_infer_ragged_dot, accepts=agree, verifies=on_shapes(_verify_ragged_dot)
        ),
        "scaled-dot": Rules(
            infer=_infer_dot,
            accepts=agree,
            checks=(_check_algorithm,),
            verifies=on_shapes(_verify_scaled_dot),
        ),
    }
)
