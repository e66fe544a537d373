"""Opcodes that read or update an array at the places that another array lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

from hloscope.errors import HloError
from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    Extent,
    array_of,
    extents,
    one_or_tuple,
    picked,
    require_box,
    require_rank,
    sizes_text,
    without,
)
from hloscope.ir.semantics.requirements import INTEGER, on_shapes, require_kind, require_reducer
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, agree, shown
from hloscope.ir.shape import Shape, index_text
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

# Each opcode's names for the same four lists: the operand's dimensions that an index gives, those
# that a slice lacks, those that are batched, and the dimensions of the indices that batch them.
_GATHER_KEYS: Final = (
    "start_index_map",
    "collapsed_slice_dims",
    "operand_batching_dims",
    "start_indices_batching_dims",
)
_SCATTER_KEYS: Final = (
    "scatter_dims_to_operand_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
)


def _axes(inputs: Inputs, key: str, shape: Shape, *, is_sorted: bool = False) -> tuple[int, ...]:
    """Return an attribute that must list distinct dimensions of `shape`."""
    axes: tuple[int, ...] = inputs.attributes.get(key, ())
    try:
        picked(shape, axes)
    except InferenceError as error:
        raise InferenceError(f"in {key}, {error}") from None
    if is_sorted and list(axes) != sorted(axes):
        raise InferenceError(f"{key} must be sorted, not {index_text(axes)}")
    return axes


def _places(inputs: Inputs, indices: Shape) -> list[Extent]:
    """Return the extents of `indices`, less that of the dimension along which one index lies."""
    vector = inputs.attributes["index_vector_dim"]
    if not 0 <= vector <= len(extents(indices)):
        allowed = f"from 0 to {indices.rank} for {shown(indices)}"
        raise InferenceError(f"index_vector_dim must be {allowed}, not {vector}")
    return without(indices, [] if vector == indices.rank else [vector])


def _dropped_axes(
    inputs: Inputs, operand: Shape, indices: Shape, keys: Sequence[str]
) -> tuple[int, ...]:
    """Check how `indices` index `operand`, and return its dimensions that a slice lacks."""
    indexed_key, dropped_key, batched_key, batching_key = keys
    extents(operand)
    require_kind(indices, INTEGER, "its indices")
    if len(_places(inputs, indices)) == indices.rank:  # each index is a vector of one, implicitly
        indices = array_of(indices.element_type, [*extents(indices), (1, False)])
    length = indices.dimensions[inputs.attributes["index_vector_dim"]]
    if len(_axes(inputs, indexed_key, operand)) != length:
        wanted = counted(length, "dimension")
        raise InferenceError(f"{indexed_key} must list {wanted}, one for each part of an index")
    batched = _axes(inputs, batched_key, operand, is_sorted=True)
    if len(_axes(inputs, batching_key, indices)) != len(batched):
        raise InferenceError(f"{batched_key} and {batching_key} must be of the same length")
    return _axes(inputs, dropped_key, operand, is_sorted=True) + batched


def _require_window(
    operand: Shape, key: str, window: Sequence[int], dropped: Sequence[int]
) -> None:
    """Require a `window` with one dimension for each of the operand's that is not `dropped`."""
    if len(window) + len(dropped) != operand.rank:
        kept = counted(max(operand.rank - len(dropped), 0), "dimension")
        cause = f"one for each that a slice of {shown(operand)} keeps"
        raise InferenceError(f"{key} must list {kept}, {cause}")


def _check_gather_sizes(gather: Instruction) -> str | None:
    sizes = gather.attributes.get("slice_sizes")
    if sizes and isinstance(sizes[0], tuple):
        return "needs slice_sizes to be a list of integers"
    return None


