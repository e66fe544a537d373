"""Opcodes for whole numerical routines: transforms, solvers, normalization and random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import COMPLEX_OF, array_of, extents, picked
from hloscope.ir.semantics.rules import (
    FREE_SHAPE,
    InferenceError,
    Inputs,
    Rules,
    agree,
    first_operand,
    second_operand,
)
from hloscope.ir.shape import Shape, tuple_shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def _infer_fft(inputs: Inputs) -> Shape:
    operand = inputs.first
    kind = inputs.attributes["fft_type"]
    lengths = inputs.attributes["fft_length"]
    result = extents(operand)
    if not 1 <= len(lengths) <= min(3, len(result)):
        raise InferenceError(f"it cannot transform {len(lengths)} dimensions of {operand}")
    element_type = (COMPLEX_OF if kind == "RFFT" else COMPLEX_PARTS).get(operand.element_type)
    if element_type is None:
        raise InferenceError(f"{kind} does not take {operand.element_type}")
    if kind in ("FFT", "IFFT"):
        return operand
    last = lengths[-1]
    result[-1] = (last // 2 + 1 if kind == "RFFT" and last else last, result[-1][1])
    return array_of(element_type, result, operand.layout)


def _infer_batch_norm(inputs: Inputs) -> Shape:
    """Return the operand's shape, and two vectors with one element per feature."""
    operand = inputs.first
    features = array_of(operand.element_type, picked(operand, [inputs.attributes["feature_index"]]))
    return tuple_shape([operand, features, features])


def _check_algorithm(generator: Instruction) -> str | None:
    """Refuse the algorithms of `dot`, whose attribute has the same name."""
    name = generator.attributes.get("algorithm", "rng_default")
    return None if name.startswith("rng_") else f"cannot use the algorithm {name}"


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "batch-norm-grad batch-norm-training": Rules(infer=_infer_batch_norm, accepts=agree),
        "batch-norm-inference cholesky": Rules(infer=first_operand, accepts=agree),
        "fft": Rules(infer=_infer_fft, accepts=agree),
        "rng rng-get-and-update-state": Rules(no_inference=FREE_SHAPE),
        "rng-bit-generator": Rules(no_inference=FREE_SHAPE, checks=(_check_algorithm,)),
        "triangular-solve": Rules(infer=second_operand, accepts=agree),
    }
)
