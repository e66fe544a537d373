"""`domains`: which instructions share a domain, and where the sharding changes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.analysis.domains.domain_map import Domain
from hloscope.analysis.domains.metadata import DomainMetadata, ShardingMetadata, sides_of
from hloscope.analysis.domains.shardy import Shardy, has_shardy_sharding, is_manual_call
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources
from hloscope.collector import collector_paused
from hloscope.edits.common.shardings import leaf_count
from hloscope.errors import HloError, warn
from hloscope.ir import unchecked
from hloscope.ir.editing import links
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import DOMAIN, GET_TUPLE_ELEMENT, TUPLE
from hloscope.ir.shape import Shape
from hloscope.ir.sharding import Sharding, tuple_sharding
from hloscope.ir.walks import (
    all_instructions,
    distinct_instructions,
    instructions_with,
    operands_of,
)
from hloscope.passes.domains import isolate_domains
from hloscope.reports.common.base import Report
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.wording import counted

_MOST_ASKED_FOR_SOURCES = 3

_Taken: TypeAlias = dict[Instruction, tuple[Sharding, ...]]
"""For the entrance of each `shard_map`, the shardings that it gives its operands."""


@dataclass(frozen=True)
class Region:
    """One domain: connected instructions with no boundary between them."""

    id: int
    """The id of its `Domain`."""
    computation: str
    kind: str
    """The kind of its metadata, which is `sharding` unless the user defined another."""
    sharding: str | None
    """Its sharding, or `None` if none is stated. For another `kind`, its metadata as text."""
    instructions: tuple[str, ...]
    largest: str
    """The instruction with the largest result. A `tuple` counts as empty."""
    bytes: int
    """The size of that result."""
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class Edge:
    """A value that crosses the boundary between two domains."""

    value: str
    """The instruction that gives the value."""
    readers: tuple[str, ...]
    """The instructions that read it beyond the boundary."""
    computation: str
    boundary: str | None
    """The `domain` instruction, or `None` if the module has none of its own."""
    kind: str
    """The kind of its metadata, which is `sharding` unless the user defined another."""
    before: str | None
    """The sharding on the value's side, or `None` if none is stated."""
    after: str | None
    """The sharding on the readers' side, or `None` if none is stated."""
    shape: str
    bytes: int
    sources: tuple[SourceLine, ...]
    via: str | None = None
    """A further sharding that the value is given on the way, as by a `shard_map`, if any."""


@dataclass(frozen=True)
class DomainsReport(Report):
    """What `domains` returns: the regions of equal sharding, and where the sharding changes.

    Regions and edges are largest first.
    """

    module: str
    is_isolated: bool
    """Whether the boundaries are hloscope's own.

    For a module with shardings and no `domain` instructions, they are put into a copy, wherever the
    sharding changes.
    """
    empty_domains: int
    """The number of domains that have no instructions, and so are not among the `regions`."""
    regions: tuple[Region, ...]
    edges: tuple[Edge, ...]


