"""Add and remove the `domain` instructions that bound regions of equal sharding.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[] parameter(0), sharding={maximal device=0}
...   ROOT y = f32[] negate(x), sharding={maximal device=1}
... }''')
>>> print(hloscope.passes.isolate_domains(module))
added %domain between %x and %y
>>> print(hloscope.passes.remove_domains(module))
removed %domain

These are XLA's `HloDomainIsolator` and `HloDomainRemover`, with the check of its
`HloDomainVerifier`, for the kind `sharding`. Both take linear time. Both read the whole
module before they edit it, so a sharding that they cannot read leaves it unchanged.
"""

from __future__ import annotations

from collections.abc import Sequence

from hloscope.analysis.domains.domain_map import Domain, DomainMap
from hloscope.analysis.domains.metadata import ShardingMetadata, add_domain, sides_of
from hloscope.collector import collector_paused
from hloscope.edits.common.constraints import UNKNOWN_ATTRIBUTE, has_buffer_shape, is_in_flight
from hloscope.edits.common.custom_fusions import is_custom_body
from hloscope.edits.common.shardings import (
    element_shardings,
    fits_control_flow,
    has_empty_tuple,
    leaf_shardings,
    sharding_of,
)
from hloscope.edits.common.tuples import add_resharding, bypass
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import DOMAIN, TUPLE
from hloscope.ir.sharding import Sharding
from hloscope.ir.walks import is_async_wrapped
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.guards import requires_consistent_shapes


@requires_consistent_shapes
def isolate_domains(module: Module) -> Changes:
    """Put a `domain` instruction on every edge along which the sharding changes.

    Having no sharding differs from having any. The users of one value that
    are sharded alike share a boundary. An edge that has a boundary keeps it.
    """
    log = Log()
    with collector_paused():
        sides = {computation: _sides(computation) for computation in module.computations}
        for computation in module.computations:
            _isolate(computation, sides[computation], log)
    return log.result()


def _sides(computation: Computation) -> dict[Instruction, ShardingMetadata]:
    """Return what a boundary would say of each instruction, or nothing if none is sharded."""
    members = [each for each in computation.instructions if each.opcode is not DOMAIN]
    if not any("sharding" in each.attributes for each in members):
        return {}
    return {each: ShardingMetadata(each.sharding and _single(each.sharding)) for each in members}


def _single(sharding: Sharding) -> Sharding:
    """Return the sharding of one leaf if all leaves have the same, since that suits any shape."""
    return sharding.single or sharding


def _isolate(
    computation: Computation, sides: dict[Instruction, ShardingMetadata], log: Log
) -> None:
    is_wrapped, is_custom = is_async_wrapped(computation), is_custom_body(computation)
    boundaries: dict[tuple[Instruction, ShardingMetadata], Instruction] = {}
    for user, user_side in sides.items():
        for number, operand in enumerate(user.operands):
            operand_side = sides.get(operand)
            if operand_side is None or operand_side == user_side:
                continue
            if (operand, user_side) not in boundaries:
                if reason := _reason_for_no_boundary(
                    operand, is_wrapped=is_wrapped, is_custom=is_custom
                ):
                    log.skip(user.name, reason)
                    continue
                new = add_domain(
                    operand, operand_side=operand_side, user_side=user_side, before=user
                )
                boundaries[operand, user_side] = new
                log.change("added", new.name, f"between %{operand.name} and %{user.name}")
            user.replace_operand(number, boundaries[operand, user_side])


def _reason_for_no_boundary(
    operand: Instruction, *, is_wrapped: bool, is_custom: bool
) -> str | None:
    if is_custom:
        return "it is in a custom fusion, whose library may not support a boundary"
    if is_wrapped or is_in_flight(operand):
        return f"a boundary after %{operand.name} would split an asynchronous operation"
    if has_buffer_shape(operand):
        return f"%{operand.name} is a buffer, which cannot cross a boundary"
    return None


@requires_consistent_shapes
def remove_domains(module: Module) -> Changes:
    """Remove `domain` instructions, and give each member without a sharding its domain's.

    A domain whose boundaries disagree about its sharding keeps them all, and is
    reported. A member that its domain's sharding does not suit stays without one.
    """
    log = Log()
    with collector_paused():
        # A map for each computation spares the many computations that have no boundary.
        domains = {
            computation: DomainMap(computation, kind="sharding").domains
            for computation in module.computations
            if any(each.opcode is DOMAIN for each in computation.instructions)
        }
        for computation, found in domains.items():
            _remove_boundaries(computation, found, log)
    return log.result()


