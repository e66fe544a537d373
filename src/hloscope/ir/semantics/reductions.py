"""Opcodes that apply a small computation across arrays: reductions, scatters, sorts and scans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    array_of,
    check_one_dimension,
    extents,
    one_or_tuple,
    only_dimension,
    windowed,
    without,
)
from hloscope.ir.semantics.rules import (
    InferenceError,
    Inputs,
    Rules,
    agree,
    first_operand,
    same_dimensions,
)
from hloscope.ir.shape import Shape, tuple_shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def _infer_map(inputs: Inputs) -> Shape:
    return array_of(inputs.results[0].element_type, extents(inputs.first))


def _check_initial_values(instruction: Instruction) -> str | None:
    return "needs one initial value for each input" if instruction.operand_count % 2 else None


def _infer_reduce(inputs: Inputs) -> Shape:
    """Return one array for each scalar that the reducer returns."""
    dimensions = without(inputs.first, inputs.attributes["dimensions"])
    result = inputs.results[0]
    if not result.is_tuple:
        return array_of(result.element_type, dimensions)
    return tuple_shape([array_of(scalar.element_type, dimensions) for scalar in result.elements])


def _infer_reduce_window(inputs: Inputs) -> Shape:
    """Return one array for each initial value, of that value's type."""
    dimensions = windowed(inputs, extents(inputs.first))
    initial = inputs.operands[len(inputs.operands) // 2 :]
    arrays = [array_of(value.element_type, dimensions) for value in initial]
    return tuple_shape(arrays) if inputs.results[0].is_tuple else one_or_tuple(arrays)


def _check_updates(scatter: Instruction) -> str | None:
    if scatter.operand_count % 2 == 0:
        return "needs its inputs, the indices, and one update for each input"
    return None


def _infer_scatter(inputs: Inputs) -> Shape:
    if len(inputs.operands) < 3:
        raise InferenceError("it needs an input, indices and an update")
    return one_or_tuple(inputs.operands[: len(inputs.operands) // 2])


def _infer_sort(inputs: Inputs) -> Shape:
    return one_or_tuple(inputs.operands)


def _infer_top_k(inputs: Inputs) -> Shape:
    operand = inputs.first
    result = extents(operand)
    k = inputs.attributes["k"]
    if not result or k > result[-1][0]:
        raise InferenceError(f"it cannot take {k} elements of {operand}")
    result[-1] = (k, False)
    return tuple_shape([array_of(operand.element_type, result), array_of("s32", result)])


def _check_carries(scan: Instruction) -> str | None:
    carries = scan.attributes.get("num_carries", 0)
    operands = scan.operand_count
    if not 0 <= carries <= operands:
        return f"cannot have {carries} carries among {operands} operands"
    parameters = scan.called_computations[0].parameter_count
    if parameters != operands:
        return f"has {operands} operands, but its computation takes {parameters}"
    return None


def _infer_scan(inputs: Inputs) -> Shape:
    """Return the computation's results, with the scanned dimension put back in all but carries."""
    operand = inputs.first
    carries = inputs.attributes["num_carries"]
    if not 0 <= carries < len(inputs.operands):
        raise InferenceError("it has no input to scan over")
    axis = only_dimension(inputs)
    length = (operand.dimensions[axis], False)
    result = inputs.results[0]
    parts = list(result.elements) if result.is_tuple else [result]
    for number in range(len(parts) - carries):
        step = extents(parts[number])
        parts[number] = array_of(parts[number].element_type, [*step[:axis], length, *step[axis:]])
    return tuple_shape(parts) if result.is_tuple else parts[0]


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "map": Rules(infer=_infer_map, accepts=agree, scalar_count=lambda operands: operands),
        "reduce": Rules(
            infer=_infer_reduce,
            accepts=agree,
            scalar_count=lambda operands: operands,
            checks=(_check_initial_values,),
        ),
        "reduce-window": Rules(
            infer=_infer_reduce_window,
            accepts=same_dimensions,
            scalar_count=lambda operands: operands,
            checks=(_check_initial_values,),
        ),
        "scan": Rules(infer=_infer_scan, checks=(check_one_dimension, _check_carries)),
        "scatter": Rules(
            infer=_infer_scatter,
            accepts=same_dimensions,
            scalar_count=lambda operands: operands - 1,  # all but the indices
            checks=(_check_updates,),
        ),
        "select-and-scatter": Rules(
            infer=first_operand, accepts=same_dimensions, scalar_count=lambda operands: 2
        ),
        "sort": Rules(
            infer=_infer_sort,
            accepts=agree,
            scalar_count=lambda operands: 2 * operands,
            checks=(check_one_dimension,),
        ),
        "topk": Rules(infer=_infer_top_k, accepts=same_dimensions),
    }
)
