"""Opcodes for whole numerical routines: transforms, solvers, normalization and random numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    COMPLEX_OF,
    array_of,
    declared_array,
    extents,
    picked,
    sizes_text,
)
from hloscope.ir.semantics.requirements import (
    COMPLEX,
    FLOAT,
    INTEGER,
    PRED,
    on_shapes,
    require_kind,
    require_shape,
    require_type,
    scalar_of,
)
from hloscope.ir.semantics.rules import (
    FREE_SHAPE,
    InferenceError,
    Inputs,
    Rules,
    agree,
    first_operand,
    second_operand,
    shown,
)
from hloscope.ir.shape import Shape, array_shape, tuple_shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_DISTRIBUTIONS: Final = {"rng_uniform": (*PRED, *INTEGER, *FLOAT), "rng_normal": FLOAT}


def _infer_fft(inputs: Inputs) -> Shape:
    operand = inputs.first
    kind = inputs.attributes["fft_type"]
    lengths = inputs.attributes["fft_length"]
    result = extents(operand)
    if not 1 <= len(lengths) <= min(3, len(result)):
        raise InferenceError(f"it cannot transform {len(lengths)} dimensions of {shown(operand)}")
    element_type = (COMPLEX_OF if kind == "RFFT" else COMPLEX_PARTS).get(operand.element_type)
    if element_type is None:
        raise InferenceError(f"{kind} does not take {operand.element_type}")
    if kind in ("FFT", "IFFT"):
        return operand
    last = lengths[-1]
    result[-1] = (last // 2 + 1 if kind == "RFFT" and last else last, result[-1][1])
    return array_of(element_type, result, operand.layout)


def _verify_fft(inputs: Inputs) -> None:
    """Require the operand of a transform to or from real numbers to end in `fft_length`."""
    _infer_fft(inputs)
    kind = inputs.attributes["fft_type"]
    wanted = inputs.attributes["fft_length"]
    found = inputs.first.dimensions[-len(wanted) :]
    if kind == "IRFFT" and (wanted[-1] or found[-1]):
        wanted = (*wanted[:-1], wanted[-1] // 2 + 1)
    if kind in ("RFFT", "IRFFT") and found != wanted:
        ends = f"end in {sizes_text(wanted)}, not {sizes_text(found)}"
        raise InferenceError(f"for its fft_length, the dimensions of its operand must {ends}")


def _require_square(inputs: Inputs) -> None:
    matrix = inputs.first
    require_kind(matrix, (*FLOAT, *COMPLEX), "its matrix")
    if matrix.rank < 2 or matrix.dimensions[-1] != matrix.dimensions[-2]:
        raise InferenceError(f"{shown(matrix)} is not a square matrix, or a batch of them")


def _verify_triangular_solve(inputs: Inputs) -> None:
    _require_square(inputs)
    a, b = inputs.operands
    wanted = list(a.dimensions)
    free = -1 if inputs.attributes.get("left_side", False) else -2
    if b.rank >= 2:
        wanted[free] = b.dimensions[free]
    require_shape(b, array_shape(a.element_type, wanted), "operand 1", exactly=True)
    if inputs.attributes.get("transpose_a", "TRANSPOSE_INVALID") == "TRANSPOSE_INVALID":
        raise InferenceError("it needs transpose_a to be NO_TRANSPOSE, TRANSPOSE or ADJOINT")


def _features(inputs: Inputs) -> Shape:
    """Return the shape of a vector with one element for each feature of operand 0."""
    operand = inputs.first
    return array_of(operand.element_type, picked(operand, [inputs.attributes["feature_index"]]))


def _infer_batch_norm(inputs: Inputs) -> Shape:
    return tuple_shape([inputs.first, _features(inputs), _features(inputs)])


def _require_per_feature(inputs: Inputs, count: int) -> None:
    """Require that operand 0 is followed by `count` vectors, with an element for each feature."""
    require_kind(inputs.first, FLOAT, "operand 0")
    for number in range(1, count + 1):
        require_shape(inputs.operands[number], _features(inputs), f"operand {number}")


def _verify_batch_norm_training(inputs: Inputs) -> None:
    _require_per_feature(inputs, 2)


def _verify_batch_norm_inference(inputs: Inputs) -> None:
    _require_per_feature(inputs, 2)
    for shape, what in zip(inputs.operands[3:], ("its mean", "its variance"), strict=True):
        leading = array_of(shape.element_type, extents(shape)[:1])  # XLA looks no further
        require_shape(leading, _features(inputs), what)


def _verify_batch_norm_grad(inputs: Inputs) -> None:
    _require_per_feature(inputs, 3)
    require_shape(inputs.operands[4], inputs.first, "the gradient of its output")


def _verify_rng(inputs: Inputs) -> None:
    if len(inputs.operands) != 2:
        raise InferenceError(f"it takes 2 operands, not {len(inputs.operands)}")
    distribution = inputs.attributes["distribution"]
    if distribution not in _DISTRIBUTIONS:
        raise InferenceError("its distribution must be rng_uniform or rng_normal")
    for number, operand in enumerate(inputs.operands):
        require_shape(operand, scalar_of(inputs.first), f"operand {number}", exactly=True)
    require_kind(inputs.first, _DISTRIBUTIONS[distribution], f"the operands of {distribution}")
    require_type(declared_array(inputs), inputs.first, "its result")


def _verify_bit_generator(inputs: Inputs) -> None:
    """Require a tuple to hold the new state and the bits. An array is the bits alone."""
    result = inputs.declared
    if result.is_tuple:
        if len(result.elements) != 2:
            raise InferenceError(f"it must return its state and the bits, not {shown(result)}")
        require_shape(result.elements[0], inputs.first, "its new state", exactly=True)


def _infer_state(_: Inputs) -> Shape:
    return array_shape("u64", [2])


def _check_algorithm(generator: Instruction) -> str | None:
    """Refuse the algorithms of `dot`, whose attribute has the same name."""
    name = generator.attributes.get("algorithm", "rng_default")
    return None if name.startswith("rng_") else f"cannot use the algorithm {name}"


def _row(infer: Callable[[Inputs], Shape], verify: Callable[[Inputs], None]) -> Rules:
    return Rules(infer=infer, accepts=agree, verifies=on_shapes(verify))


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "batch-norm-grad": _row(_infer_batch_norm, _verify_batch_norm_grad),
        "batch-norm-inference": _row(first_operand, _verify_batch_norm_inference),
        "batch-norm-training": _row(_infer_batch_norm, _verify_batch_norm_training),
        "cholesky": _row(first_operand, _require_square),
        "fft": _row(_infer_fft, _verify_fft),
        "rng": Rules(no_inference=FREE_SHAPE, verifies=on_shapes(_verify_rng)),
        "rng-bit-generator": Rules(
            no_inference=FREE_SHAPE,
            checks=(_check_algorithm,),
            verifies=on_shapes(_verify_bit_generator),
        ),
        "rng-get-and-update-state": Rules(infer=_infer_state, accepts=agree),
        "triangular-solve": _row(second_operand, _verify_triangular_solve),
    }
)
