"""What changed between two modules, matched by structure; and a fingerprint of that structure.

The matching is `analysis.diff.comparison`. This turns its outcome into plain data, in linear time.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from hloscope.analysis.cache import Analyses
from hloscope.analysis.diff.comparison import compare
from hloscope.analysis.diff.differences import Differences
from hloscope.analysis.diff.digests import ModuleDigests
from hloscope.analysis.diff.labels import Labels
from hloscope.analysis.sources import SourceFinder, SourceLine, first_line
from hloscope.collector import collector_paused
from hloscope.errors import HloError, warn
from hloscope.formats.assignment.companions import assignment_readers
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.reports.common.base import Report
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.diff.arguments import ArgumentChange, argument_changes
from hloscope.reports.diff.causes import FLOPS, PEAK, Causes
from hloscope.reports.diff.element_types import TypeChange, type_changes
from hloscope.reports.diff.growth import Growth
from hloscope.reports.diff.measures import Measures, measure
from hloscope.reports.memory import Peak, peak


@dataclass(frozen=True)
class Detail:
    """One thing that differs in an instruction or in the header of two modules."""

    what: str
    """The thing, such as `shape`, `operand 1` or the key of an attribute."""
    before: str
    """Its text in the older module, which is empty if that lacks it."""
    after: str
    """Its text in the newer module, which is empty if that lacks it."""


@dataclass(frozen=True)
class Item:
    """An instruction that differs. If both modules have it, it is described as in the newer one."""

    name: str
    computation: str
    opcode: str
    shape: str
    sources: tuple[SourceLine, ...]
    moved_to: SourceLine | None = field(default=None, kw_only=True)
    """For a removed instruction, the place of its line in the newer module, if that has moved."""


@dataclass(frozen=True)
class ChangedItem(Item):
    """An instruction that both modules have, but that differs between them."""

    old_name: str
    """Its name in the older module."""
    details: tuple[Detail, ...]


@dataclass(frozen=True)
class LineChanges:
    """How many of the added, removed and changed instructions come from one line."""

    source: SourceLine | None
    """The line, or `None` for all the instructions that have none."""
    added: int
    removed: int
    changed: int


@dataclass(frozen=True)
class DiffReport(Report):
    """What `diff` returns: how two modules differ, and what that does to their figures."""

    same: bool
    """Whether nothing is added, removed or changed, and the headers agree.

    What is `uncompared` or `rescheduled` does not count.
    """
    peak_before: Peak | None
    """The peak of the older module, or `None` if the two cannot be compared."""
    peak_after: Peak | None
    """The peak of the newer module. The two are either both exact or both not."""
    before: Measures
    after: Measures
    header: tuple[Detail, ...]
    """What changed on the `HloModule` line, donations among it."""
    by_source: tuple[LineChanges, ...]
    """The differences counted by line, most first."""
    added: tuple[Item, ...]
    removed: tuple[Item, ...]
    changed: tuple[ChangedItem, ...]
    uncompared: tuple[str, ...]
    """The instructions that may differ unseen, since a text left values or attributes out."""
    rescheduled: tuple[str, ...]
    """The computations whose instructions come in another order."""
    peak_by_source: tuple[Growth, ...] = ()
    """The change in the peak by line, largest first. It is empty if the peak is the same.

    The changes add up to that of the peak. The next three fields work alike.
    """
    peak_by_function: tuple[Growth, ...] = ()
    flops_by_source: tuple[Growth, ...] = ()
    flops_by_function: tuple[Growth, ...] = ()
    element_types: tuple[TypeChange, ...] = ()
    """The changes of element type, with the one that has most arrays first."""
    arguments: tuple[ArgumentChange, ...] = ()
    """The changes to the arguments, in the newer module's order and with removals last."""

    def __bool__(self) -> bool:
        warn("a diff is always true, whatever it found; test its `.same`")
        return True


def fingerprint(
    source: object,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
    payloads: bool = True,
) -> str:
    """Return a short string that is equal for modules of equal structure, for golden tests.

    Names, numbering, order and metadata do not count. With `payloads=False`, nor do
    embedded kernels and the values of constants of more than ten elements. The
    string starts with the version of its format.
    """
    loaded = analyses_of(source, module, stage).module
    return ModuleDigests(loaded, Labels(payloads=payloads, is_stored=True)).fingerprint()