def _infer_gather(inputs: Inputs) -> Shape:
    operand, indices = inputs.operands
    attributes = inputs.attributes
    sizes = attributes["slice_sizes"]
    require_rank(operand, len(sizes), "slice_sizes")
    if any(isinstance(size, tuple) for size in sizes):
        raise InferenceError("slice_sizes must be a list of integers")
    # A slice that spans a dynamic dimension is dynamic too.
    pairs = zip(sizes, extents(operand), strict=True)
    spans: list[Extent] = [(n, is_dynamic and n == size) for n, (size, is_dynamic) in pairs]
    dropped = attributes["collapsed_slice_dims"] + attributes.get("operand_batching_dims", ())
    if set(attributes["collapsed_slice_dims"]) & set(attributes.get("operand_batching_dims", ())):
        raise HloError("a dimension is both collapsed and batched")  # which XLA overlooks
    offsets = without(array_of(operand.element_type, spans), dropped)
    result = _places(inputs, indices)
    places = attributes["offset_dims"]
    _require_window(operand, "offset_dims", places, dropped)
    for place, extent in zip(places, offsets, strict=True):
        if not 0 <= place <= len(result):
            raise InferenceError("offset_dims must be sorted, and within the result's rank")
        result.insert(place, extent)
    return array_of(operand.element_type, result)


def _verify_gather(inputs: Inputs) -> None:
    operand, indices = inputs.operands
    sizes = inputs.attributes["slice_sizes"]
    dropped = _dropped_axes(inputs, operand, indices, _GATHER_KEYS)
    require_box(operand, sizes, "slice_sizes")
    _require_window(operand, "offset_dims", inputs.attributes["offset_dims"], dropped)
    for axis in dropped:
        if sizes[axis] > 1:
            cause = f"dimension {axis} is collapsed or batched"
            raise InferenceError(f"{cause}, so its slice size must be 1, not {sizes[axis]}")
    _axes(inputs, "offset_dims", _infer_gather(inputs), is_sorted=True)


def _check_updates(scatter: Instruction) -> str | None:
    if scatter.operand_count % 2 == 0:
        return "needs its inputs, the indices, and one update for each input"
    return None


def _infer_scatter(inputs: Inputs) -> Shape:
    if len(inputs.operands) < 3:
        raise InferenceError("it needs an input, indices and an update")
    return one_or_tuple(inputs.operands[: len(inputs.operands) // 2])


def _verify_scatter(inputs: Inputs) -> None:
    count = len(inputs.operands) // 2
    operands, indices = inputs.operands[:count], inputs.operands[count]
    updates = inputs.operands[count + 1 :]
    places = [size for size, _ in _places(inputs, indices)]
    for operand, update in zip(operands, updates, strict=True):
        dropped = _dropped_axes(inputs, operand, indices, _SCATTER_KEYS)
        window = _axes(inputs, "update_window_dims", update, is_sorted=True)
        _require_window(operand, "update_window_dims", window, dropped)
        outside = [size for size, _ in without(update, window)]
        if outside != places:
            wanted = f"{sizes_text(places)} like its indices, not {sizes_text(outside)}"
            raise InferenceError(f"outside update_window_dims, its updates must be {wanted}")
        bounds = [size for axis, size in enumerate(operand.dimensions) if axis not in dropped]
        sizes = [update.dimensions[axis] for axis in window]
        if any(size > bound for size, bound in zip(sizes, bounds, strict=False)):
            wanted = f"{sizes_text(bounds)}, but is {sizes_text(sizes)}"
            raise InferenceError(f"the window of its updates must fit in {wanted}")
    require_reducer(inputs, operands, updates)


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "gather": Rules(
            infer=_infer_gather,
            accepts=agree,
            checks=(_check_gather_sizes,),
            verifies=on_shapes(_verify_gather),
        ),
        "scatter": Rules(
            infer=_infer_scatter,
            accepts=agree,
            scalar_count=lambda operands: operands - 1,  # all but the indices
            checks=(_check_updates,),
            verifies=on_shapes(_verify_scatter),
        ),
    }
)
