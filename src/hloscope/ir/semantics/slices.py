"""Opcodes that read or replace one box of an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    Extent,
    array_of,
    extents,
    require_box,
    require_rank,
)
from hloscope.ir.semantics.requirements import (
    INTEGER,
    on_shapes,
    require_kind,
    require_shape,
    require_type,
)
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, agree, shown
from hloscope.ir.shape import UNBOUNDED, Shape, array_shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def _infer_slice(inputs: Inputs) -> Shape:
    operand = inputs.first
    ranges = inputs.attributes["slice"]
    require_rank(operand, len(ranges), "its slice")
    result: list[Extent] = []
    for axis, (start, limit, stride) in enumerate(ranges):
        size = operand.dimensions[axis]
        if not 0 <= start <= limit <= (limit if size == UNBOUNDED else size):
            where = f"dimension {axis} of {shown(operand)}"
            raise InferenceError(f"[{start}:{limit}] is not a range within {where}")
        if stride < 1:
            raise InferenceError(f"its strides must be positive, not {stride}")
        count = -((start - limit) // stride)
        result.append((count, operand.dynamic[axis] and size != UNBOUNDED and count != 1))
    return array_of(operand.element_type, result)


def _infer_dynamic_slice(inputs: Inputs) -> Shape:
    operand = inputs.first
    sizes = inputs.attributes["dynamic_slice_sizes"]
    require_box(operand, sizes, "dynamic_slice_sizes")
    pairs = zip(sizes, extents(operand), strict=True)
    result = [(n, is_dynamic and 1 < n == size) for n, (size, is_dynamic) in pairs]
    return array_of(operand.element_type, result)


def _infer_dynamic_update_slice(inputs: Inputs) -> Shape:
    """Return the operand's shape, dynamic also where a dynamic update spans it."""
    operand, update = inputs.operands[0], inputs.operands[1]
    spans = extents(update)
    require_box(operand, update.dimensions, "its update")
    pairs = zip(extents(operand), spans, strict=True)
    return array_shape(
        operand.element_type,
        operand.dimensions,
        dynamic=[is_dynamic or part == (size, True) for (size, is_dynamic), part in pairs],
        layout=operand.layout,
        is_buffer=operand.is_buffer,
    )


def _start_indices_problem(instruction: Instruction, arrays: int) -> str | None:
    """Check that the first `arrays` operands are followed by one index per dimension.

    Older modules pass the indices as one vector.
    """
    operands = instruction.operand_count
    rank = instruction.operand(0).shape.rank
    count = operands - arrays
    if count == rank or (count == 1 and instruction.operand(operands - 1).shape.rank == 1):
        return None
    return f"has {count} start indices for an operand of rank {rank}"


def _check_slice_indices(instruction: Instruction) -> str | None:
    return _start_indices_problem(instruction, 1)


def _check_update_indices(instruction: Instruction) -> str | None:
    return _start_indices_problem(instruction, 2)


def _require_start_indices(operand: Shape, indices: Sequence[Shape]) -> None:
    """Require integer scalars of one type, or one vector with an element for each dimension."""
    if indices:
        require_kind(indices[0], INTEGER, "its start indices")
        is_vector = len(indices) == 1 and indices[0].rank == 1
        wanted = array_shape(indices[0].element_type, [operand.rank] if is_vector else [])
        for index in indices:
            require_shape(index, wanted, "its start indices" if is_vector else "each start index")


def _verify_dynamic_slice(inputs: Inputs) -> None:
    _require_start_indices(inputs.first, inputs.operands[1:])


def _verify_dynamic_update_slice(inputs: Inputs) -> None:
    require_type(inputs.operands[1], inputs.first, "its update")
    require_box(inputs.first, inputs.operands[1].dimensions, "its update")  # even of a buffer
    _require_start_indices(inputs.first, inputs.operands[2:])


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "dynamic-slice": Rules(
            infer=_infer_dynamic_slice,
            accepts=agree,
            checks=(_check_slice_indices,),
            verifies=on_shapes(_verify_dynamic_slice),
        ),
        "dynamic-update-slice": Rules(
            infer=_infer_dynamic_update_slice,
            accepts=Shape.compatible,  # it works in place, so not even the precision may change
            checks=(_check_update_indices,),
            verifies=on_shapes(_verify_dynamic_update_slice),
        ),
        "slice": Rules(infer=_infer_slice, accepts=agree),
    }
)
