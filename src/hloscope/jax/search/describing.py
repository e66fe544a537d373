"""Describes an element of a portable module in the names and lines of the user's own."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from hloscope.analysis.sources import SourceLine, first_line, nearest_first, sources_of, user_line
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, PARAMETER, WHILE, Flow
from hloscope.ir.walks import users_of
from hloscope.jax.arrays import widened
from hloscope.jax.portable import Place, Portable
from hloscope.jax.search.capture import Snapshot
from hloscope.jax.search.findings import Caller, Number, Observation, Operand
from hloscope.jax.search.graph import producer


def observation(
    portable: Portable, target: Instruction, element: int, seen: Snapshot
) -> Observation:
    """Describe one element, by its number in row-major order, of what `target` computed."""
    numpy = import_module("numpy")
    place = portable.places[target]
    old = place.instruction
    index = tuple(map(int, numpy.unravel_index(element, seen.value.shape)))
    # Several instructions stand for some, such as a bitcast, and only the original has names.
    names = [each.name for each in old.operands if each.shape.is_array]
    is_alike = producer(target).opcode is old.opcode and len(names) == len(seen.operands)
    operands = [
        _operand(name, new, values, index if old.opcode.is_elementwise else None)
        for name, (new, values) in zip(names if is_alike else [], seen.operands, strict=False)
    ]
    return Observation(
        instruction=old.name,
        opcode=old.opcode.name,
        computation=old.parent.name,
        text=old.to_text(metadata=False),
        source=source_line(place),
        op_name=old.metadata.op_name,
        path=_path(place, list(seen.iterations)),
        tuple_index=_tuple_index(target, old),
        index=index,
        value=widened(seen.value)[index].item(),
        operands=tuple(operands),
    )


def source_line(place: Place) -> SourceLine | None:
    """Return the user's line for an instruction, or else that of the nearest call around it.

    A constant or an input has no line of its own, and gets that of what uses it first.
    """
    own = place.instruction
    near: Iterable[Instruction] = [own]
    if own.opcode in (CONSTANT, PARAMETER):
        near = nearest_first(own, users_of)
    lines = map(user_line, [*near, *place.callers()])
    return next(filter(None, lines), first_line(sources_of(own)))


def _path(place: Place, iterations: list[int]) -> tuple[Caller, ...]:
    path, callee = [], place.instruction.parent
    for site in place.callers():
        iteration = iterations.pop() if site.opcode is WHILE else None
        path.append(Caller(site.name, site.opcode.name, callee.name, user_line(site), iteration))
        callee = site.parent
    return tuple(reversed(path))


def _tuple_index(target: Instruction, old: Instruction) -> tuple[int, ...]:
    if target.parameter_number is not None and old.parameter_number is not None:
        earlier = old.parent.parameters[: old.parameter_number]
        skipped = sum(leaf.is_array for each in earlier for _, leaf in each.shape.leaves())
        indices = [index for index, leaf in old.shape.leaves() if leaf.is_array]
        return indices[target.parameter_number - skipped]
    if target.tuple_index is None or not old.shape.is_tuple:
        return ()
    if old.opcode.flow is not Flow.COMPUTE:  # its tuple was made flat
        return [index for index, leaf in old.shape.leaves() if leaf.is_array][target.tuple_index]
    index: tuple[int, ...] = ()
    while target.tuple_index is not None:
        index, target = (target.tuple_index, *index), target.operand(0)
    return index


def _operand(name: str, new: Instruction, values: Any, index: tuple[int, ...] | None) -> Operand:
    numpy, values = import_module("numpy"), widened(values)
    value: Number | None = None
    if values.ndim == 0:
        value = values.item()
    elif index is not None and len(index) == values.ndim:
        value = values[index].item()
    finite = values[numpy.isfinite(values)]
    finite = abs(finite) if finite.dtype.kind == "c" else finite
    least, greatest = (finite.min().item(), finite.max().item()) if finite.size else (None, None)
    return Operand(
        name, new.shape.without_layout, value, least, greatest, values.size - finite.size
    )
