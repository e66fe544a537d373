"""Fencing off regions of equal sharding, and taking the fences down.

These are XLA's `HloDomainIsolator` and `HloDomainRemover`, with the check of its
`HloDomainVerifier`, for the kind `sharding`. Both are linear.
"""

from __future__ import annotations

from hloscope.analysis.domains.domain_map import Domain, DomainMap
from hloscope.analysis.domains.metadata import ShardingMetadata, add_domain, sides_of
from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import DOMAIN, GET_TUPLE_ELEMENT, TUPLE
from hloscope.ir.sharding import Sharding
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.constraints import (
    follows_values,
    holds_buffer,
    is_in_flight,
    is_wrapped,
)
from hloscope.passes.common.edits import annotated, bypass
from hloscope.passes.common.shardings import (
    element_shardings,
    fits_peers,
    has_empty_tuple,
    leaf_shardings,
)


@follows_values
def isolate_domains(module: Module) -> Changes:
    """Put a `domain` instruction on every edge along which the sharding changes.

    Having no sharding differs from having any. The users of one value that
    are sharded alike share a boundary. An edge that has a boundary keeps it.
    """
    log = Log()
    with collector_paused():
        for computation in module.computations:
            _isolate(computation, log)
    return log.result()


def _isolate(computation: Computation, log: Log) -> None:
    members = [each for each in computation.instructions if each.opcode is not DOMAIN]
    if not any("sharding" in each._attributes for each in members):
        return
    wrapped = is_wrapped(computation)
    sides = {each: ShardingMetadata(_single(each.sharding)) for each in members}
    boundaries: dict[tuple[Instruction, ShardingMetadata], Instruction] = {}
    for user, inner in sides.items():
        for operand in dict.fromkeys(user._operands):
            outer = sides.get(operand)
            if outer is None or outer == inner:
                continue
            if wrapped or is_in_flight(operand):
                reason = f"a boundary after %{operand.name} would split an asynchronous operation"
                log.skip(user.name, reason)
                continue
            if holds_buffer(operand):
                log.skip(user.name, f"%{operand.name} is a buffer, which cannot cross a boundary")
                continue
            boundary = boundaries.get((operand, inner))
            if boundary is None:
                boundary = add_domain(operand, operand_side=outer, user_side=inner, before=user)
                boundaries[operand, inner] = boundary
                log.change("added", boundary.name, f"between %{operand.name} and %{user.name}")
            for number in links.slots_of(user, operand):
                user.replace_operand(number, boundary)


def _single(sharding: Sharding | None) -> Sharding | None:
    """A tuple's sharding as that of one leaf, if all are alike, which suits any shape."""
    return sharding and (sharding.single or sharding)


@follows_values
def remove_domains(module: Module) -> Changes:
    """Remove `domain` instructions, and give each member without a sharding its domain's.

    A domain whose boundaries disagree about its sharding keeps them all, and is
    reported. A member that its domain's sharding does not suit stays without one.
    """
    log = Log()
    with collector_paused():
        for computation in module.computations:
            if any(each.opcode is DOMAIN for each in computation.instructions):
                _remove(computation, log)
    return log.result()


def _remove(computation: Computation, log: Log) -> None:
    domains = DomainMap(computation, kind="sharding").domains
    going = {boundary for domain in domains for boundary in (*domain.enter, *domain.exit)}
    agreed: list[Domain] = []
    for domain in domains:
        dispute = _dispute(domain)
        if dispute is None:
            agreed.append(domain)
            continue
        for boundary in (*domain.enter, *domain.exit):
            going.discard(boundary)
            log.skip(boundary.name, dispute)
    for domain in agreed:
        side = domain.metadata
        is_opened = not going.isdisjoint((*domain.enter, *domain.exit))
        if is_opened and isinstance(side, ShardingMetadata) and side.sharding is not None:
            _apply(domain, side.sharding.single or side.sharding, log)
    for boundary in computation.instructions:
        if boundary in going:
            log.change("removed", boundary.name)
            bypass(boundary, boundary.operands[0])


def _dispute(domain: Domain) -> str | None:
    """Which two of the domain's boundaries say different things of it, if any do."""
    claims = [(boundary, sides_of(boundary)[1]) for boundary in domain.enter]
    claims += [(boundary, sides_of(boundary)[0]) for boundary in domain.exit]
    for boundary, side in claims:
        if side != domain.metadata:
            first = claims[0][0]
            return f"%{first.name} and %{boundary.name} disagree about a domain that they border"
    return None


def _apply(domain: Domain, sharding: Sharding, log: Log) -> None:
    """Write down the sharding that the boundaries have stood for."""
    if not domain.instructions:
        _fill(domain, sharding, log)
    elif sharding.kind != "tuple":
        for member in domain.instructions:
            _offer(member, sharding)
    else:
        _spread(domain, sharding)


def _fill(domain: Domain, sharding: Sharding, log: Log) -> None:
    """An empty domain still moves a value, so it needs an instruction to carry its sharding."""
    source = domain.enter[0]
    if not _suits(source, sharding) or (not domain.exit and not fits_peers(source, sharding)):
        return
    text = str(sharding.spread_over(source.shape))
    carrier = annotated(source, text, domain.exit[0] if domain.exit else None)
    log.change("added", carrier.name, f"to carry the sharding after %{source.name}")
    if domain.exit:
        domain.exit[0].replace_operand(0, carrier)
    else:
        source.parent.root = carrier


def _spread(domain: Domain, sharding: Sharding) -> None:
    """Hand out a sharding that differs from leaf to leaf, along the tuples at the borders."""
    for boundary in domain.exit:
        _offer(boundary.operands[0], sharding)
    for member in reversed(domain.instructions):
        if member.opcode is TUPLE:
            for operand, part in zip(
                member.operands, element_shardings(member, member.sharding), strict=False
            ):
                if operand.opcode is not DOMAIN:
                    _offer(operand, part)
    parts: dict[Instruction, list[Sharding]] = {}
    for member in domain.instructions:
        if member.opcode is GET_TUPLE_ELEMENT:
            source = member.operands[0]
            if source not in parts:
                parts[source] = element_shardings(
                    source, sharding if source.opcode is DOMAIN else source.sharding
                )
            if parts[source]:
                _offer(member, parts[source][member._number])


def _suits(instruction: Instruction, sharding: Sharding) -> bool:
    shape = instruction.shape
    return leaf_shardings(sharding, shape) is not None and not has_empty_tuple(shape)


def _offer(member: Instruction, sharding: Sharding) -> None:
    if member.sharding is None and _suits(member, sharding):
        sharding = sharding.spread_over(member.shape)
        if fits_peers(member, sharding):
            member.set_attribute("sharding", str(sharding))
