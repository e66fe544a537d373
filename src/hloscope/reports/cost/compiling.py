"""The part of `cost` that says why compiling is slow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from hloscope.analysis.cache import Analyses
from hloscope.analysis.compiling.folding import Fold, folds_in, large_constants
from hloscope.analysis.compiling.repeats import repeats_in
from hloscope.analysis.compiling.sizes import InlinedSizes
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources, few_lines
from hloscope.analysis.target import target_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import users_of
from hloscope.reports.common.totals import grouped
from hloscope.reports.cost.groupings import function_name, line_name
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
    folds = [] if target_of(analyses).is_optimized else folds_in(analyses)
    sources = cached_sources(analyses)
    return Compiling(
        instructions=sizes.total,
        by_source=_groups(counts, line_name),
        by_function=_groups(counts, function_name),
        repeats=tuple(RepeatedCode(*each) for each in repeats_in(analyses)),
        folds=tuple(_folded(each, sources) for each in folds),
        constants=tuple(_constant(each, sources) for each in large_constants(analyses.module)),
    )


def _groups(
    counts: Counter[SourceLine | None], name_of: Callable[[SourceLine | None], str]
) -> tuple[InstructionCount, ...]:
    def key(line: SourceLine | None) -> tuple[str, Hashable]:
        return name_of(line), line and line.file

    by_name = grouped((line for line, _ in counts.most_common()), key)
    groups = (
        InstructionCount(name, sum(counts[line] for line in lines), few_lines(filter(None, lines)))
        for (name, _), lines in by_name.items()
    )
    return tuple(sorted(groups, key=lambda each: -each.instructions))


def _folded(fold: Fold, sources: SourceFinder) -> FoldedWork:
    instruction = fold.instruction
    opcode, shape = instruction.opcode.name, instruction.shape.without_layout
    return FoldedWork(instruction.name, opcode, shape, fold.operations, sources(instruction))


def _constant(constant: Instruction, sources: SourceFinder) -> LargeConstant:
    shape, lines = constant.shape, sources(constant) or sources.first_of(users_of(constant))
    return LargeConstant(constant.name, shape.without_layout, shape.data_bytes, lines)
