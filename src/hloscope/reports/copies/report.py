"""The copies report: each copy with its cost, its cause and the user's lines behind that."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.causes import CopyExplanation, explain_copy
from hloscope.analysis.copies.find import BufferCopy, copies_in, find_copy
from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceLine, cached_sources, few_lines
from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.verify import require_well_formed
from hloscope.ir.walks import sites_calling, users_of
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.common.totals import counted_runs, grouped
from hloscope.reports.copies.model import Access, CopiesReport, Copy, CopyTotal

_MOST_NEIGHBOURS = 4

_ADVICE = {
    CopyCause.LAYOUT: "Order the array's dimensions as its consumer wants them, where it is made.",
    CopyCause.NOT_DONATED: (
        "Donate the argument, if the caller is done with it and a result fits it."
    ),
    CopyCause.CONFLICT: (
        "Read only the updated array, and carry over what you need of the old one. On CPU, also"
        " try --xla_cpu_copy_insertion_use_region_analysis=true."
    ),
    CopyCause.OWN_OPERAND: (
        "In a loop, unrolling by two can let the array alternate between buffers."
    ),
    CopyCause.LOOP_STATE: (
        "Keep each array in its place in the carry, or unroll until it comes back."
    ),
    CopyCause.DONATED_ELSEWHERE: "Return the arrays in the order in which they are donated.",
    CopyCause.BRANCH: "Update the array outside the conditional, and select only what changes.",
}


def copies(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> CopiesReport:
    """List every copy of a module with its cause, the costliest first."""
    analyses = analyses_of(source, module, stage)
    require_well_formed(analyses.module)
    with collector_paused():
        described = [describe_copy(analyses, copy) for copy in copies_in(analyses)]
    described.sort(key=lambda each: -each.total_bytes)
    by_cause = grouped(described, lambda each: each.cause)
    totals = [(cause, _total(alike)) for cause, alike in by_cause.items()]
    totals.sort(key=lambda pair: -pair[1].bytes)
    return CopiesReport(
        module=analyses.module.name,
        is_optimized=bool(target_of(analyses).is_optimized),
        copies=tuple(described),
        totals=dict(totals),
        total=_total(described),
    )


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
        advice=_ADVICE.get(explanation.cause, ""),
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
    lines = cached_sources(analyses)(instruction)
    return f"%{instruction.name} ({lines[0]})" if lines else f"%{instruction.name}"


def _lines(
    analyses: Analyses, instructions: Iterable[Instruction | None]
) -> tuple[SourceLine, ...]:
    """Return the first source line of each of the instructions, without repeats."""
    sources = cached_sources(analyses)
    return few_lines(line for each in instructions if each for line in sources(each)[:1])


def _neighbours(copy: Instruction) -> list[Instruction]:
    """Return a few users of a copy and its caller, which may have a line when it has none."""
    return [*islice(users_of(copy), _MOST_NEIGHBOURS), *islice(sites_calling(copy.parent), 1)]
