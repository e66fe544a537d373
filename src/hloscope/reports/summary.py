"""`summary`: what is in a module, from a few passes over it and no dataflow analysis."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from hloscope.analysis.cache import Analyses
from hloscope.analysis.census import Census
from hloscope.analysis.collectives.find import collectives_in
from hloscope.analysis.copies.find import copies_in
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources
from hloscope.analysis.target import target_of
from hloscope.formats.files.stored import is_dump
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import FUSION, WHILE
from hloscope.reports.common.base import Report
from hloscope.reports.common.subject import analyses_of

_LONGEST_LIST = 100


@dataclass(frozen=True)
class ArrayGroup:
    """The `count` instructions that one line makes with one shape. `name` is the first."""

    name: str
    opcode: str
    shape: str
    bytes: int
    count: int
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class ListedModule:
    """A module of a dump folder. `bytes` is the size of its last stage's file."""

    id: int | None
    name: str
    label: str
    bytes: int
    stages: tuple[str, ...]


@dataclass(frozen=True)
class SummaryReport(Report):
    """Counts and sizes. `largest` holds up to 100 of the results made outside fusions."""

    module: str
    computations: int
    instructions: int
    file: str | None
    stage: str | None
    platform: str | None
    entry: str
    is_scheduled: bool
    partitions: int
    replicas: int
    arguments: int
    argument_bytes: int
    output_bytes: int
    loops: int
    fusions: int
    copies: int
    collectives: int
    opcodes: dict[str, int]
    largest: tuple[ArrayGroup, ...]
    modules: tuple[ListedModule, ...] = ()


def summary(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> SummaryReport:
    """Count what a module holds, and list its largest arrays and a dump's other modules."""
    return with_listing(_report(analyses_of(source, module, stage), with_arrays=True), source)


def summary_without_arrays(module: Module) -> SummaryReport:
    """Return only the counts and sizes, which saves looking up any source line."""
    return _report(Analyses(module), with_arrays=False)


def with_listing(report: SummaryReport, source: object) -> SummaryReport:
    """Return `report` with the modules of `source`, if that is a dump folder or an archive."""
    if isinstance(source, str | os.PathLike) and is_dump(source):
        return replace(report, modules=_listed(source))
    return report


def _listed(dump: str | os.PathLike[str]) -> tuple[ListedModule, ...]:
    from hloscope.formats.folder import list_dump  # a single file need not pay for it

    return tuple(
        ListedModule(each.id, each.name, each.label, each.size, tuple(s.name for s in each.stages))
        for each in list_dump(dump).modules
    )


def _report(analyses: Analyses, *, with_arrays: bool) -> SummaryReport:
    module = analyses.module
    census = Census(module)
    entry = module.entry
    opcodes = sorted(census.opcodes.items(), key=lambda pair: (-pair[1], pair[0].name))
    return SummaryReport(
        module=module.name,
        computations=len(module.computations),
        instructions=module.instruction_count,
        file=module.origin.file,
        stage=module.origin.stage,
        platform=target_of(analyses).platform,
        entry=entry.name,
        is_scheduled=module.is_scheduled,
        partitions=module.num_partitions,
        replicas=module.replica_count,
        arguments=len(entry.parameters),
        argument_bytes=sum(parameter.shape.bytes for parameter in entry.parameters),
        output_bytes=entry.root.shape.bytes,
        loops=census.opcodes.get(WHILE, 0),
        fusions=census.opcodes.get(FUSION, 0),
        copies=len(copies_in(analyses)),
        collectives=len(collectives_in(analyses)),
        opcodes={opcode.name: count for opcode, count in opcodes},
        largest=_largest(census.array_definitions, cached_sources(analyses)) if with_arrays else (),
    )


def _largest(definitions: list[Instruction], sources: SourceFinder) -> tuple[ArrayGroup, ...]:
    """Group instructions that come largest first. Only the first few need their source lines."""
    groups: dict[object, list[Instruction]] = {}
    last_bytes = 1
    for instruction in definitions:
        size = instruction.shape.bytes
        if not size or (len(groups) >= _LONGEST_LIST and size < last_bytes):
            break
        last_bytes = size
        source = instruction.source
        line = source[:2] if source and source.is_user else sources(instruction)[:1]
        key = (instruction.opcode.name, instruction.shape.without_layout, line)
        groups.setdefault(key, []).append(instruction)
    return tuple(_group(alike, sources) for alike in list(groups.values())[:_LONGEST_LIST])


def _group(alike: list[Instruction], sources: SourceFinder) -> ArrayGroup:
    first = alike[0]
    shape = first.shape
    return ArrayGroup(
        first.name,
        first.opcode.name,
        shape.without_layout,
        shape.bytes,
        len(alike),
        sources(first),
    )
