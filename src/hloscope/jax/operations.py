"""Writes one instruction of any module in operations that every backend takes as its input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, COPY_START, CUSTOM_CALL, Flow, Phase, opcodes
from hloscope.ir.shape import Shape, array_shape, tuple_shape
from hloscope.ir.syntax.literal import literal_values
from hloscope.jax.arrays import nested
from hloscope.jax.bitcasts import write_bitcast
from hloscope.jax.runnable import changes_only_placement
from hloscope.jax.writer import Writer, array

Value: TypeAlias = Any
"""An instruction for an array, `None` for a token, or a tuple of values."""

MOVES = opcodes("""broadcast concatenate dynamic-slice dynamic-update-slice gather pad reshape
    reverse slice transpose""")
"""The operations each of whose elements is one of an operand's."""

_CHANGE_TYPE = opcodes("convert bitcast-convert stochastic-convert complex")
_PLACEMENT = frozenset({"sharding", "origin", "statistics", "parameter_replication", "schedule"})
_HINTS = _PLACEMENT | {"backend_config", "frontend_attributes"}
_MARKERS = frozenset(
    {
        "Sharding",
        "LayoutConstraint",
        "MoveToDevice",
        "MoveToHost",
        "annotate_device_placement",
        "AssumeGatherIndicesInBound",
        "xla.sdy.FuncResultSharding",
        "xla.sdy.PropagationBarrier",
        "xla.sdy.ShardingGroup",
    }
)


def write_operation(
    out: Writer, old: Instruction, operands: list[Value], calls: list[Computation]
) -> Value:
    """Write an instruction that is not a call, a loop or a branch, and return its value."""
    opcode, flow = old.opcode, old.opcode.flow
    if flow is Flow.TUPLE:
        return tuple(operands)
    if flow is Flow.ELEMENT:
        return operands[0][old.tuple_index]
    if opcode == "opt-barrier":
        held = packed(out, operands[0])
        return nested(old.shape, iter(out.unpack(out.add("opt-barrier", held.shape, held))))
    if flow in (Flow.COPY, Flow.FORWARD, Flow.ASYNC_UPDATE):
        return operands[0]
    if flow is Flow.ASYNC_DONE:
        return operands[0][1]
    if flow is Flow.BITCAST:
        return write_bitcast(out, operands[0], old) if old.shape.is_array else operands[0]
    if opcode is COPY_START:
        return (operands[0], operands[0], *zeros(out, old.shape)[2:])
    if opcode.phase is Phase.DONE and opcode.forwarding is not None:
        taken = operands[0]
        for step in opcode.forwarding.out_of:
            taken = taken[step]
        return taken
    if (
        changes_only_placement(old)
        and not old.shape.compatible(old.operand(0).shape)
        and old.shape.is_array
    ):
        raise HloError(f"cannot run %{old.name}, which splits an array over several devices")
    if opcode.collective or old.custom_call_target in _MARKERS or changes_only_placement(old):
        return nested(old.shape, iter([*_leaves(operands)] * 2))  # a start may hold them twice
    if opcode == "after-all":
        return None
    if old.custom_call_target == "AllocateBuffer":
        return zeros(out, old.shape)
    if opcode is CONSTANT and old.shape.is_tuple:
        return _tuple_constant(out, old)
    # A kernel reads and writes memory, so its layouts are part of what it means.
    is_kernel = opcode is CUSTOM_CALL
    dropped = _PLACEMENT if is_kernel else _HINTS
    kept = {key: old.attributes.text(key) or "" for key in old.attributes if key not in dropped}
    shape = old.shape if is_kernel else plain(old.shape)
    inputs = [whole(out, each) for each in operands]
    if opcode in MOVES or (opcode.is_elementwise and opcode not in _CHANGE_TYPE):
        inputs, shape = _in_one_precision(out, inputs, shape)
    # Only a recent XLA reads `order`, and all read the older way to say the same.
    if kept.get("order") in ("TOTAL", "PARTIAL"):
        is_float = inputs[0].shape.element_type in FLOAT_FORMATS
        kept |= {"type": "TOTALORDER"} if kept.pop("order") == "TOTAL" and is_float else {}
    return parts(out, out.copy(old, inputs, calls, shape=shape, attributes=Attributes(kept)))


def _in_one_precision(
    out: Writer, inputs: list[Instruction], shape: Shape
) -> tuple[list[Instruction], Shape]:
    """Widen operands and a result of mixed precision, as a TPU's compiler leaves them."""
    types = {each.element_type for each in (shape, *(each.shape for each in inputs))}
    floats = types & FLOAT_FORMATS.keys()
    if len(floats) < 2:
        return inputs, shape
    widest = "f64" if "f64" in floats else "f32"
    widened = [out.convert(x, widest) if x.shape.element_type in floats else x for x in inputs]
    return widened, array(widest, shape.dimensions) if shape.element_type in floats else shape


def conformed(out: Writer, value: Value, shape: Shape) -> Value:
    """Return a value in the precision of `shape`. In mixed precision even a copy may convert."""
    if shape.is_tuple:
        return tuple([conformed(out, *pair) for pair in zip(value, shape.elements, strict=True)])
    return out.convert(value, shape.element_type) if shape.is_array else None


def _tuple_constant(out: Writer, old: Instruction) -> Value:
    """Write a constant for each array of a tuple, since StableHLO has no constant tuples."""
    numbers = iter(literal_values(old.shape, old.literal or "") or ())
    arrays = []
    for shape in [leaf for _, leaf in old.shape.leaves() if leaf.is_array]:
        is_complex = shape.element_type in COMPLEX_PARTS
        texts = [
            f"({next(numbers)}, {next(numbers)})" if is_complex else str(next(numbers)).lower()
            for _ in range(shape.element_count)
        ]
        flat = out.constant(array(shape.element_type, (len(texts),)), f"{{{', '.join(texts)}}}")
        arrays.append(out.reshape(flat, shape.dimensions))
    return nested(old.shape, iter(arrays))


def plain(shape: Shape) -> Shape:
    """Return the shape with default layouts."""
    if shape.is_tuple:
        return tuple_shape(map(plain, shape.elements))
    if True in shape.dynamic:
        return array_shape(shape.element_type, shape.dimensions, dynamic=shape.dynamic)
    return array(shape.element_type, shape.dimensions)


def _leaves(values: Iterable[Value]) -> Iterator[Instruction]:
    for value in values:
        if isinstance(value, tuple):
            yield from _leaves(value)
        elif value is not None:
            yield value


def packed(out: Writer, value: Value) -> Instruction:
    """Return a flat tuple of a value's arrays. With none, it holds a `pred`: jaxlib needs one."""
    return out.pack([*_leaves([value])] or [out.full(array("pred"), 0)])


def zeros(out: Writer, shape: Shape) -> Value:
    """Return a value for memory that nothing has written yet."""
    return nested(shape, (out.blank(plain(s)) for _, s in shape.leaves() if s.is_array))


def parts(out: Writer, new: Instruction) -> Value:
    """Take an instruction's result apart into a value."""
    if new.shape.is_tuple:
        return tuple([parts(out, element) for element in out.unpack(new)])
    return new if new.shape.is_array else None


def whole(out: Writer, value: Value) -> Instruction:
    """Put a value together as one instruction."""
    if isinstance(value, tuple):
        return out.pack([whole(out, part) for part in value])
    return value or out.add("after-all", array("token"))
