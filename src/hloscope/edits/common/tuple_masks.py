"""Masks that say which elements of a tuple remain, and the shape and attributes of what does.

The mask `{0: WHOLE, 2: {1: WHOLE}}` narrows `(a, b, (c, d))` to `(a, (d))`. The mask `{}`
narrows any value, even an array, to `()`. Each function is linear in the shape that it is given.
"""

from __future__ import annotations

from collections.abc import Set
from enum import Enum, auto
from typing import Final, TypeAlias

from hloscope.edits.common.constraints import is_unreadable
from hloscope.edits.common.loop_config import renumbered_config
from hloscope.edits.common.shardings import (
    has_empty_tuple,
    leaf_count,
    leaf_shardings,
    sharding_of,
)
from hloscope.ir.editing.arguments import as_text
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import WHILE
from hloscope.ir.shape import Index, Shape, tuple_shape
from hloscope.ir.sharding import tuple_sharding


class Whole(Enum):
    """The type of the mask that leaves a value as it is."""

    WHOLE = auto()


WHOLE: Final = Whole.WHOLE

Mask: TypeAlias = "dict[int, Mask] | Whole"
"""`WHOLE`, or else the mask of each element that remains, in order."""

PER_LEAF_ATTRIBUTES: Final = ("sharding", "parameter_replication")
"""The attributes that have an entry for each leaf of the instruction's shape."""


def mask_of(shape: Shape, live: Set[Index]) -> Mask:
    """Return the mask that keeps the `live` indices, which must include their own prefixes."""
    return WHOLE if len(live) == shape.node_count else _mask_at(shape, (), live)


def _mask_at(shape: Shape, index: Index, live: Set[Index]) -> Mask:
    if not shape.is_tuple:
        return WHOLE if index in live else {}
    elements = {
        number: _mask_at(element, (*index, number), live)
        for number, element in enumerate(shape.elements)
        if (*index, number) in live
    }
    return tuple_mask(shape, elements)


def tuple_mask(shape: Shape, elements: dict[int, Mask]) -> Mask:
    """Return the mask of a tuple from those of its elements: `WHOLE` if they remove nothing."""
    has_all = len(elements) == len(shape.elements)
    return WHOLE if has_all and all(mask is WHOLE for mask in elements.values()) else elements


def narrowed_shape(shape: Shape, mask: Mask) -> Shape:
    """Return the shape of what `mask` leaves of a value."""
    if mask is WHOLE:
        return shape
    return tuple_shape(narrowed_shape(shape.elements[n], inner) for n, inner in mask.items())


def narrowed_attributes(instruction: Instruction, mask: dict[int, Mask]) -> dict[str, str | None]:
    """Return new text for the attributes that depend on the shape, or `None` to remove one."""
    attributes = instruction.attributes
    texts: dict[str, str | None] = {}
    if "origin" in attributes:
        texts["origin"] = None
    if "sharding" in attributes:
        texts["sharding"] = narrowed_sharding(instruction, mask)
    if "parameter_replication" in attributes:
        texts["parameter_replication"] = _narrowed_replication(instruction, mask)
    if instruction.opcode is WHILE and "backend_config" in attributes:
        texts["backend_config"] = renumbered_config(instruction, mask)
    return texts


def narrowed_sharding(instruction: Instruction, mask: dict[int, Mask]) -> str | None:
    """Return the text of the sharding of what `mask` leaves, or `None` if that has none."""
    shape = instruction.shape
    leaves = leaf_shardings(sharding_of(instruction), shape)
    if leaves is None or has_empty_tuple(narrowed_shape(shape, mask)):
        return None
    return str(tuple_sharding(tuple(leaves[leaf] for leaf in _remaining_leaves(shape, mask))))


def _narrowed_replication(parameter: Instruction, mask: dict[int, Mask]) -> str | None:
    if is_unreadable(parameter, "parameter_replication"):
        return None
    flags = parameter.attributes["parameter_replication"]
    leaves = _remaining_leaves(parameter.shape, mask)
    return as_text([flags[leaf] for leaf in leaves if leaf < len(flags)] or None)


def _remaining_leaves(shape: Shape, mask: Mask, first: int = 0) -> list[int]:
    """Return the numbers of the leaves that `mask` keeps, counting in pre-order from `first`."""
    if mask is WHOLE:
        return list(range(first, first + leaf_count(shape)))
    leaves: list[int] = []
    for number, element in enumerate(shape.elements):
        if number in mask:
            leaves += _remaining_leaves(element, mask[number], first)
        first += leaf_count(element)
    return leaves
