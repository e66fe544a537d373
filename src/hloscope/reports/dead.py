"""Which instructions, tuple elements and arguments a module does not need, by cause."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

from hloscope.analysis.arguments import python_name
from hloscope.analysis.cache import Analyses
from hloscope.analysis.liveness.causes import Cause, DeadCauses, Subject, is_removable
from hloscope.analysis.liveness.edges import is_plumbing
from hloscope.analysis.position import Position, position_text, positions_in
from hloscope.analysis.sources import SourceLine, first_sources
from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of
from hloscope.reports.common.subject import analyses_of

_WASTES_NO_ARRAY = (Cause.SCRATCH, Cause.PARAMETER, Cause.PLUMBING, Cause.COMPUTATION)


@dataclass(frozen=True)
class DeadItem:
    """One array that is not needed, or one unused result with all that leads to it.

    `bytes` is the size of the array; for an unused result, of the `largest` one that is
    computed only for it; and 0 for what wastes none. Loop state that is an
    unused argument passed along unchanged names it in `same_array_as`, and is left out
    of the totals. `instructions` counts those that run only for this item's sake.
    """

    position: str
    computation: str
    opcode: str
    shape: str
    bytes: int
    instructions: int
    sources: tuple[SourceLine, ...]
    largest: str | None = None
    parameter: int | None = None
    argument_name: str | None = None
    loops: tuple[str, ...] = ()
    is_updated: bool = False
    same_array_as: str | None = None


@dataclass(frozen=True)
class DeadGroup:
    """The items that are dead for one `Cause`, largest first."""

    cause: str
    bytes: int
    items: tuple[DeadItem, ...]


@dataclass(frozen=True)
class DeadReport(Report):
    """`groups` are largest first. `positions` lists every dead position, plumbing included."""

    module: str
    is_optimized: bool
    bytes: int
    instructions: int
    dead_instructions: int
    groups: tuple[DeadGroup, ...]
    positions: tuple[str, ...]

    def of_cause(self, cause: str) -> tuple[DeadItem, ...]:
        """Those of one cause, such as `"dead-loop-state"`. A misspelt cause is an error."""
        wanted = one_of(Cause, cause, "a cause of dead code")
        return next((group.items for group in self.groups if group.cause == wanted), ())


def dead(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> DeadReport:
    """What a module does not need under the sound rules, with each array counted once."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    with collector_paused():
        liveness = analyses.liveness()
        causes = dead_causes(analyses)
        by_cause: dict[Cause, list[DeadItem]] = {cause: [] for cause in Cause}
        for subject in causes.subjects:
            by_cause[subject.cause].append(_item(subject))
        groups = [_group(cause, items) for cause, items in by_cause.items() if items]
        whole = (position.instruction for position in causes.positions if not position.index)
        return DeadReport(
            module=loaded.name,
            is_optimized=bool(target_of(analyses).is_optimized),
            bytes=sum(group.bytes for group in groups),
            instructions=loaded.instruction_count,
            dead_instructions=sum(is_removable(each, liveness) for each in whole),
            groups=tuple(sorted(groups, key=lambda group: -group.bytes)),
            positions=tuple(map(position_text, causes.positions)),
        )


def dead_causes(analyses: Analyses) -> DeadCauses:
    """The module's dead positions, sorted by cause."""
    return analyses.get(_dead_causes)


def _dead_causes(analyses: Analyses) -> DeadCauses:
    return DeadCauses(analyses.liveness(), analyses.call_graph())


def _group(cause: Cause, items: list[DeadItem]) -> DeadGroup:
    items.sort(key=lambda item: (-item.bytes, -item.instructions))
    total = sum(item.bytes for item in items if item.same_array_as is None)
    return DeadGroup(cause.value, total, tuple(items))


def _item(subject: Subject) -> DeadItem:
    position = largest = subject.position
    instruction = position.instruction
    if subject.cause is Cause.RESULT:
        made = [each for each in subject.work if not is_plumbing(each)]
        largest = max([position, *positions_in(made)], key=_array_bytes)
    is_argument = subject.cause is Cause.ARGUMENT
    unchanged = None if subject.is_updated else subject.argument
    return DeadItem(
        position=position_text(position),
        computation=instruction.parent.name,
        opcode=instruction.opcode.name,
        shape=position.shape.without_layout,
        bytes=0 if subject.cause in _WASTES_NO_ARRAY else largest.shape.bytes,
        instructions=len(subject.work),
        sources=_sources(subject),
        largest=position_text(largest) if largest != position else None,
        parameter=instruction.parameter_number,
        argument_name=python_name(position) if is_argument else None,
        loops=tuple(map(position_text, subject.loops)),
        is_updated=subject.is_updated,
        same_array_as=None if unchanged is None else position_text(unchanged),
    )


def _array_bytes(position: Position) -> int:
    return 0 if position.shape.is_tuple else position.shape.bytes


def _sources(subject: Subject) -> tuple[SourceLine, ...]:
    """The lines that write the array, then the subject's own, then those behind it."""
    own = subject.position.instruction
    return first_sources(chain(subject.makers, [own], subject.work, own._operands[:1]))
