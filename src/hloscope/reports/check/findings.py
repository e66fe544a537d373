"""The waste in a module, taken from the other reports and sifted for what is worth telling.

A size matters in itself or as a share of the program, so that a small reproduction
of a fault shows what the full program would.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice

from hloscope.analysis.cache import Analyses
from hloscope.analysis.calls.run_counts import RunCounts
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
from hloscope.reports.check.model import Finding, Kind
from hloscope.reports.common.totals import grouped
from hloscope.reports.copies.model import Copy
from hloscope.reports.copies.report import describe_copy
from hloscope.reports.dead import DeadReport, dead
from hloscope.reports.donation import Argument, DonationReport, Status
from hloscope.reports.memory import memory, peak
from hloscope.wording import counted, human_bytes, listing

_KIB, _MIB = 1 << 10, 1 << 20
_MOST_POSITIONS = 16
_MOST_USERS = 4


_Bars = tuple[tuple[int, float], ...]
"""A finding is told if it clears any bar: so many bytes, which are such a share of the whole."""

_PROVEN: _Bars = ((_MIB, 0), (16, 0.1))
_BARS: dict[str, _Bars] = {
    Kind.DEAD_LOOP_STATE: _PROVEN,
    Kind.UNUSED_ARGUMENT: _PROVEN,
    Kind.UNUSABLE_DONATION: _PROVEN,
    Kind.MISSED_DONATION: ((64 * _MIB, 0), (4 * _MIB, 0.1), (64 * _KIB, 0.3)),
    Kind.COPY_IN_LOOP: ((16 * _MIB, 0), (_MIB, 0.01), (_KIB, 0.1)),
    Kind.LARGE_CONSTANT: ((_MIB, 0),),
    Kind.TILE_PADDING: ((16 * _MIB, 0), (256 * _KIB, 0.01)),
}
_MANY_LEAVES: _Bars = ((_MIB, 0), (64 * _KIB, 0.1))  # a record of small fields is passed whole
_ROUTINE_COPY: _Bars = ((1024 * _MIB, 0), (32 * _MIB, 0.1))
_SMALLEST_CONSTANT = 4 * _KIB


class Waste:
    """The `findings` of a valid module, largest first, and how many `trifles` were left out."""

    def __init__(self, analyses: Analyses, donated: DonationReport, min_size: int | None) -> None:
        self._analyses = analyses
        module, counts = analyses.module, analyses.run_counts()
        self._min_size = min_size
        self._interface = sum(donated.totals.values()) + module.entry.root.shape.bytes
        unneeded = dead(analyses)
        others = chain(
            _dead_loop_state(unneeded),
            _unused_arguments(unneeded, donated),
            _unusable_donations(donated),
            _missed_donation(donated),
            _large_constants(module, counts),
            _tile_padding(analyses),
        )
        found = [*((each, _BARS[each.kind]) for each in others), *_copies_in_loops(analyses)]
        told = [finding for finding, bars in found if self._matters(finding, bars)]
        self.findings = tuple(sorted(told, key=lambda each: -each.bytes))
        self.trifles = len(found) - len(told)

    def _matters(self, finding: Finding, bars: _Bars) -> bool:
        size = finding.bytes
        if finding.kind == Kind.UNUSED_ARGUMENT and len(finding.positions) > 1:
            bars = _MANY_LEAVES
        if self._min_size is not None:
            return size >= self._min_size
        share = min((share for least, share in bars if size >= least), default=None)
        if not share:
            return share is not None
        # Donating lowers the peak and does nothing else, so that is the whole for it.
        is_of_peak = finding.kind == Kind.MISSED_DONATION
        whole = peak(self._analyses).peak_bytes if is_of_peak else self._interface
        return size >= Fraction(str(share)) * whole


def _finding(
    kind: Kind,
    size: int,
    message: str,
    advice: str,
    sources: Iterable[SourceLine],
    positions: Iterable[str],
) -> Finding:
    names = tuple(islice(dict.fromkeys(positions), _MOST_POSITIONS))
    return Finding(kind.value, size, message, few_lines(sources), advice, names)


def _dead_loop_state(unneeded: DeadReport) -> Iterator[Finding]:
    """State that is only passed along costs nothing of its own."""
    advice = "Take it out of the loop's carry, or return it if it was meant to be used."
    if not unneeded.is_optimized:
        advice += " XLA may remove it, but does not always."
    for item in unneeded.of_cause(Kind.DEAD_LOOP_STATE):
        if item.is_updated and item.bytes:
            loops = counted(len(item.loops), "loop") if len(item.loops) > 1 else "a loop"
            message = f"{item.shape} (%{item.position}) is written in {loops}, and never needed."
            positions = (item.position, *item.loops)
            yield _finding(
                Kind.DEAD_LOOP_STATE, item.bytes, message, advice, item.sources, positions
            )


def _unused_arguments(unneeded: DeadReport, donated: DonationReport) -> Iterator[Finding]:
    """An unread argument whose buffer an output takes is there for just that."""
    unread = {item.position for item in unneeded.of_cause(Kind.UNUSED_ARGUMENT)}
    has_purpose = (Status.REUSED, Status.UNDECIDED)
    idle = [a for a in donated.arguments if a.position in unread and a.status not in has_purpose]
    advice = "Stop passing it. JAX drops such arguments itself, unless keep_unused=True."
    for tree in _by_tree(idle):
        message = f"Nothing needs {_arguments(tree)}."
        yield _about_arguments(Kind.UNUSED_ARGUMENT, tree, message, advice, ())


def _unusable_donations(donated: DonationReport) -> Iterator[Finding]:
    advice = "Return an array of the same shape, type and sharding, or stop donating it."
    for tree in _by_tree(donated.with_status(Status.IN_VAIN)):
        message = f"Donating {_arguments(tree)} saves nothing: {tree[0].reason}."
        yield _about_arguments(Kind.UNUSABLE_DONATION, tree, message, advice, tree)


def _missed_donation(donated: DonationReport) -> Iterator[Finding]:
    updated = [each for each in donated.arguments if each.is_missed]
    if not updated:
        return
    updated.sort(key=lambda each: -each.bytes)
    names = dict.fromkeys(tree_name(each.name) for each in updated)
    message = f"The program returns new versions of {listing(names)} beside the old ones."
    advice = "If the caller is done with the old ones, donate them: jax.jit(donate_argnums=...)."
    yield _about_arguments(Kind.MISSED_DONATION, updated, message, advice, updated)


def _by_tree(arguments: Iterable[Argument]) -> Iterable[list[Argument]]:
    """The leaves of each pytree together, largest first. Nameless arguments count as one tree."""
    largest_first = sorted(arguments, key=lambda each: -each.bytes)
    return grouped(largest_first, lambda a: "" if a.name[0] == "%" else tree_name(a.name)).values()


def _arguments(tree: list[Argument]) -> str:
    first = tree[0]
    if len(tree) == 1:
        return f"the argument {first.name} (parameter {first.parameter}, {first.shape})"
    return f"the arguments {listing(each.name for each in tree)}"


def _about_arguments(
    kind: Kind, arguments: list[Argument], message: str, advice: str, located: Iterable[Argument]
) -> Finding:
    size = sum(each.bytes for each in arguments)
    sources = (line for each in located for line in each.sources)
    return _finding(kind, size, message, advice, sources, (each.position for each in arguments))


def _copies_in_loops(analyses: Analyses) -> Iterator[tuple[Finding, _Bars]]:
    """Offloading is meant, and a change of layout inside a fusion is how XLA transposes."""
    module, counts = analyses.module, analyses.run_counts()
    repeated = (
        describe_copy(analyses, move)
        for move in copies_in(analyses)
        if counts.in_loop(move.site)
        and counts.runs(move.site) not in (0, 1)
        and move.before.memory_space == move.after.memory_space
        and move.source is not None
    )
    # Until it has compiled a module, XLA may remove any copy that nothing forces.
    passing = [
        CopyCause.SHARDING_CONSTRAINT,
        *([] if target_of(analyses).is_optimized else [CopyCause.UNKNOWN]),
    ]
    lasting = (each for each in repeated if each.cause not in passing)
    in_place = InPlaceRules()
    for alike in grouped(lasting, _remedy).values():
        first = alike[0]
        message = f"{first.shape.partition('{')[0]} is copied {_how_often(alike)}. {first.reason}"
        advice = first.advice or "See what feeds and reads the copy, with `hloscope trace`."
        culprits = (access.name for access in (first.writer, first.reader) if access)
        positions = (*(each.name for each in alike), *culprits)
        found = _finding(Kind.COPY_IN_LOOP, first.bytes, message, advice, first.sources, positions)
        is_routine = _is_routine(first, module, in_place)
        yield found, _ROUTINE_COPY if is_routine else _BARS[Kind.COPY_IN_LOOP]


def _remedy(copy: Copy) -> Hashable:
    """What the copies that one change would remove have in common."""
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


def _large_constants(module: Module, counts: RunCounts) -> Iterator[Finding]:
    advice = (
        "Pass it as an argument. An array that a function closes over is compiled into the"
        " program, which slows compiling and keeps a second copy."
    )
    for constant in all_instructions(module):
        is_large = constant._opcode is CONSTANT and constant._shape.bytes >= _SMALLEST_CONSTANT
        if is_large and counts.runs(constant) != 0:
            shape = constant.shape
            message = f"The constant %{constant.name} holds {shape.without_layout}."
            sources = first_sources(_with_users(constant))
            yield _finding(
                Kind.LARGE_CONSTANT, shape.bytes, message, advice, sources, [constant.name]
            )


def _with_users(constant: Instruction) -> Iterator[Instruction]:
    """A constant seldom has a line of its own, nor has the tuple that takes it into a loop."""
    yield constant
    users = constant.users[:_MOST_USERS]
    yield from users
    for user in users:
        yield from islice(users_of(user), _MOST_USERS)


def _tile_padding(analyses: Analyses) -> Iterator[Finding]:
    shapes = {each._shape for each in all_instructions(analyses.module)}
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
        yield _finding(Kind.TILE_PADDING, wasted, message, advice, sources, (p.name for p in alike))
