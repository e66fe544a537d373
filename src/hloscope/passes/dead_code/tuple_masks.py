"""Which part of a tuple survives, and the shape and attributes of what is left.

Each function is linear in the shape that it is given.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, TypeAlias

from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import WHILE
from hloscope.ir.shape import Index, Shape, tuple_shape
from hloscope.ir.sharding import tuple_sharding
from hloscope.passes.common.shardings import has_empty_tuple, leaf_count, leaf_shardings

Kept: TypeAlias = "dict[int, Kept] | None"
"""`None` for all of a value; else what survives of each surviving element, in order.

A value of which nothing survives, tuple or not, becomes the empty tuple.
"""


def kept_of(shape: Shape, live: Iterable[Index]) -> Kept:
    """What survives of `shape`, given live indices among which are all their prefixes."""
    indices = set(live)
    return None if len(indices) == shape.node_count else _kept_under(shape, (), indices)


def _kept_under(shape: Shape, index: Index, live: set[Index]) -> Kept:
    if not shape.is_tuple:
        return None if index in live else {}
    parts = {
        number: _kept_under(element, (*index, number), live)
        for number, element in enumerate(shape.elements)
        if (*index, number) in live
    }
    return simplified(shape, parts)


def simplified(shape: Shape, parts: dict[int, Kept]) -> Kept:
    """`parts` of a tuple, or `None` if they are all of it."""
    is_whole = len(parts) == len(shape.elements) and all(part is None for part in parts.values())
    return None if is_whole else parts


def narrowed(shape: Shape, kept: Kept) -> Shape:
    if kept is None:
        return shape
    return tuple_shape([narrowed(shape.elements[number], part) for number, part in kept.items()])


def narrowed_attributes(instruction: Instruction, kept: dict[int, Kept]) -> dict[str, str | None]:
    """New text, or `None` to drop it, for the attributes that follow the instruction's shape."""
    attributes = instruction.attributes
    texts: dict[str, str | None] = {}
    if "origin" in attributes:
        texts["origin"] = None
    if "sharding" in attributes:
        texts["sharding"] = _narrowed_sharding(instruction, kept)
    if "parameter_replication" in attributes:
        flags = attributes["parameter_replication"]
        leaves = _kept_leaves(instruction.shape, kept)
        left = [str(flags[leaf]).lower() for leaf in leaves if leaf < len(flags)]
        texts["parameter_replication"] = "{" + ",".join(left) + "}" if left else None
    if instruction.opcode is WHILE and "backend_config" in attributes:
        texts["backend_config"] = _renumbered(loop_config(instruction) or {}, kept)
    return texts


def _narrowed_sharding(instruction: Instruction, kept: dict[int, Kept]) -> str | None:
    shape = instruction.shape
    leaves = leaf_shardings(instruction.sharding, shape)
    if leaves is None or has_empty_tuple(narrowed(shape, kept)):
        return None
    return str(tuple_sharding(tuple([leaves[leaf] for leaf in _kept_leaves(shape, kept)])))


def _kept_leaves(shape: Shape, kept: Kept, first: int = 0) -> list[int]:
    """The surviving leaves, numbered from `first` as a tuple sharding lists them."""
    if kept is None:
        return list(range(first, first + leaf_count(shape)))
    leaves: list[int] = []
    for number, element in enumerate(shape.elements):
        if number in kept:
            leaves += _kept_leaves(element, kept[number], first)
        first += leaf_count(element)
    return leaves


def loop_config(loop: Instruction) -> dict[str, Any] | None:
    """A loop's `WhileLoopBackendConfig`, or `None` if its tuple indices cannot be found."""
    try:
        config = json.loads(loop.attributes.get("backend_config") or "{}")
        _renumbered(config, {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    return dict(config)


def _renumbered(config: dict[str, Any], kept: dict[int, Kept]) -> str:
    """A loop's backend config, without the elements that are gone and with the rest moved up."""
    numbers = {old: str(new) for new, old in enumerate(kept)}

    def moved(variable: dict[str, Any]) -> dict[str, Any] | None:
        # Proto JSON has two spellings of each key, and leaves out an index of 0.
        key = "tupleIndex" if "tupleIndex" in variable else "tuple_index"
        number = numbers.get(int(variable.get(key, 0)))
        return None if number is None else {**variable, key: number}

    result: dict[str, Any] = {}
    for key, value in config.items():
        if value is None:
            result[key] = value
        elif key in ("known_induction_variable", "knownInductionVariable"):
            result[key] = moved(value)
        elif key in ("dynamic_variables", "dynamicVariables"):
            result[key] = list(filter(None, map(moved, value)))
        elif key in ("dynamic_variable_tuple_indices", "dynamicVariableTupleIndices"):
            result[key] = [numbers[old] for old in map(int, value) if old in numbers]
        else:
            result[key] = value
    return json.dumps({k: v for k, v in result.items() if v is not None}, separators=(",", ":"))
