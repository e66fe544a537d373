"""The findings of `check`: the inefficiencies that other reports show, if large enough to list."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import copies_in
from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.sources import SourceLine, few_lines, first_sources
from hloscope.analysis.target import target_of
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.frameworks import tree_name
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT
from hloscope.ir.walks import all_instructions, users_of
from hloscope.reports.check.model import Finding, FindingKind
from hloscope.reports.check.thresholds import (
    BY_KIND,
    KIB,
    ROUTINE_COPY,
    SEVERAL_UNUSED_LEAVES,
    Thresholds,
    meets_any,
)
from hloscope.reports.common.totals import grouped
from hloscope.reports.copies.model import Copy
from hloscope.reports.copies.report import describe_copy
from hloscope.reports.dead import DeadReport, dead
from hloscope.reports.donation import Argument, DonationReport, Status
from hloscope.reports.memory import memory, peak
from hloscope.wording import counted, human_bytes, listing

_MOST_POSITIONS = 16
_MOST_USERS = 4
_SMALLEST_CONSTANT = 4 * KIB


class _Candidate(NamedTuple):
    """A finding, and the thresholds that decide whether it is listed."""

    finding: Finding
    thresholds: Thresholds


def findings_in(
    analyses: Analyses, donated: DonationReport, min_size: int | None
) -> tuple[tuple[Finding, ...], int]:
    """Return the findings of a valid module, largest first, and how many were too small to list.

    `min_size`, if it is given, replaces all the usual thresholds.
    """
    unneeded = dead(analyses)
    candidates = [
        *_dead_loop_state(unneeded),
        *_unused_arguments(unneeded, donated),
        *_unusable_donations(donated),
        *_missed_donation(donated),
        *_large_constants(analyses),
        *_tile_padding(analyses),
        *_copies_in_loops(analyses),
    ]
    signature_bytes = sum(donated.totals.values()) + analyses.module.entry.root.shape.bytes

    def is_listed(candidate: _Candidate) -> bool:
        size = candidate.finding.bytes
        if min_size is not None:
            return size >= min_size
        if candidate.finding.kind == FindingKind.MISSED_DONATION:
            # Donating lowers the peak and does nothing else, so it is measured against that.
            return meets_any(size, candidate.thresholds, lambda: peak(analyses).peak_bytes)
        return meets_any(size, candidate.thresholds, lambda: signature_bytes)

    listed = [each.finding for each in candidates if is_listed(each)]
    return tuple(sorted(listed, key=lambda each: -each.bytes)), len(candidates) - len(listed)


def _candidate(
    kind: FindingKind,
    size: int,
    message: str,
    advice: str,
    sources: Iterable[SourceLine],
    positions: Iterable[str],
) -> _Candidate:
    names = tuple(islice(dict.fromkeys(positions), _MOST_POSITIONS))
    finding = Finding(kind.value, size, message, few_lines(sources), advice, names)
    return _Candidate(finding, BY_KIND[kind])


def _dead_loop_state(unneeded: DeadReport) -> Iterator[_Candidate]:
    """Find arrays that a loop writes for nothing. State that is only passed along is free."""
    advice = "Take it out of the loop's carry, or return it if it was meant to be used."
    if not unneeded.is_optimized:
        advice += " XLA may remove it, but does not always."
    for item in unneeded.of_cause(FindingKind.DEAD_LOOP_STATE):
        if item.is_updated and item.bytes:
            loops = counted(len(item.loops), "loop") if len(item.loops) > 1 else "a loop"
            message = f"{item.shape} (%{item.position}) is written in {loops}, and never needed."
            positions = (item.position, *item.loops)
            yield _candidate(
                FindingKind.DEAD_LOOP_STATE, item.bytes, message, advice, item.sources, positions
            )


def _unused_arguments(unneeded: DeadReport, donated: DonationReport) -> Iterator[_Candidate]:
    """Find arguments that nothing reads, unless they are there to give an output their buffer."""
    unread = {item.position for item in unneeded.of_cause(FindingKind.UNUSED_ARGUMENT)}
    has_purpose = (Status.REUSED, Status.UNDECIDED)
    idle = [a for a in donated.arguments if a.position in unread and a.status not in has_purpose]
    advice = "Stop passing it. JAX drops such arguments itself, unless keep_unused=True."
    for tree in _by_tree(idle):
        message = f"Nothing needs {_arguments_text(tree)}."
        found = _about_arguments(FindingKind.UNUSED_ARGUMENT, tree, message, advice, ())
        yield found._replace(thresholds=SEVERAL_UNUSED_LEAVES) if len(tree) > 1 else found


def _unusable_donations(donated: DonationReport) -> Iterator[_Candidate]:
    advice = "Return an array of the same shape, type and sharding, or stop donating it."
    for tree in _by_tree(donated.with_status(Status.IN_VAIN)):
        message = f"Donating {_arguments_text(tree)} saves nothing: {tree[0].reason}."
        yield _about_arguments(FindingKind.UNUSABLE_DONATION, tree, message, advice, tree)


def _missed_donation(donated: DonationReport) -> Iterator[_Candidate]:
    updated = [each for each in donated.arguments if each.is_missed]
    if not updated:
        return
    updated.sort(key=lambda each: -each.bytes)
    names = dict.fromkeys(tree_name(each.name) for each in updated)
    message = f"The program returns new versions of {listing(names)} beside the old ones."
    advice = "If the caller is done with the old ones, donate them: jax.jit(donate_argnums=...)."
    yield _about_arguments(FindingKind.MISSED_DONATION, updated, message, advice, updated)


def _by_tree(arguments: Iterable[Argument]) -> Iterable[list[Argument]]:
    """Group arguments by pytree, each group largest first. Nameless ones count as one tree."""
    largest_first = sorted(arguments, key=lambda each: -each.bytes)
    return grouped(largest_first, lambda a: "" if a.name[0] == "%" else tree_name(a.name)).values()


def _arguments_text(tree: list[Argument]) -> str:
    first = tree[0]
    if len(tree) == 1:
        return f"the argument {first.name} (parameter {first.parameter}, {first.shape})"
    return f"the arguments {listing(each.name for each in tree)}"


def _about_arguments(
    kind: FindingKind,
    arguments: list[Argument],
    message: str,
    advice: str,
    located: Iterable[Argument],
) -> _Candidate:
    size = sum(each.bytes for each in arguments)
    sources = (line for each in located for line in each.sources)
    return _candidate(kind, size, message, advice, sources, (each.position for each in arguments))


def _copies_in_loops(analyses: Analyses) -> Iterator[_Candidate]:
    """Find copies that run in every trip of a loop, grouped by the change that would remove them.

    Copies between memory spaces are left out, since offloading is deliberate. So are changes
    of layout inside a fusion, which are how XLA transposes.
    """
    module, counts = analyses.module, analyses.run_counts()
    repeated = (
        describe_copy(analyses, copy)
        for copy in copies_in(analyses)
        if counts.in_loop(copy.site)
        and counts.runs(copy.site) not in (0, 1)
        and copy.before.memory_space == copy.after.memory_space
        and copy.source is not None
    )
    # Until it has compiled a module, XLA may remove any copy that nothing forces.
    removable = [
        CopyCause.SHARDING_CONSTRAINT,
        *([] if target_of(analyses).is_optimized else [CopyCause.UNKNOWN]),
    ]
    remaining = (each for each in repeated if each.cause not in removable)
    in_place = InPlaceRules()
    for alike in grouped(remaining, _remedy).values():
        first = alike[0]
        message = f"{first.shape.partition('{')[0]} is copied {_how_often(alike)}. {first.reason}"
        advice = first.advice or "See what feeds and reads the copy, with `hloscope trace`."
        accesses = (access.name for access in (first.writer, first.reader) if access)
        positions = (*(each.name for each in alike), *accesses)
        found = _candidate(
            FindingKind.COPY_IN_LOOP, first.bytes, message, advice, first.sources, positions
        )
        is_routine = _is_routine(first, module, in_place)
        yield found._replace(thresholds=ROUTINE_COPY) if is_routine else found


def _remedy(copy: Copy) -> Hashable:
    """Return a key that is equal for the copies that one change to the program would remove."""
    if copy.cause == CopyCause.BRANCH:
        return copy.writer, copy.shape
    return copy.computation, copy.shape if copy.cause == CopyCause.LOOP_STATE else copy.original


def _is_routine(copy: Copy, module: Module, in_place: InPlaceRules) -> bool:
    """Whether the whole array would be written in each trip even without the copy.

    Such a copy adds a little to the work. One that serves a small update multiplies it.
    """
    if copy.cause == CopyCause.CONFLICT and copy.writer is not None:
        return not in_place.pairs(module.instruction(copy.writer.name))
    return copy.cause in (
        CopyCause.OWN_OPERAND,
        CopyCause.DUPLICATE,
        CopyCause.CONSTANT,
        CopyCause.LAYOUT,
    )


def _how_often(alike: list[Copy]) -> str:
    times = {1: "once", 2: "twice"}.get(len(alike), f"{len(alike):,} times")
    at_most = "up to " if any(each.in_branch for each in alike) else ""
    text = f"{at_most}{times} in every trip of a loop"
    if alike[0].runs is None:
        return text
    return f"{text}, {at_most}{human_bytes(sum(each.total_bytes for each in alike))} in all"


def _large_constants(analyses: Analyses) -> Iterator[_Candidate]:
    counts = analyses.run_counts()
    advice = (
        "Pass it as an argument. An array that a function closes over is compiled into the"
        " program, which slows compiling and keeps a second copy."
    )
    for constant in all_instructions(analyses.module):
        is_large = constant.opcode is CONSTANT and constant.shape.bytes >= _SMALLEST_CONSTANT
        if is_large and counts.runs(constant) != 0:
            shape = constant.shape
            message = f"The constant %{constant.name} holds {shape.without_layout}."
            sources = first_sources(_with_users(constant))
            yield _candidate(
                FindingKind.LARGE_CONSTANT, shape.bytes, message, advice, sources, [constant.name]
            )


def _with_users(constant: Instruction) -> Iterator[Instruction]:
    """Yield a constant, a few of its users and a few of theirs, in search of a source line.

    A constant seldom has a line of its own, nor has the tuple that takes it into a loop.
    """
    yield constant
    users = list(islice(users_of(constant), _MOST_USERS))
    yield from users
    for user in users:
        yield from islice(users_of(user), _MOST_USERS)


def _tile_padding(analyses: Analyses) -> Iterator[_Candidate]:
    shapes = {each.shape for each in all_instructions(analyses.module)}
    if all(shape.bytes == shape.data_bytes for shape in shapes):
        return
    advice = "Put a larger dimension last, or merge the small one with its neighbour."
    for alike in grouped(memory(analyses).padding, lambda each: each.shape).values():
        first = alike[0]
        steps = map(str, first.dimensions)
        names = listing(f"%{each.name}" for each in alike)
        message = (
            f"Tiles pad {listing(steps) or 'the data'} in {first.shape} ({names}), so"
            f" {human_bytes(first.data_bytes)} takes {human_bytes(first.bytes)}:"
            f" {first.factor} times as much."
        )
        sources = (line for each in alike for line in each.sources)
        wasted = first.bytes - first.data_bytes
        yield _candidate(
            FindingKind.TILE_PADDING, wasted, message, advice, sources, (p.name for p in alike)
        )
