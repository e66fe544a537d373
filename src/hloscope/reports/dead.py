"""`dead`: which instructions, tuple elements and arguments a module does not need, by cause."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

from hloscope.analysis.arguments import python_name
from hloscope.analysis.cache import Analyses
from hloscope.analysis.liveness.causes import DeadCause, DeadCauses, DeadEnd, is_removable
from hloscope.analysis.liveness.edges import only_refers
from hloscope.analysis.position import Position, position_text, positions_in
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources
from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.ir.walks import operands_of
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of
from hloscope.reports.common.subject import analyses_of, marked

_WASTES_NO_ARRAY = (
    DeadCause.SCRATCH,
    DeadCause.PARAMETER,
    DeadCause.PLUMBING,
    DeadCause.COMPUTATION,
)


@dataclass(frozen=True)
class DeadItem:
    """One array that is not needed, or one unused result with all that leads to it."""

    position: str
    computation: str
    opcode: str
    shape: str
    bytes: int
    """The size of the array, or 0 if its cause wastes none.

    For an unused result, it is the size of the largest array that is computed only for that.
    """
    instructions: int
    """The number of instructions that run only for this item's sake."""
    sources: tuple[SourceLine, ...]
    largest: str | None = None
    """The position of the array that `bytes` is the size of, if that is not `position`."""
    parameter: int | None = None
    """Its parameter number, or `None` if it is no parameter."""
    argument_name: str | None = None
    """For an unused argument, its Python name, if the module records one."""
    loops: tuple[str, ...] = ()
    """The positions of the loop state that holds the array."""
    is_updated: bool = False
    """Whether a loop writes the array, and does not just pass it along."""
    same_array_as: str | None = None
    """For loop state that is an unused argument passed along, the position of that argument.

    Such an item is left out of the totals, which count the argument.
    """


@dataclass(frozen=True)
class DeadGroup:
    """The items that are dead for one cause."""

    cause: str
    """Why they are dead.

    It is one of `unused-argument`, `dead-loop-state`, `unused-output`, `scratch-output`,
    `unused-result`, `unused-parameter`, `unused-plumbing` and `uncalled-computation`.
    """
    bytes: int
    """The size of the items together, with each array counted once."""
    items: tuple[DeadItem, ...]
    """The items, largest first."""


@dataclass(frozen=True)
class DeadReport(Report):
    """What `dead` returns: the instructions, tuple elements and arguments that nothing needs."""

    module: str
    is_optimized: bool
    """Whether the module is known to be compiled. Until then, XLA may still remove these."""
    bytes: int
    """The size of all the groups together."""
    instructions: int
    """The number of instructions in the module."""
    dead_instructions: int
    """How many of those need not run. Parameters are not counted."""
    groups: tuple[DeadGroup, ...]
    """A group for each cause that occurs, largest first."""
    positions: tuple[str, ...]
    """Every dead position, even those of tuples and parameters."""

    def of_cause(self, cause: str) -> tuple[DeadItem, ...]:
        """Return the items of one cause, such as `"dead-loop-state"`. An unknown one is refused."""
        wanted = one_of(DeadCause, cause, "a cause of dead code")
        return next((group.items for group in self.groups if group.cause == wanted), ())


def dead(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> DeadReport:
    """Report what a module does not need under the sound rules, with each array counted once."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    with collector_paused():
        liveness = analyses.liveness()
        causes = dead_causes(analyses)
        by_cause: dict[DeadCause, list[DeadItem]] = {cause: [] for cause in DeadCause}
        for dead_end in causes.dead_ends:
            by_cause[dead_end.cause].append(_item(dead_end, cached_sources(analyses)))
        groups = [_group(cause, items) for cause, items in by_cause.items() if items]
        whole = (position.instruction for position in causes.positions if not position.index)
        report = DeadReport(
            module=loaded.name,
            is_optimized=bool(target_of(analyses).is_optimized),
            bytes=sum(group.bytes for group in groups),
            instructions=loaded.instruction_count,
            dead_instructions=sum(is_removable(each, liveness) for each in whole),
            groups=tuple(sorted(groups, key=lambda group: -group.bytes)),
            positions=tuple(map(position_text, causes.positions)),
        )
    return marked(report, loaded)


def dead_causes(analyses: Analyses) -> DeadCauses:
    """Return the module's dead positions, grouped by cause, from the cache of analyses."""
    return analyses.get(_dead_causes)


def _dead_causes(analyses: Analyses) -> DeadCauses:
    return DeadCauses(analyses.liveness(), analyses.call_graph())


def _group(cause: DeadCause, items: list[DeadItem]) -> DeadGroup:
    items.sort(key=lambda item: (-item.bytes, -item.instructions))
    total = sum(item.bytes for item in items if item.same_array_as is None)
    return DeadGroup(cause.value, total, tuple(items))


def _item(dead_end: DeadEnd, sources: SourceFinder) -> DeadItem:
    position = largest = dead_end.position
    instruction = position.instruction
    if dead_end.cause is DeadCause.RESULT:
        made = [each for each in dead_end.work if not only_refers(each)]
        largest = max([position, *positions_in(made)], key=_array_bytes)
    is_argument = dead_end.cause is DeadCause.ARGUMENT
    unchanged = None if dead_end.is_updated else dead_end.argument
    return DeadItem(
        position=position_text(position),
        computation=instruction.parent.name,
        opcode=instruction.opcode.name,
        shape=position.shape.without_layout,
        bytes=0 if dead_end.cause in _WASTES_NO_ARRAY else largest.shape.bytes,
        instructions=len(dead_end.work),
        sources=dead_end_sources(dead_end, sources),
        largest=position_text(largest) if largest != position else None,
        parameter=instruction.parameter_number,
        argument_name=python_name(position) if is_argument else None,
        loops=tuple(map(position_text, dead_end.loops)),
        is_updated=dead_end.is_updated,
        same_array_as=None if unchanged is None else position_text(unchanged),
    )


def _array_bytes(position: Position) -> int:
    return 0 if position.shape.is_tuple else position.shape.bytes


def dead_end_sources(dead_end: DeadEnd, sources: SourceFinder) -> tuple[SourceLine, ...]:
    """Return the lines that write the array, then the dead end's own, then those behind it."""
    own = dead_end.position.instruction
    return sources.first_of(chain(dead_end.writers, [own], dead_end.work, operands_of(own)[:1]))
