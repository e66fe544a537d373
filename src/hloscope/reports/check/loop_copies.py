"""The findings about copies that run in every trip of a loop."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.causes import explain_copy
from hloscope.analysis.copies.find import BufferCopy, copies_in, stays_on_tpu
from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.copies.updates import Updates
from hloscope.analysis.target import target_of
from hloscope.ir.opcodes import PARAMETER
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.check.thresholds import ROUTINE_COPY
from hloscope.reports.common.phrases import bare_shape
from hloscope.reports.common.totals import grouped
from hloscope.reports.copies.model import Copy
from hloscope.reports.copies.report import describe_copy
from hloscope.wording import human_bytes


def copies_in_loops(analyses: Analyses) -> Iterator[Candidate]:
    """Find copies that run in every trip of a loop, grouped by the change that would remove them.

    Moves to and from the host are left out, since offloading is deliberate. So are changes of
    layout inside a fusion, which are how XLA transposes, and routine copies that have a side on
    a TPU chip, which cross to HBM no more often than the prefetch that they save.
    """
    counts, target = analyses.run_counts(), target_of(analyses)
    # Until it has compiled a module, XLA may remove any copy that nothing forces. In a partial
    # module, the missing lines may show that such a copy is routine.
    is_final = target.is_optimized and not analyses.module.is_partial
    removable = [
        CopyCause.SHARDING_CONSTRAINT,
        *([] if is_final else [CopyCause.UNKNOWN]),
    ]
    repeated = (
        (describe_copy(analyses, copy), copy)
        for copy in copies_in(analyses)
        if counts.in_loop(copy.site)
        and counts.runs(copy.site) not in (0, 1)
        and (not copy.changes_space or stays_on_tpu(copy.before, copy.after, target))
        and copy.source is not None
    )
    remaining = [
        (record, copy)
        for record, copy in repeated
        if record.cause not in removable
        and not (_is_on_chip(analyses, copy) and _is_routine(analyses, copy))
    ]
    updated = {
        record.writer.name: record.original
        for record, _ in remaining
        if record.writer is not None and record.writer.name != record.original
    }
    for pairs in grouped(remaining, lambda pair: _remedy(pair[0], updated)).values():
        found = _finding([record for record, _ in pairs])
        is_routine = _is_routine(analyses, pairs[0][1])
        yield found._replace(thresholds=ROUTINE_COPY) if is_routine else found


def _finding(alike: list[Copy]) -> Candidate:
    first = alike[0]
    message = f"{bare_shape(first.shape)} is copied {_how_often(alike)}. {first.reason}"
    advice = first.advice or "See what feeds and reads the copy, with `hloscope trace`."
    accesses = (access.name for access in (first.writer, first.reader) if access)
    positions = (*(each.name for each in alike), *accesses)
    return candidate(
        FindingKind.COPY_IN_LOOP, first.bytes, message, advice, first.sources, positions
    )


def _remedy(copy: Copy, updated: dict[str, str]) -> Hashable:
    """Return a key that is equal for the copies that one change to the program would remove.

    `updated` maps each update of a spare copy to its original, to which it is then copied back.
    """
    if copy.cause == CopyCause.BRANCH:
        return copy.writer, copy.shape
    if copy.cause == CopyCause.LOOP_STATE:
        return copy.computation, copy.shape
    is_copied_back = copy.writer is not None and copy.writer.name == copy.original
    original = updated.get(copy.original, copy.original) if is_copied_back else copy.original
    return copy.computation, original


def _is_on_chip(analyses: Analyses, copy: BufferCopy) -> bool:
    spaces = map(
        target_of(analyses).memory_space, (copy.before.memory_space, copy.after.memory_space)
    )
    return any(not each.is_main and not each.is_host for each in spaces)


def _is_routine(analyses: Analyses, copy: BufferCopy) -> bool:
    """Whether the whole array would be written in each trip even without the copy.

    Such a copy adds a little to the work. One that serves a small update multiplies it.
    """
    updates = analyses.get(Updates)
    explanation, original = explain_copy(analyses, copy)
    cause, writer = explanation.cause, explanation.writer
    if cause is CopyCause.CONFLICT and writer is not None and updates.writes_part(writer):
        return False
    is_carried = original.instruction.opcode is PARAMETER
    if is_carried and updates.is_selected_whole(copy, explanation):
        return False
    if is_carried and cause is CopyCause.DUPLICATE:
        return not any(updates.writes_part(each) for each in (writer, explanation.reader) if each)
    return cause in (
        CopyCause.CONFLICT,
        CopyCause.OWN_OPERAND,
        CopyCause.DUPLICATE,
        CopyCause.CONSTANT,
        CopyCause.LAYOUT,
        CopyCause.MEMORY_SPACE,
    )


def _how_often(alike: list[Copy]) -> str:
    times = {1: "once", 2: "twice"}.get(len(alike), f"{len(alike):,} times")
    at_most = "up to " if any(each.in_branch for each in alike) else ""
    text = f"{at_most}{times} in every trip of a loop"
    if alike[0].runs is None:
        return text
    return f"{text}, {at_most}{human_bytes(sum(each.total_bytes for each in alike))} in all"
