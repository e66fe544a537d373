"""Which shardings XLA's verifier lets an instruction have."""

from __future__ import annotations

from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, WHILE
from hloscope.ir.shape import Shape
from hloscope.ir.sharding import Sharding, tuple_sharding


def leaf_count(shape: Shape) -> int:
    return sum(not node.is_tuple for node in shape.subshapes)


def has_empty_tuple(shape: Shape) -> bool:
    """XLA does not always count an empty tuple as a leaf, so passes give these no sharding."""
    return any(node.is_tuple and not node.elements for node in shape.subshapes)


def leaf_shardings(sharding: Sharding | None, shape: Shape) -> tuple[Sharding, ...] | None:
    """One sharding for each leaf of `shape`, or `None` if `sharding` does not suit it."""
    if sharding is None:
        return None
    leaves = [node for node in shape.subshapes if not node.is_tuple]
    parts = sharding.elements if sharding.kind == "tuple" else (sharding,) * len(leaves)
    if len(parts) != len(leaves) or (sharding.kind == "tuple" and not shape.is_tuple):
        return None
    suits = all(
        part.kind != "tiled" or len(part.tile_dimensions) == len(leaf.dimensions)
        for part, leaf in zip(parts, leaves, strict=True)
    )
    return parts if suits else None


def element_shardings(instruction: Instruction, sharding: Sharding | None) -> list[Sharding]:
    """The sharding of each element of a tuple, or nothing if `sharding` does not suit it."""
    leaves = leaf_shardings(sharding, instruction.shape)
    if leaves is None:
        return []
    parts: list[Sharding] = []
    start = 0
    for element in instruction.shape.elements:
        end = start + leaf_count(element)
        parts.append(tuple_sharding(leaves[start:end]) if element.is_tuple else leaves[start])
        start = end
    return parts


def fits_peers(instruction: Instruction, sharding: Sharding | None) -> bool:
    """Whether an instruction that has no sharding could have this one.

    A loop must agree with both its parameters and its body's root, and a
    conditional with the roots of its branches, wherever they have a sharding.
    """
    if sharding is None:
        return True
    computation = instruction.parent
    sites = [instruction]
    if instruction is computation.root:
        sites += [s for s in computation._caller_sites if computation in _result_callees(s)]
    if instruction.parameter_number is not None:
        sites += [site for site in computation._caller_sites if site.opcode is WHILE]
    return all(_agreed_sharding(site) in (None, sharding) for site in sites)


def _result_callees(site: Instruction) -> tuple[Computation, ...]:
    return site._callees[:1] if site.opcode is WHILE else site._callees


def _agreed_sharding(site: Instruction) -> Sharding | None:
    if site.opcode is WHILE:
        body, condition = site._callees[:2]
        peers = [site, body.root, *body.parameters, *condition.parameters]
    elif site.opcode is CONDITIONAL:
        peers = [site] if site.sharding else [branch.root for branch in site._callees]
    else:
        return None
    return next(filter(None, (peer.sharding for peer in peers)), None)
