"""Which shardings XLA's verifier lets an instruction have.

Nothing here raises on a sharding from a newer XLA, so a pass may ask between its edits.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import WHILE
from hloscope.ir.semantics.control_flow import sharding_peers
from hloscope.ir.shape import Shape
from hloscope.ir.sharding import Sharding, tuple_sharding
from hloscope.ir.walks import sites_calling


@dataclass(frozen=True, slots=True)
class OpaqueSharding:
    """A sharding that hloscope cannot decode. It equals only one that is written the same."""

    text: str | None


AnySharding: TypeAlias = Sharding | OpaqueSharding


def sharding_of(instruction: Instruction) -> AnySharding | None:
    """Return `instruction.sharding`, or an `OpaqueSharding` where that would raise."""
    try:
        return instruction.sharding
    except HloError:
        return OpaqueSharding(instruction.attributes.text("sharding"))


def leaf_count(shape: Shape) -> int:
    """Return how many leaves `shape` has, which is how many a tuple sharding lists."""
    return sum(not node.is_tuple for node in shape.subshapes)


def is_empty_tuple(shape: Shape) -> bool:
    """Return whether `shape` is `()`."""
    return shape.is_tuple and not shape.elements


def has_empty_tuple(shape: Shape) -> bool:
    """Return whether `()` occurs anywhere in `shape`.

    XLA does not always count an empty tuple as a leaf, so passes give such a shape no sharding.
    """
    return any(map(is_empty_tuple, shape.subshapes))


def leaf_shardings(sharding: AnySharding | None, shape: Shape) -> tuple[Sharding, ...] | None:
    """Return one sharding for each leaf of `shape`, or `None` if `sharding` does not suit it."""
    if not isinstance(sharding, Sharding):
        return None
    leaves = [leaf for _, leaf in shape.leaves()]
    parts = sharding.elements if sharding.kind == "tuple" else (sharding,) * len(leaves)
    if len(parts) != len(leaves) or (sharding.kind == "tuple" and not shape.is_tuple):
        return None
    suits = all(
        part.kind != "tiled" or len(part.tile_dimensions) == leaf.rank
        for part, leaf in zip(parts, leaves, strict=True)
    )
    return parts if suits else None


def element_shardings(sharding: AnySharding | None, shape: Shape) -> list[Sharding]:
    """Return the sharding of each element of a tuple, or none if `sharding` does not suit it."""
    leaves = leaf_shardings(sharding, shape)
    if leaves is None:
        return []
    parts: list[Sharding] = []
    start = 0
    for element in shape.elements:
        end = start + leaf_count(element)
        parts.append(tuple_sharding(leaves[start:end]) if element.is_tuple else leaves[start])
        start = end
    return parts


def fits_control_flow(instruction: Instruction, sharding: AnySharding | None) -> bool:
    """Return whether loops and conditionals let an instruction without a sharding have this one.

    A loop must agree with both its parameters and its body's root, and a
    conditional with the roots of its branches, wherever they have a sharding.
    """
    if sharding is None:
        return True
    computation = instruction.parent
    callers = sites_calling(computation)
    sites = [instruction]
    if instruction is computation.root:
        sites += [s for s in callers if s.opcode is not WHILE or s.while_body is computation]
    if instruction.parameter_number is not None:
        sites += [site for site in callers if site.opcode is WHILE]
    return all(_required_sharding(site) in (None, sharding) for site in sites)


def _required_sharding(site: Instruction) -> AnySharding | None:
    """Return the sharding that a loop's state or a conditional's result already has, if any."""
    return next(filter(None, map(sharding_of, sharding_peers(site))), None)
