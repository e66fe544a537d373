"""The copies report: each copy with its cost, its cause and the user's lines behind that."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.causes import CopyExplanation, explain_copy
from hloscope.analysis.copies.find import BufferCopy, copies_in, find_copy, prefetches_in
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceLine, cached_sources
from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.verify import require_well_formed
from hloscope.ir.walks import sites_calling, users_of
from hloscope.reports.common.phrases import name_and_line
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.totals import counted_runs, grouped
from hloscope.reports.copies.advice import advice_on
from hloscope.reports.copies.model import Access, CopiesReport, Copy, CopyTotal

_MOST_NEIGHBOURS = 4


def copies(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> CopiesReport:
    """List every copy of a module with its cause, the costliest first, and prefetches apart."""
    analyses = analyses_of(source, module, stage)
    require_well_formed(analyses.module)
    with collector_paused():
        described = _costliest_first(analyses, copies_in(analyses))
        prefetches = _costliest_first(analyses, prefetches_in(analyses))
    by_cause = grouped(described, lambda each: each.cause)
    totals = [(cause, _total(alike)) for cause, alike in by_cause.items()]
    totals.sort(key=lambda pair: -pair[1].bytes)
    report = CopiesReport(
        module=analyses.module.name,
        is_optimized=bool(target_of(analyses).is_optimized),
        copies=tuple(described),
        totals=dict(totals),
        total=_total(described),
        prefetches=tuple(prefetches),
        prefetch_total=_total(prefetches),
    )
    return marked(report, analyses.module)


def _costliest_first(analyses: Analyses, found: list[BufferCopy]) -> list[Copy]:
    described = (describe_copy(analyses, copy) for copy in found)
    return sorted(described, key=lambda each: -each.total_bytes)


def copy_at(analyses: Analyses, position: Position) -> Copy | None:
    """Describe the copy that a position stands for, or return `None` if it stands for none."""
    require_well_formed(analyses.module)
    copy = find_copy(analyses, position)
    return None if copy is None else describe_copy(analyses, copy)


def describe_copy(analyses: Analyses, copy: BufferCopy) -> Copy:
    """Return the report's record of one copy of a well-formed module."""
    explanation, original = explain_copy(analyses, copy)
    counts = analyses.run_counts()
    at = copy.result.instruction
    runs = counts.runs(at)
    own = (copy.instruction, at, original.instruction)
    forcing = (explanation.writer, explanation.reader)
    involved = (*forcing, *own) if copy.is_plain else (*own, *forcing)
    return Copy(
        name=copy.instruction.name,
        opcode=copy.instruction.opcode.name,
        computation=at.parent.name,
        shape=str(copy.after),
        bytes=copy.after.bytes,
        runs=runs,
        total_bytes=bytes_copied(analyses, copy),
        cause=explanation.cause.value,
        reason=_reason(analyses, explanation),
        advice=advice_on(analyses, copy, explanation, original),
        sources=_lines(analyses, involved) or _lines(analyses, _neighbours(at)),
        original=position_text(original),
        reader=_access(analyses, explanation.reader),
        writer=_access(analyses, explanation.writer),
        fusion=None if at is copy.instruction else at.name,
        in_loop=counts.in_loop(at),
        in_branch=counts.in_branch(at),
    )


def bytes_copied(analyses: Analyses, copy: BufferCopy) -> int:
    """Return the bytes that a copy writes over all of its runs in one execution."""
    return copy.after.bytes * counted_runs(analyses.run_counts().runs(copy.result.instruction))


def _total(alike: list[Copy]) -> CopyTotal:
    unknown = sum(each.runs is None for each in alike)
    return CopyTotal(len(alike), sum(each.total_bytes for each in alike), unknown)


def _access(analyses: Analyses, instruction: Instruction | None) -> Access | None:
    if instruction is None:
        return None
    return Access(instruction.name, instruction.opcode.name, cached_sources(analyses)(instruction))


def _reason(analyses: Analyses, explanation: CopyExplanation) -> str:
    """Fill in an explanation's sentence, giving each instruction with its source line."""
    return explanation.template.format(
        *explanation.details,
        reader=_name_and_line(analyses, explanation.reader),
        writer=_name_and_line(analyses, explanation.writer),
    )


def _name_and_line(analyses: Analyses, instruction: Instruction | None) -> str:
    if instruction is None:
        return ""
    return name_and_line(instruction.name, cached_sources(analyses)(instruction))


def _lines(
    analyses: Analyses, instructions: Iterable[Instruction | None]
) -> tuple[SourceLine, ...]:
    """Return the first source line of each of the instructions, without repeats."""
    return cached_sources(analyses).first_of(filter(None, instructions))


def _neighbours(copy: Instruction) -> list[Instruction]:
    """Return a few users of a copy and its caller, which may have a line when it has none."""
    return [*islice(users_of(copy), _MOST_NEIGHBOURS), *islice(sites_calling(copy.parent), 1)]
