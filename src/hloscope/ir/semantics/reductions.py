"""Opcodes that apply a small computation across arrays: maps, reductions, sorts and scans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    array_of,
    check_one_dimension,
    extents,
    one_or_tuple,
    only_dimension,
    picked,
    require_window_fits,
    windowed,
    without,
)
from hloscope.ir.semantics.requirements import (
    on_shapes,
    require_parameters,
    require_reducer,
    require_same_dimensions,
    require_shape,
    require_type,
    scalar_of,
)
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, agree, first_operand, shown
from hloscope.ir.shape import Shape, array_shape, tuple_shape
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def _infer_map(inputs: Inputs) -> Shape:
    ranked = (extents(operand) for operand in inputs.operands if operand.rank)
    return array_of(inputs.results[0].element_type, extents(inputs.first) or next(ranked, []))


def _verify_map(inputs: Inputs) -> None:
    """Require operands of the same dimensions. A scalar goes with arrays of its own type."""
    array = inputs.first
    for number, operand in enumerate(inputs.operands):
        if bool(operand.rank) == bool(array.rank):
            require_same_dimensions([array, operand])
        else:
            require_type(operand, array, f"operand {number}, as only some are scalars,")
            array = operand if operand.rank else array
    require_parameters(inputs.parameters[0], inputs.operands, "its computation")
    result = inputs.results[0]
    if result.rank or not result.is_array:
        raise InferenceError(f"its computation must return a scalar, not {shown(result)}")


def _check_initial_values(instruction: Instruction) -> str | None:
    return "needs one initial value for each input" if instruction.operand_count % 2 else None


def _infer_reduce(inputs: Inputs) -> Shape:
    """Return one array for each scalar that the reducer returns."""
    dimensions = without(inputs.first, inputs.attributes["dimensions"])
    result = inputs.results[0]
    if not result.is_tuple:
        return array_of(result.element_type, dimensions)
    return tuple_shape([array_of(scalar.element_type, dimensions) for scalar in result.elements])


def _verify_reduce(inputs: Inputs) -> None:
    count = len(inputs.operands) // 2
    arrays, initial = inputs.operands[:count], inputs.operands[count:]
    require_same_dimensions([inputs.first, *arrays], "its inputs")
    for array, value in zip(arrays, initial, strict=True):
        require_shape(value, scalar_of(array), f"the initial value for {shown(array)}")
    require_reducer(inputs, initial, arrays)
    require_window_fits(inputs, extents(inputs.first))


def _infer_reduce_window(inputs: Inputs) -> Shape:
    """Return one array for each initial value, of that value's type."""
    dimensions = windowed(inputs, extents(inputs.first))
    initial = inputs.operands[len(inputs.operands) // 2 :]
    arrays = [array_of(value.element_type, dimensions) for value in initial]
    return tuple_shape(arrays) if inputs.results[0].is_tuple else one_or_tuple(arrays)


def _require_comparator(inputs: Inputs, arrays: list[Shape], callee: str) -> None:
    """Require a first callee that takes two elements of each array, and returns a `pred`."""
    require_parameters(inputs.parameters[0], [each for each in arrays for _ in range(2)], callee)
    require_shape(inputs.results[0], array_shape("pred"), f"the result of {callee}")


def _verify_select_and_scatter(inputs: Inputs) -> None:
    operand, source, initial = inputs.operands
    places = array_of(operand.element_type, windowed(inputs, extents(operand)))
    require_window_fits(inputs, extents(operand))
    require_shape(source, places, "its source, which has an element for each window,")
    require_shape(initial, scalar_of(source), "its initial value")
    _require_comparator(inputs, [operand], "its select")
    require_reducer(inputs, [initial], [source], callee=1)


def _verify_sort(inputs: Inputs) -> None:
    require_same_dimensions(inputs.operands)
    axis = inputs.attributes["dimensions"][0]
    if axis >= inputs.first.rank:  # XLA overlooks a negative one
        raise InferenceError(f"{shown(inputs.first)} has no dimension {axis}")
    _require_comparator(inputs, inputs.operands, "its comparator")


def _infer_sort(inputs: Inputs) -> Shape:
    return one_or_tuple(inputs.operands)


def _infer_top_k(inputs: Inputs) -> Shape:
    operand = inputs.first
    result = extents(operand)
    k = inputs.attributes["k"]
    if not result or not 0 <= k <= result[-1][0]:
        raise InferenceError(f"it cannot take {k} elements of {shown(operand)}")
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


def _verify_scan(inputs: Inputs) -> None:
    """Require a computation that maps a step of each input to one of each output, and carries.

    A scan with no inputs takes its length from its first output, so its shape is not inferred.
    """
    axis, carries = inputs.attributes["dimensions"][0], inputs.attributes["num_carries"]
    taken = inputs.parameters[0]
    returned, results = [
        list(shape.elements) if shape.is_tuple else [shape]
        for shape in (inputs.results[0], inputs.declared)
    ]
    if len(results) != len(returned) or len(results) < carries:
        wanted = counted(max(len(results), carries), "result")
        raise InferenceError(f"it and its computation must both have {wanted}")
    scanned = inputs.operands[: len(taken) - carries]
    outputs = results[: len(results) - carries]
    if not scanned and not outputs:
        raise InferenceError("it has no input or output to scan over")
    lengths = {picked(array, [axis])[0][0] for array in scanned + outputs}
    if len(lengths) > 1:
        raise InferenceError(f"its inputs and outputs must be of one size in dimension {axis}")
    state = inputs.operands[len(scanned) :]
    for found, arrays, noun in ((taken, scanned, "parameter"), (returned, outputs, "result")):
        steps = [array_of(array.element_type, without(array, [axis])) for array in arrays]
        for number, (shape, step) in enumerate(zip(found, steps + state, strict=True)):
            require_shape(shape, step, f"{noun} {number} of its computation", exactly=True)
    for result, carry in zip(results[len(outputs) :], state, strict=True):
        require_shape(result, carry, "a carry's result", exactly=True)


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "map": Rules(
            infer=_infer_map,
            accepts=agree,
            scalar_count=lambda operands: operands,
            verifies=on_shapes(_verify_map),
        ),
        "reduce": Rules(
            infer=_infer_reduce,
            accepts=agree,
            scalar_count=lambda operands: operands,
            checks=(_check_initial_values,),
            verifies=on_shapes(_verify_reduce),
        ),
        "reduce-window": Rules(
            infer=_infer_reduce_window,
            accepts=agree,
            scalar_count=lambda operands: operands,
            checks=(_check_initial_values,),
            verifies=on_shapes(_verify_reduce),
        ),
        "scan": Rules(
            infer=_infer_scan,
            checks=(check_one_dimension, _check_carries),
            verifies=on_shapes(_verify_scan),
        ),
        "select-and-scatter": Rules(
            infer=first_operand,
            accepts=agree,
            scalar_count=lambda operands: 2,
            verifies=on_shapes(_verify_select_and_scatter),
        ),
        "sort": Rules(
            infer=_infer_sort,
            accepts=agree,
            scalar_count=lambda operands: 2 * operands,
            checks=(check_one_dimension,),
            verifies=on_shapes(_verify_sort),
        ),
        "topk": Rules(infer=_infer_top_k, accepts=agree),
    }
)