def _remove_boundaries(computation: Computation, domains: Sequence[Domain], log: Log) -> None:
    removable = {boundary for domain in domains for boundary in _boundaries(domain)}
    consistent: list[Domain] = []
    for domain in domains:
        conflict = _conflict(domain)
        if conflict is None:
            consistent.append(domain)
        for boundary in _boundaries(domain):
            if reason := conflict or _reason_to_keep(boundary):
                removable.discard(boundary)
                log.skip(boundary.name, reason)
    for domain in consistent:
        side = domain.metadata
        loses_a_boundary = not removable.isdisjoint(_boundaries(domain))
        if loses_a_boundary and isinstance(side, ShardingMetadata) and side.sharding is not None:
            _assign_domain_sharding(domain, _single(side.sharding), log)
    for boundary in computation.instructions:
        if boundary in removable:
            log.change("removed", boundary.name)
            bypass(boundary, boundary.operand(0))


def _boundaries(domain: Domain) -> tuple[Instruction, ...]:
    return (*domain.enter, *domain.exit)


def _conflict(domain: Domain) -> str | None:
    """Return a sentence naming two boundaries that disagree about the domain, if any do."""
    sides = [(boundary, sides_of(boundary)[1]) for boundary in domain.enter]
    sides += [(boundary, sides_of(boundary)[0]) for boundary in domain.exit]
    for boundary, side in sides:
        if side != domain.metadata:
            first = sides[0][0]
            return f"%{first.name} and %{boundary.name} disagree about a domain that they border"
    return None


def _reason_to_keep(boundary: Instruction) -> str | None:
    if boundary.attributes.has_unknown:
        return UNKNOWN_ATTRIBUTE
    if not boundary.shape.compatible(boundary.operand(0).shape):
        return "it has another precision than its operand"
    return None


def _assign_domain_sharding(domain: Domain, sharding: Sharding, log: Log) -> None:
    """Put the sharding that the boundaries state on the instructions between them."""
    if not domain.instructions:
        _shard_empty_domain(domain, sharding, log)
    elif sharding.kind == "tuple":
        _propagate_tuple_sharding(domain, sharding)
    else:
        for member in domain.instructions:
            _try_to_assign(member, sharding)


def _shard_empty_domain(domain: Domain, sharding: Sharding, log: Log) -> None:
    """Add an instruction to carry the sharding of an empty domain, which still moves a value."""
    source = domain.enter[0]
    user = domain.exit[0] if domain.exit else None  # without an exit, `source` is the root
    if not _suits(source, sharding) or (user is None and not fits_control_flow(source, sharding)):
        return
    carrier = add_resharding(source, str(sharding.spread_over(source.shape)), user)
    log.change("added", carrier.name, f"to carry the sharding after %{source.name}")
    if user is None:
        source.parent.root = carrier
    else:
        user.replace_operand(0, carrier)


def _propagate_tuple_sharding(domain: Domain, sharding: Sharding) -> None:
    """Assign a sharding that differs from leaf to leaf.

    It goes backwards from the exits through each `tuple`, and then forwards from
    the entries through each `get-tuple-element`.
    """
    for boundary in domain.exit:
        _try_to_assign(boundary.operand(0), sharding)
    for member in reversed(domain.instructions):
        if member.opcode is TUPLE:
            parts = element_shardings(sharding_of(member), member.shape)
            for operand, part in zip(member.operands, parts, strict=False):
                if operand.opcode is not DOMAIN:
                    _try_to_assign(operand, part)
    parts_of: dict[Instruction, list[Sharding]] = {}
    for member in domain.instructions:
        if member.tuple_index is not None:
            source = member.operand(0)
            if source not in parts_of:
                whole = sharding if source.opcode is DOMAIN else sharding_of(source)
                parts_of[source] = element_shardings(whole, source.shape)
            if parts_of[source]:
                _try_to_assign(member, parts_of[source][member.tuple_index])


def _suits(instruction: Instruction, sharding: Sharding) -> bool:
    shape = instruction.shape
    return leaf_shardings(sharding, shape) is not None and not has_empty_tuple(shape)


def _try_to_assign(member: Instruction, sharding: Sharding) -> None:
    """Give `member` this sharding, if it has none and XLA's verifier allows this one."""
    if "sharding" not in member.attributes and _suits(member, sharding):
        sharding = sharding.spread_over(member.shape)
        if fits_control_flow(member, sharding):
            unchecked.set_attribute(member, "sharding", str(sharding))
