"""The copies report: each copy with its cost, its cause and the user's lines behind that."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import islice

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.causes import Causes, Verdict
from hloscope.analysis.copies.find import BufferCopy, copies_in
from hloscope.analysis.copies.kinds import Cause
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceLine, few_lines, sources_of
from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Phase
from hloscope.ir.verify import require_well_formed
from hloscope.ir.walks import users_of
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.common.totals import counted_runs, grouped
from hloscope.reports.copies.model import Access, CopiesReport, Copy, CopyTotal

_MOST_NEIGHBOURS = 4

_ADVICE = {
    Cause.LAYOUT: "Order the array's dimensions as its consumer wants them, where it is made.",
    Cause.NOT_DONATED: "Donate the argument, if the caller is done with it and a result fits it.",
    Cause.CONFLICT: (
        "Read only the updated array, and carry over what you need of the old one. On CPU, also"
        " try --xla_cpu_copy_insertion_use_region_analysis=true."
    ),
    Cause.OWN_OPERAND: "In a loop, unrolling by two can let the array alternate between buffers.",
    Cause.LOOP_STATE: "Keep each array in its place in the carry, or unroll until it comes back.",
    Cause.DONATED_ELSEWHERE: "Return the arrays in the order in which they are donated.",
    Cause.BRANCH: "Update the array outside the conditional, and select only what changes.",
}


def copies(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> CopiesReport:
    """Every copy of a module with its cause, costliest first."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    with collector_paused():
        book = CopyExplainer(analyses)
        found = sorted(map(book.describe, book.moves), key=lambda each: -each.total_bytes)
    by_cause = grouped(found, lambda each: each.cause)
    totals = [(cause, _total(alike)) for cause, alike in by_cause.items()]
    totals.sort(key=lambda pair: -pair[1].bytes)
    return CopiesReport(
        loaded.name,
        bool(target_of(analyses).is_optimized),
        tuple(found),
        dict(totals),
        _total(found),
    )


def copy_at(analyses: Analyses, position: Position) -> Copy | None:
    """The copy that a position is, ends or wraps; `None` if it is no copy."""
    instruction, index = position
    if instruction.opcode.phase is Phase.DONE:
        instruction, index = instruction._operands[0], ()
    book = CopyExplainer(analyses)
    for move in book.moves:
        is_wrapper = instruction is move.result.instruction and index in ((), move.result.index)
        if is_wrapper or instruction is move.copy or (instruction is move.site and not index):
            return book.describe(move)
    return None


def _total(alike: list[Copy]) -> CopyTotal:
    unknown = sum(each.runs is None for each in alike)
    return CopyTotal(len(alike), sum(each.total_bytes for each in alike), unknown)


class CopyExplainer:
    """The `moves` of a module, each described only when asked for."""

    def __init__(self, analyses: Analyses) -> None:
        require_well_formed(analyses.module)
        self.moves = copies_in(analyses)
        self._counts = analyses.run_counts()
        self._causes = Causes(analyses)
        self._sources = cache(sources_of)

    def describe(self, move: BufferCopy) -> Copy:
        verdict, original = self._causes.explain(move)
        at = move.result.instruction
        runs = self._counts.runs(at)
        own = (move.copy, at, original.instruction)
        forcing = (verdict.writer, verdict.reader)
        culprits = (*forcing, *own) if move.is_plain else (*own, *forcing)
        return Copy(
            name=move.copy.name,
            opcode=move.copy.opcode.name,
            computation=at.parent.name,
            shape=str(move.after),
            bytes=move.after.bytes,
            runs=runs,
            total_bytes=move.after.bytes * counted_runs(runs),
            cause=verdict.cause.value,
            reason=self._reason(verdict),
            advice=_ADVICE.get(verdict.cause, ""),
            sources=self._lines(culprits) or self._lines(_neighbours(at)),
            original=position_text(original),
            reader=self._access(verdict.reader),
            writer=self._access(verdict.writer),
            fusion=None if at is move.copy else at.name,
            in_loop=self._counts.in_loop(at),
            in_branch=self._counts.in_branch(at),
        )

    def _access(self, instruction: Instruction | None) -> Access | None:
        if instruction is None:
            return None
        return Access(instruction.name, instruction.opcode.name, self._sources(instruction))

    def _reason(self, verdict: Verdict) -> str:
        reader, writer = self._mention(verdict.reader), self._mention(verdict.writer)
        return verdict.reason.format(*verdict.details, reader=reader, writer=writer)

    def _mention(self, instruction: Instruction | None) -> str:
        if instruction is None:
            return ""
        lines = self._sources(instruction)
        return f"%{instruction.name} ({lines[0]})" if lines else f"%{instruction.name}"

    def _lines(self, instructions: Iterable[Instruction | None]) -> tuple[SourceLine, ...]:
        return few_lines(line for each in instructions if each for line in self._sources(each)[:1])


def _neighbours(copy: Instruction) -> list[Instruction]:
    """The compiler's own copies have no line, but their users or their caller may."""
    users = islice(users_of(copy), _MOST_NEIGHBOURS)
    return [*users, *islice(copy.parent._caller_sites, 1)]
