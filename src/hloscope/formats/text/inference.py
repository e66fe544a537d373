"""The shape of an instruction that is written without one: XLA's `ShapeInference`.

It covers the opcodes for which XLA's parser allows that, and checks what it needs
to get the shape right. It is not a verifier of element types.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeAlias

from hloscope.errors import HloError
from hloscope.formats.text import inference_arrays as arrays
from hloscope.formats.text.inference_arrays import Extent, Inputs, extents, merged
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import VARIADIC, Opcode
from hloscope.ir.shape import Shape, array_shape, tuple_shape, with_element_bits
from hloscope.ir.syntax import attribute_table

Rule: TypeAlias = Callable[[Inputs], Shape]

_MOST_NESTED: Final = 50_000  # or each short line `tuple(t, t)` would double the memory taken


def infer_shape(
    opcode: Opcode,
    operands: list[Instruction],
    attributes: Attributes,
    callees: tuple[Computation, ...],
) -> Shape:
    """The shape of the result, or an `HloError` that says why it cannot be inferred."""
    rule = _RULES.get(opcode.name, _elementwise if opcode.is_elementwise else None)
    if rule is None:
        raise HloError(f"the shape of a {opcode} cannot be inferred; write it before the opcode")
    shapes = [operand.shape for operand in operands]
    inputs = Inputs(shapes, attributes, [callee.root.shape for callee in callees])
    try:
        _check_complete(opcode, inputs)
        return rule(inputs)
    except HloError as error:
        raise HloError(f"cannot infer the shape of this {opcode}: {error}") from None


def _check_complete(opcode: Opcode, inputs: Inputs) -> None:
    count = len(inputs.operands)
    if opcode.arity not in (VARIADIC, count):
        raise HloError(f"it takes {opcode.arity} operands, not {count}")
    if opcode.arity == VARIADIC and not count and opcode.name not in _NEED_NO_OPERANDS:
        raise HloError("it has no operands")
    if count > 1 and sum([shape.node_count - 1 for shape in inputs.operands]) > _MOST_NESTED:
        raise HloError(f"its operands hold over {_MOST_NESTED:,} tuple elements; write it out")
    if len(inputs.results) < len(opcode.callee_attributes):
        raise HloError(f"it needs {' and '.join(opcode.callee_attributes)}")
    for key in attribute_table.required(opcode):
        if key not in inputs.attributes:
            raise HloError(f"it needs the attribute '{key}'")


def _combined(operands: list[Shape], element_type: str) -> Shape:
    """The operands' common dimensions, in the first one's layout. A scalar goes with any."""
    dimensions: list[Extent] = []
    layout = operands[0].layout
    for operand in operands:
        own = extents(operand)
        dimensions = merged(dimensions, own) if dimensions and own else dimensions or own
    if any(len(operand.dimensions) != len(dimensions) for operand in operands):
        layout = None
    elif layout is not None and element_type != operands[0].element_type:
        layout = layout._replace(element_bits=0)
    return arrays.array_of(element_type, dimensions, layout)


def _elementwise(inputs: Inputs) -> Shape:
    return _combined(inputs.operands, arrays.widest_type(inputs.operands))


def _predicate(inputs: Inputs) -> Shape:
    return _combined(inputs.operands, "pred")


def _real(inputs: Inputs) -> Shape:
    operand = inputs.operands[0]
    return _combined([operand], COMPLEX_PARTS.get(operand.element_type, operand.element_type))


def _complex(inputs: Inputs) -> Shape:
    part = arrays.widest_type(inputs.operands)
    if part not in arrays.COMPLEX_OF:
        raise HloError(f"no complex type has parts of type {part}")
    return _combined(inputs.operands, arrays.COMPLEX_OF[part])


def _select(inputs: Inputs) -> Shape:
    shape = _combined(inputs.operands, arrays.widest_type(inputs.operands[1:]))
    chosen = inputs.operands[1].layout
    return with_element_bits(shape, chosen.element_bits if chosen is not None else 0)


def _map(inputs: Inputs) -> Shape:
    return arrays.array_of(inputs.results[0].element_type, extents(inputs.operands[0]))


def _scatter(inputs: Inputs) -> Shape:
    if len(inputs.operands) < 3:
        raise HloError("it needs an input, indices and an update")
    return arrays.one_or_tuple(inputs.operands[: len(inputs.operands) // 2])


def _element(inputs: Inputs) -> Shape:
    return inputs.operands[0].subshape((inputs.attributes["index"],))


def _not_inferred(inputs: Inputs) -> Shape:
    raise HloError("XLA needs it written before the opcode")


def _each(opcodes: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(opcodes.split(), rule)


_NEED_NO_OPERANDS: Final = ("after-all", "call", "tuple")

# Elementwise opcodes that are not listed keep their operands' dimensions and type.
_RULES: Final[dict[str, Rule]] = {
    **_each(
        """add-dependency batch-norm-inference cholesky copy domain opt-barrier
        select-and-scatter shuffle while""",
        lambda inputs: inputs.operands[0],
    ),
    **_each("clamp triangular-solve", lambda inputs: inputs.operands[1]),
    **_each("call conditional", lambda inputs: inputs.results[0]),
    **_each("partition-id replica-id", lambda _: array_shape("u32")),
    **_each("bitcast-convert convert reduce-precision stochastic-convert", _not_inferred),
    **_each("compare is-finite", _predicate),
    **_each("abs imag real", _real),
    **_each("batch-norm-grad batch-norm-training", arrays.batch_norm),
    **_each("dot scaled-dot", arrays.dot),
    "after-all": lambda _: array_shape("token"),
    "broadcast": arrays.broadcast,
    "complex": _complex,
    "concatenate": arrays.concatenate,
    "convolution": arrays.convolution,
    "fft": arrays.fft,
    "gather": arrays.gather,
    "get-dimension-size": arrays.get_dimension_size,
    "get-tuple-element": _element,
    "map": _map,
    "pad": arrays.pad,
    "ragged-dot": arrays.ragged_dot,
    "reduce": arrays.reduce,
    "reduce-window": arrays.reduce_window,
    "reverse": arrays.reverse,
    "scan": arrays.scan,
    "scatter": _scatter,
    "select": _select,
    "set-dimension-size": arrays.set_dimension_size,
    "sort": lambda inputs: arrays.one_or_tuple(inputs.operands),
    "topk": arrays.top_k,
    "transpose": arrays.transpose,
    "tuple": lambda inputs: tuple_shape(inputs.operands),
}
