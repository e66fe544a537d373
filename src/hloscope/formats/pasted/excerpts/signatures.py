"""What a call site says of the computations that it calls: the signature that each must have."""

from __future__ import annotations

import re

from hloscope.formats.pasted.excerpts.pieces import Signature
from hloscope.formats.pasted.excerpts.statements import Statement
from hloscope.ir.chains import is_async_shape
from hloscope.ir.opcodes import (
    ASYNC_DONE,
    ASYNC_START,
    CONDITIONAL,
    OPCODES,
    SCATTER,
    SORT,
    WHILE,
    Flow,
)
from hloscope.ir.shape import Shape, array_shape, tuple_shape

_NUMBER = re.compile(r"\d{1,9}")
_PREDICATE = array_shape("pred")
_NOTHING = Signature((), tuple_shape([]))


def callee_signature(site: Statement, key: str, number: int) -> Signature:
    """Return the signature of the callee that is at `number` in the attribute `key`.

    All operands must have their shapes. A custom call may call anything, so nothing is taken.
    """
    owner, result = site.word.owner, site.shape
    operands = tuple(each.shape for each in site.operands if each.shape is not None)
    if site.word.opcode is ASYNC_START and is_async_shape(result):
        operands, result = result.elements[0].elements, result.elements[1]
    if owner is WHILE:
        return Signature(operands, _PREDICATE if key == "condition" else result)
    if owner is CONDITIONAL:
        branch = 1 + number + (key == "false_computation")
        return Signature(operands[branch : branch + 1], result)
    if owner.flow is not Flow.COMPUTE:
        return Signature(operands, result)
    if owner is OPCODES["scan"]:
        return _scan_step(site, operands)
    scalars = [_scalar(each) for each in operands]
    half = len(scalars) // 2
    if owner is SORT:
        return Signature(tuple(each for each in scalars for _ in "ab"), _PREDICATE)
    if owner is OPCODES["map"]:
        return Signature(tuple(scalars), _scalar(result))
    if owner is OPCODES["select-and-scatter"]:
        return _combining(scalars[:1], _PREDICATE if key == "select" else None)
    if owner is SCATTER or owner in (OPCODES["reduce"], OPCODES["reduce-window"]):
        return _combining([_scalar(each) for each in result.elements or (result,)][:half])
    return _combining(scalars[:1]) if owner.collective else _NOTHING


def chain_signatures(statements: list[Statement]) -> dict[Statement, Signature]:
    """Return the signature of what each `async-start` runs. A later step may bind parts of it."""
    found: dict[Statement, Signature] = {}
    starts: dict[Statement | None, Statement] = {}
    for step in statements:
        start = starts.get(step.operands[0].definition) if step.operands else None
        if step.opcode == ASYNC_START.name:
            start = step
        elif start is None or not step.word.opcode.is_continuation:
            continue
        starts[step] = start
        if step.word.opcode is not ASYNC_DONE and is_async_shape(step.shape):
            found[start] = Signature(step.shape.elements[0].elements, step.shape.elements[1])
        elif start in found:
            found[start] = found[start]._replace(result=step.shape)
    return found


def _scan_step(site: Statement, operands: tuple[Shape, ...]) -> Signature:
    """Return the signature of one step, where only the carries keep the scanned dimension."""
    axis, carries = (site.attributes[key].strip("{ }") for key in ("dimensions", "num_carries"))
    if not (_NUMBER.fullmatch(axis) and _NUMBER.fullmatch(carries)):
        return _NOTHING

    def sliced(shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
        scanned = max(len(shapes) - int(carries), 0)
        return (*(_without(int(axis), each) for each in shapes[:scanned]), *shapes[scanned:])

    results = sliced(site.shape.elements or (site.shape,))
    return Signature(sliced(operands), tuple_shape(results) if site.shape.is_tuple else results[0])


def _without(axis: int, shape: Shape) -> Shape:
    sizes = [size for number, size in enumerate(shape.dimensions) if number != axis]
    return array_shape(shape.element_type, sizes) if shape.is_array else shape


def _scalar(shape: Shape) -> Shape:
    return array_shape(shape.element_type) if shape.is_array else shape


def _combining(scalars: list[Shape], result: Shape | None = None) -> Signature:
    """Return the signature of a reducer, which makes one set of scalars from two."""
    own = scalars[0] if len(scalars) == 1 else tuple_shape(scalars)
    return Signature((*scalars, *scalars), result or own)
