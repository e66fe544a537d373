"""`summary`: what is in a module, from a few passes over it."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, replace

from hloscope.analysis.arguments import framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.census import Census
from hloscope.analysis.collectives.find import collectives_in
from hloscope.analysis.copies.find import copies_in, prefetch_parts, prefetches_in
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources, user_line
from hloscope.analysis.target import target_of
from hloscope.formats.files.stored import is_dump
from hloscope.frameworks import Framework
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import FUSION, WHILE
from hloscope.ir.partial import is_stand_in, knows_result, program_arguments
from hloscope.ir.shape import stored_bytes
from hloscope.ir.walks import all_instructions
from hloscope.reports.common.base import Report
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.surroundings import with_surroundings

_LONGEST_LIST = 100
_STAND_IN = "stand-in"
_ON_PYTORCH_TEXT = (
    "PyTorch/XLA's text has only the innermost line, which is often PyTorch's own. Yours are in the"
    " .hlo.pb files that XLA_FLAGS='--xla_dump_to=FOLDER --xla_dump_hlo_as_proto' writes."
)


@dataclass(frozen=True)
class ArrayGroup:
    """The instructions that have one opcode and one shape, and come from one line."""

    name: str
    """The first of the instructions."""
    opcode: str
    shape: str
    bytes: int
    """The size of one result."""
    count: int
    """The number of instructions."""
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class ListedModule:
    """One module of a dump."""

    id: int | None
    """XLA's number for it, or its place in a text of several modules. Otherwise it is `None`."""
    name: str
    label: str
    """A name that is unique in the dump, which `module=` takes."""
    bytes: int
    """The size of its last stage's file."""
    stages: tuple[str, ...]
    """The names of its dumped stages, in the order of compilation."""


@dataclass(frozen=True)
class SummaryReport(Report):
    """What `summary` returns: counts of what a module holds, and its largest arrays.

    The counts are of the code, however often it runs.
    """

    module: str
    computations: int
    instructions: int
    file: str | None
    """The file that the module was read from, if any."""
    stage: str | None
    """The stage of compilation, such as `after_optimizations`, if the source tells."""
    platform: str | None
    """`cpu`, `gpu` or `tpu`, or `None` if the source does not tell."""
    entry: str
    is_scheduled: bool
    partitions: int
    replicas: int
    arguments: int
    """The number of the entry's parameters."""
    argument_bytes: int
    output_bytes: int
    """The size of the result, or 0 if a partial module does not show it."""
    loops: int
    fusions: int
    copies: int
    collectives: int
    opcodes: dict[str, int]
    """The number of instructions with each opcode, the most common first."""
    largest: tuple[ArrayGroup, ...]
    """Up to 100 groups of the results that are made outside fusions, largest first."""
    modules: tuple[ListedModule, ...] = ()
    """All the modules of the source, if that is a dump."""
    prefetches: int = 0
    """The number of a TPU's prefetches and evictions, which `copies` and `largest` leave out."""
    is_optimized: bool = False
    """Whether the module is known to be compiled."""
    notes: tuple[str, ...] = ()
    """Sentences on how to get source lines that the module lacks."""


def summary(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> SummaryReport:
    """Count what a module holds, and list its largest arrays and a dump's other modules."""
    return summary_as_asked(analyses_of(source, module, stage), source, module, stage)


def summary_without_arrays(module: Module) -> SummaryReport:
    """Return only the counts and sizes, which saves looking up any source line."""
    return _report(Analyses(module), with_arrays=False)


def summary_as_asked(
    analyses: Analyses, source: object, module: str | int | None, stage: str | int | None
) -> SummaryReport:
    """Return the summary of a module that has been loaded from `source` with these options."""
    report = _report(analyses, with_arrays=True)
    if not isinstance(source, str | os.PathLike) or not (source == "-" or os.path.exists(source)):
        return report
    if is_dump(source):
        report = replace(report, modules=_listed(source))
    choices = {"--module": module, "--stage": stage}
    options = [str(word) for pair in choices.items() if pair[1] is not None for word in pair]
    return with_surroundings(report, analyses.module, (os.fspath(source), *options))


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
    arguments = program_arguments(module)
    opcodes = _opcode_counts(module, census)
    report = SummaryReport(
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
        arguments=len(arguments),
        argument_bytes=sum(stored_bytes(parameter.shape) for parameter in arguments),
        output_bytes=stored_bytes(entry.root.shape) if knows_result(module) else 0,
        loops=opcodes.get(WHILE.name, 0),
        fusions=opcodes.get(FUSION.name, 0),
        copies=len(copies_in(analyses)),
        collectives=len(collectives_in(analyses)),
        opcodes=opcodes,
        largest=_largest(analyses, census.array_definitions) if with_arrays else (),
        prefetches=len(prefetches_in(analyses)),
        is_optimized=bool(target_of(analyses).is_optimized),
        notes=_notes_on_pytorchs_lines(analyses) if with_arrays else (),
    )
    return marked(report, module)


def _notes_on_pytorchs_lines(analyses: Analyses) -> tuple[str, ...]:
    """Say how to get the user's lines, if the module is PyTorch's and could have more of them."""
    if framework_of(analyses) is not Framework.PYTORCH:
        return ()
    traced = [each for each in all_instructions(analyses.module) if each.source is not None]
    if not traced:
        return ("For source lines, run PyTorch/XLA with XLA_HLO_DEBUG=1.",)
    lacks_stack = any(not each.metadata.stack_frame_id and not user_line(each) for each in traced)
    return (_ON_PYTORCH_TEXT,) if lacks_stack else ()


def _opcode_counts(module: Module, census: Census) -> dict[str, int]:
    """Return the number of instructions with each opcode, the most common first."""
    counts = {opcode.name: count for opcode, count in census.opcodes.items()}
    if module.is_partial:
        counts = Counter(map(_opcode_name, all_instructions(module)))
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))


def _opcode_name(instruction: Instruction) -> str:
    return _STAND_IN if is_stand_in(instruction) else instruction.opcode.name


def _largest(analyses: Analyses, definitions: list[Instruction]) -> tuple[ArrayGroup, ...]:
    """Group instructions that come largest first. Only the first few need their source lines."""
    groups: dict[object, list[Instruction]] = {}
    sources, moves = cached_sources(analyses), analyses.get(prefetch_parts)
    last_bytes = 1
    for instruction in (each for each in definitions if each not in moves):
        size = instruction.shape.bytes
        if not size or (len(groups) >= _LONGEST_LIST and size < last_bytes):
            break
        last_bytes = size
        source = instruction.source
        line = source[:2] if source and source.is_user else sources(instruction)[:1]
        key = (_opcode_name(instruction), instruction.shape.without_layout, line)
        groups.setdefault(key, []).append(instruction)
    return tuple(_group(alike, sources) for alike in list(groups.values())[:_LONGEST_LIST])


def _group(alike: list[Instruction], sources: SourceFinder) -> ArrayGroup:
    first = alike[0]
    shape = first.shape
    return ArrayGroup(
        first.name,
        _opcode_name(first),
        shape.without_layout,
        shape.bytes,
        len(alike),
        sources(first),
    )
