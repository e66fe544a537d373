"""The part of `cost` that says why compiling is slow."""

from __future__ import annotations

from collections import Counter

from hloscope.analysis.cache import Analyses
from hloscope.analysis.compiling.folding import Fold, folds_in, large_constants
from hloscope.analysis.compiling.repeats import repeats_in
from hloscope.analysis.compiling.sizes import InlinedSizes, TracedAt
from hloscope.analysis.sources import SourceFinder, cached_sources
from hloscope.analysis.target import target_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import users_of
from hloscope.reports.common.groups import Grouper, Members, line_name
from hloscope.reports.cost.model import (
    Compiling,
    FoldedWork,
    InstructionCount,
    LargeConstant,
    RepeatedCode,
)


def compiling(analyses: Analyses) -> Compiling:
    """Count the instructions, and find the repeats and, unless they are done, the folds."""
    sizes = analyses.get(InlinedSizes)
    counts = sizes.by_line()
    grouper = Grouper(counts, lambda places: -sum(map(counts.__getitem__, places)))
    folds = [] if target_of(analyses).is_optimized else folds_in(analyses)
    sources = cached_sources(analyses)
    return Compiling(
        instructions=sizes.total,
        by_source=_groups(counts, grouper.by(line_name)),
        by_function=_groups(counts, grouper.by_function()),
        repeats=tuple(RepeatedCode(*each) for each in repeats_in(analyses)),
        folds=tuple(_folded(each, sources) for each in folds),
        constants=tuple(_constant(each, sources) for each in large_constants(analyses.module)),
    )


def _groups(
    counts: Counter[TracedAt], groups: list[Members[TracedAt]]
) -> tuple[InstructionCount, ...]:
    return tuple(
        InstructionCount(name, sum(map(counts.__getitem__, places)), sources)
        for name, places, sources, _ in groups
    )


def _folded(fold: Fold, sources: SourceFinder) -> FoldedWork:
    instruction = fold.instruction
    opcode, shape = instruction.opcode.name, instruction.shape.without_layout
    return FoldedWork(instruction.name, opcode, shape, fold.operations, sources(instruction))


def _constant(constant: Instruction, sources: SourceFinder) -> LargeConstant:
    shape, lines = constant.shape, sources(constant) or sources.first_of(users_of(constant))
    return LargeConstant(constant.name, shape.without_layout, shape.data_bytes, lines)