def diff(
    before: object,
    after: object,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
    payloads: bool = True,
) -> DiffReport:
    """List the instructions added, removed and changed, by the rules of `fingerprint`.

    `module` and `stage` choose within both sources. If only one source is a module that is
    already loaded, they are meant for the other.
    """
    is_mixed = _is_loaded(before) != _is_loaded(after)
    old, new = (
        analyses_of(each, None, None)
        if is_mixed and _is_loaded(each)
        else analyses_of(each, module, stage)
        for each in (before, after)
    )
    labels = Labels(payloads=payloads)
    with collector_paused():
        changes = compare(old.module, new.module, labels)
        header = header_changes(old.module, new.module, labels)
        peaks, measures = _peaks(old, new), (measure(old), measure(new))
        causes, sources = Causes(old, new, peaks, measures), SourceFinder()
        added, removed, changed = _items(changes, sources, causes)
        report = DiffReport(
            same=not (added or removed or changed or header),
            peak_before=peaks[0],
            peak_after=peaks[1],
            before=measures[0],
            after=measures[1],
            header=header,
            by_source=_by_source(added, removed, changed),
            added=added,
            removed=removed,
            changed=changed,
            uncompared=tuple(each.name for each in changes.uncompared),
            rescheduled=tuple(each.name for each in changes.rescheduled),
            peak_by_source=causes.by_source(PEAK),
            peak_by_function=causes.by_function(PEAK),
            flops_by_source=causes.by_source(FLOPS),
            flops_by_function=causes.by_function(FLOPS),
            element_types=type_changes(changes, sources, causes.moved),
            arguments=_arguments(old, new),
        )
    return marked(report, old.module, new.module)


def _is_loaded(source: object) -> bool:
    return isinstance(source, Module | Analyses)


def _peaks(old: Analyses, new: Analyses) -> tuple[Peak, Peak] | tuple[None, None]:
    """Return two peaks that are both exact or both estimated, so that they can be compared."""
    estimate = not (assignment_readers(old.module) and assignment_readers(new.module))
    try:
        before, after = peak(old, estimate=estimate), peak(new, estimate=estimate)
        if before.exact and not after.exact:
            before = peak(old, estimate=True)
        elif after.exact and not before.exact:
            after = peak(new, estimate=True)
    except HloError as error:
        warn(f"cannot compare peak memory: {error}")
        return None, None
    return before, after


def _arguments(old: Analyses, new: Analyses) -> tuple[ArgumentChange, ...]:
    try:
        return argument_changes(old, new)
    except HloError as error:
        warn(f"cannot compare the arguments: {error}")
        return ()


def header_changes(old: Module, new: Module, labels: Labels) -> tuple[Detail, ...]:
    """Return what differs on the `HloModule` line, by key."""
    before, after = labels.header(old), labels.header(new)
    return tuple(
        Detail(
            key,
            old.attributes.text(key) or before.get(key, ""),
            new.attributes.text(key) or after.get(key, ""),
        )
        for key in sorted({*before, *after})
        if before.get(key) != after.get(key)
    )


def _items(
    changes: Differences, sources: SourceFinder, causes: Causes
) -> tuple[tuple[Item, ...], tuple[Item, ...], tuple[ChangedItem, ...]]:
    added = tuple(Item(*_describe(each, sources)) for each in changes.added)
    removed = tuple(
        Item(*_describe(each, sources), moved_to=_moved_to(sources(each), causes))
        for each in changes.removed
    )
    changed = tuple(
        ChangedItem(*_describe(now, sources), was.name, tuple(Detail(*each) for each in details))
        for now, (was, details) in changes.changed.items()
    )
    return added, removed, changed


def _moved_to(lines: tuple[SourceLine, ...], causes: Causes) -> SourceLine | None:
    now = causes.moved(lines[0]) if lines else None
    return None if now is None or str(now) == str(lines[0]) else now


def _describe(
    instruction: Instruction, sources: SourceFinder
) -> tuple[str, str, str, str, tuple[SourceLine, ...]]:
    """Return the fields of an `Item`."""
    opcode, shape = instruction.opcode.name, str(instruction.shape)
    return instruction.name, instruction.parent.name, opcode, shape, sources(instruction)


def line_of(item: Item) -> tuple[str, int] | None:
    """Return the file and line that an item is grouped under."""
    source = _source_of(item)
    return None if source is None else (source.file, source.line)


def _source_of(item: Item) -> SourceLine | None:
    return item.moved_to or first_line(item.sources)


def _by_source(*kinds: tuple[Item, ...]) -> tuple[LineChanges, ...]:
    """Count the differences by source line, most first, and those that have no line last."""
    sources = {line_of(item): _source_of(item) for kind in kinds for item in kind}
    counts = [Counter(map(line_of, kind)) for kind in kinds]
    order = sorted(sources, key=lambda line: (line is None, -sum(c[line] for c in counts), line))
    return tuple(LineChanges(sources[line], *(c[line] for c in counts)) for line in order)
