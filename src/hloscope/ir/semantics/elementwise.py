"""Opcodes that compute each element of the result from the same element of each operand."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.semantics.dimensions import (
    COMPLEX_OF,
    Extent,
    array_of,
    extents,
    merged,
    widest_type,
)
from hloscope.ir.semantics.requirements import (
    COMPLEX,
    FLOAT,
    INTEGER,
    NUMBER,
    PRED,
    SIGNED,
    UNSIGNED,
    kind_of,
    on_shapes,
    require_kind,
    require_same_dimensions,
    require_shape,
    require_type,
)
from hloscope.ir.semantics.rules import (
    InferenceError,
    Inputs,
    Rules,
    agree,
    second_operand,
    shown,
)
from hloscope.ir.shape import Shape, with_element_bits

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_ANY: Final = (*PRED, *NUMBER)

_COMPARISON_TYPES: Final = {
    "FLOAT": (*FLOAT, *COMPLEX),
    "TOTALORDER": FLOAT,
    "SIGNED": SIGNED,
    "UNSIGNED": (*UNSIGNED, *PRED),
}


def _combined(operands: list[Shape], element_type: str) -> Shape:
    """Return an array of the operands' common dimensions, in the first one's layout.

    A scalar goes with any dimensions.
    """
    dimensions: list[Extent] = []
    layout = operands[0].layout
    for operand in operands:
        own = extents(operand)
        dimensions = merged(dimensions, own) if dimensions and own else dimensions or own
    if any(operand.rank != len(dimensions) for operand in operands):
        layout = None
    elif layout is not None and element_type != operands[0].element_type:
        layout = layout._replace(element_bits=0)
    return array_of(element_type, dimensions, layout)


def _infer_arithmetic(inputs: Inputs) -> Shape:
    return _combined(inputs.operands, widest_type(inputs.operands))


def _infer_predicate(inputs: Inputs) -> Shape:
    return _combined(inputs.operands, "pred")


def _infer_real(inputs: Inputs) -> Shape:
    operand = inputs.first
    return _combined([operand], COMPLEX_PARTS.get(operand.element_type, operand.element_type))


def _infer_complex(inputs: Inputs) -> Shape:
    part = widest_type(inputs.operands)
    if part not in COMPLEX_OF:
        raise InferenceError(f"no complex type has parts of type {part}")
    return _combined(inputs.operands, COMPLEX_OF[part])


def _infer_select(inputs: Inputs) -> Shape:
    shape = _combined(inputs.operands, widest_type(inputs.operands[1:]))
    chosen = inputs.operands[1].layout
    return with_element_bits(shape, chosen.element_bits if chosen is not None else 0)


def _check_type_or_order(compare: Instruction) -> str | None:
    attributes = compare.attributes
    if "type" in attributes and "order" in attributes:
        return "cannot have both a type and an order"
    return None


def _require_alike(operands: list[Shape], kinds: tuple[str, ...]) -> None:
    """Require operands of one shape, whose elements are of one of `kinds`."""
    require_same_dimensions(operands)
    require_kind(operands[0], kinds, "its operand" if len(operands) == 1 else "its operands")
    for number in range(1, len(operands)):
        require_type(operands[number], operands[0], f"operand {number}, like operand 0,")


def _verify_compare(inputs: Inputs) -> None:
    _require_alike(inputs.operands, _ANY)
    written = inputs.attributes.get("type")
    if written is not None and kind_of(inputs.first) not in _COMPARISON_TYPES[written]:
        suitable = [name for name, of in _COMPARISON_TYPES.items() if kind_of(inputs.first) in of]
        wanted = f"type={' or '.join(suitable)}"
        raise InferenceError(f"comparing {shown(inputs.first)} takes {wanted}, not {written}")


def _verify_complex(inputs: Inputs) -> None:
    real, imaginary = inputs.operands
    _require_alike(inputs.operands, FLOAT)
    require_shape(imaginary, real, "its imaginary part", exactly=True)


def _verify_select(inputs: Inputs) -> None:
    predicate, on_true, on_false = inputs.operands
    require_kind(predicate, PRED, "its predicate")
    require_same_dimensions(inputs.operands if predicate.rank else [on_true, on_false])
    require_type(on_false, on_true, "operand 2, like operand 1,")


def _verify_clamp(inputs: Inputs) -> None:
    low, operand, high = inputs.operands
    for bound, what in ((low, "its minimum"), (high, "its maximum")):
        require_same_dimensions([operand, bound] if bound.rank else [operand])
        require_type(bound, operand, what)


def _row(kinds: tuple[str, ...], infer: Callable[[Inputs], Shape] = _infer_arithmetic) -> Rules:
    """Return the row of opcodes whose operands are alike, with elements of one of `kinds`."""
    verifies = on_shapes(lambda inputs: _require_alike(inputs.operands, kinds))
    return Rules(infer=infer, accepts=agree, verifies=verifies)


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "add fma maximum minimum mulhi multiply": _row(_ANY),
        """divide negate power remainder shift-left shift-right-arithmetic shift-right-logical
        subtract""": _row(NUMBER),
        """acos acosh asin asinh atan2 atanh cosh cosine exp2 exponential exponential-minus-one log
        log-plus-one log2 logistic rsqrt sine sinh sqrt tan tanh""": _row((*FLOAT, *COMPLEX)),
        "cbrt ceil erf floor round-nearest-afz round-nearest-even": _row(FLOAT),
        "and not or xor": _row((*PRED, *INTEGER)),
        "count-leading-zeros popcnt": _row(INTEGER),
        "sign": _row((*SIGNED, *FLOAT, *COMPLEX)),
        "abs": _row((*SIGNED, *FLOAT, *COMPLEX), _infer_real),
        "imag real": _row((*FLOAT, *COMPLEX), _infer_real),
        "is-finite": _row(FLOAT, _infer_predicate),
        "clamp": Rules(infer=second_operand, accepts=agree, verifies=on_shapes(_verify_clamp)),
        "compare": Rules(
            infer=_infer_predicate,
            accepts=agree,
            conflicts=(_check_type_or_order,),
            verifies=on_shapes(_verify_compare),
        ),
        "complex": Rules(infer=_infer_complex, accepts=agree, verifies=on_shapes(_verify_complex)),
        "select": Rules(infer=_infer_select, accepts=agree, verifies=on_shapes(_verify_select)),
    }
)