def domains(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> DomainsReport:
    """List the regions of equal sharding in a module, and the edges between them."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    with collector_paused():
        is_isolated = not _boundaries(loaded) and _has_shardings(loaded)
        taken: _Taken = {}
        if is_isolated:
            loaded = loaded.clone()
            taken = _restate_shardy(loaded)
            isolate_domains(loaded)
            analyses = Analyses(loaded)
        lines = cached_sources(analyses)
        found = analyses.domain_map().domains
        regions = [_region(domain, lines) for domain in found if domain.instructions]
        edges = filter(None, (_edge(b, is_isolated, taken, lines) for b in _boundaries(loaded)))
        report = DomainsReport(
            module=loaded.name,
            is_isolated=is_isolated,
            empty_domains=len(found) - len(regions),
            regions=tuple(sorted(regions, key=lambda r: (-r.bytes, -len(r.instructions)))),
            edges=tuple(sorted(edges, key=lambda edge: -edge.bytes)),
        )
    return marked(report, loaded)


def has_domains(module: Module) -> bool:
    """Return whether anything has a sharding or is a `domain`. If not, no region has metadata."""
    return any(each.opcode is DOMAIN or _is_sharded(each) for each in distinct_instructions(module))


def _boundaries(module: Module) -> list[Instruction]:
    return instructions_with(module, DOMAIN)


def _has_shardings(module: Module) -> bool:
    return any(map(_is_sharded, distinct_instructions(module)))


def _is_sharded(instruction: Instruction) -> bool:
    return "sharding" in instruction.attributes or has_shardy_sharding(instruction)


def _restate_shardy(module: Module) -> _Taken:
    """Give each instruction the `sharding=` that it has for Shardy, and warn of any unreadable."""
    shardy = Shardy(module)
    changed: dict[Instruction, Sharding | None] = {}
    taken: _Taken = {}
    errors: list[str] = []
    for each in all_instructions(module):
        written = each.sharding
        try:
            sharding = shardy.sharding_of(each)
            if operand_shardings := shardy.taken_by(each):
                taken[each] = operand_shardings
        except HloError as error:
            errors.append(f"%{each.name}: {error}")
            continue
        if str(sharding) != str(written):
            changed[each] = sharding
    for each, sharding in changed.items():
        unchecked.set_attribute(each, "sharding", None if sharding is None else str(sharding))
    if errors:
        count = counted(len(errors), "instruction")
        warn(f"Shardy's attributes of {count} cannot be read and are left out. At {errors[0]}")
    return taken


def _region(domain: Domain, lines: SourceFinder) -> Region:
    members = domain.instructions
    metadata = domain.metadata or ShardingMetadata(members[0].sharding)
    by_size = sorted(members, key=_array_bytes, reverse=True)
    return Region(
        id=domain.id,
        computation=domain.computation.name,
        kind=metadata.kind,
        sharding=_metadata_text(metadata),
        instructions=tuple(member.name for member in members),
        largest=by_size[0].name,
        bytes=_array_bytes(by_size[0]),
        sources=lines.first_of(by_size[:_MOST_ASKED_FOR_SOURCES]),
    )


def _array_bytes(instruction: Instruction) -> int:
    return 0 if instruction.opcode is TUPLE else instruction.shape.bytes


def _edge(
    boundary: Instruction, is_isolated: bool, taken: _Taken, lines: SourceFinder
) -> Edge | None:
    """Describe a `domain` instruction, unless we inserted it and no array changes its sharding."""
    value = boundary.operand(0)
    before, after = sides_of(boundary)
    readers = list(boundary.users)
    shape = boundary.shape
    if is_isolated:
        # The isolator compares whole shardings, but a tuple's says what each element has.
        changed = [(each, *_element_sides(boundary, each, before, after)) for each in readers]
        changed = [(reader, old, new) for reader, old, new in changed if _differ(old, new)]
        if not changed:
            return None
        readers = [reader for reader, _, _ in changed]
        _, before, after = changed[0]
        if readers[0].opcode is GET_TUPLE_ELEMENT:
            shape = readers[0].shape
    return Edge(
        value=value.name,
        readers=tuple(reader.name for reader in readers),
        computation=boundary.parent.name,
        boundary=None if is_isolated else boundary.name,
        kind=after.kind,
        before=_metadata_text(before),
        after=_metadata_text(after),
        shape=shape.without_layout,
        bytes=shape.bytes,
        sources=lines.first_of([*readers[:1], value, *readers[1:], *operands_of(value)[:1]]),
        via=_via(boundary, readers, before, taken),
    )


def _differ(before: DomainMetadata, after: DomainMetadata) -> bool:
    """Return whether two sides differ in more than the dimensions that they leave open."""
    if isinstance(before, ShardingMetadata) and isinstance(after, ShardingMetadata):
        old, new = before.sharding, after.sharding
        if old and new and old.open_dimensions != new.open_dimensions:
            return _placement(old) != _placement(new)
    return before != after


def _placement(sharding: Sharding) -> tuple[object, ...]:
    return sharding.kind, sharding.tile_dimensions, sharding.subgroups, sharding.devices_key


def _via(
    boundary: Instruction, readers: list[Instruction], before: DomainMetadata, taken: _Taken
) -> str | None:
    """Return the sharding that a `shard_map` first gives a value, unless it has that already."""
    for reader in filter(taken.__contains__, readers):
        for number in links.operand_numbers(reader, boundary):
            for sharding in taken[reader][number : number + 1]:
                if _differ(before, ShardingMetadata(sharding)):
                    return str(sharding)
    return None


def _element_sides(
    boundary: Instruction, reader: Instruction, before: DomainMetadata, after: DomainMetadata
) -> tuple[DomainMetadata, DomainMetadata]:
    """Narrow the two sides of a boundary to the tuple element that a reader takes or fills."""
    if reader.opcode is GET_TUPLE_ELEMENT:
        return _element_side(boundary.operand(0), reader.tuple_index or 0), after
    if is_manual_call(reader):  # its sharding is its result's, and says nothing of its operands
        return before, before
    is_shard_map = frameworks.is_shard_map_boundary(reader.custom_call_target or "")
    if reader.opcode is TUPLE or (is_shard_map and reader.shape.is_tuple):
        sides = [
            _element_side(reader, number) for number in links.operand_numbers(reader, boundary)
        ]
        return before, next((side for side in sides if side != before), before)
    return before, after


def _element_side(instruction: Instruction, number: int) -> DomainMetadata:
    """Return the sharding that a tuple states for one of its elements."""
    sharding, shape = instruction.sharding, instruction.shape
    if sharding is None or len(sharding.elements) != _leaves_before(shape, len(shape.elements)):
        return ShardingMetadata(sharding)
    start, stop = _leaves_before(shape, number), _leaves_before(shape, number + 1)
    return ShardingMetadata(tuple_sharding(sharding.elements[start:stop]))


def _leaves_before(shape: Shape, number: int) -> int:
    """Count the leaves of a tuple's first `number` elements."""
    is_flat = shape.node_count == len(shape.elements) + 1
    return number if is_flat else sum(map(leaf_count, shape.elements[:number]))


def _metadata_text(metadata: DomainMetadata) -> str | None:
    if not isinstance(metadata, ShardingMetadata):
        return str(metadata)
    return None if metadata.sharding is None else str(metadata.key())
