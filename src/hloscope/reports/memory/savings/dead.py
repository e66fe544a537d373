"""What it would save to leave out dead loop state or unused arguments."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.arguments import argument_text
from hloscope.analysis.liveness.causes import DeadCause, DeadCauses, DeadEnd
from hloscope.analysis.position import position_text
from hloscope.analysis.sources import cached_sources
from hloscope.buffers.intervals import BufferInterval
from hloscope.reports.common.phrases import at, pytree_of
from hloscope.reports.common.totals import grouped
from hloscope.reports.dead import dead_causes, dead_end_sources
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import MOST_TRIED, Run, is_carried, largest_first
from hloscope.wording import listing


def dead_arrays(run: Run) -> Iterator[Saving]:
    """Predict the savings of the largest dead arrays in loops, and of each unused pytree."""
    # XLA removes all other dead code, and liveness is the costliest analysis that a saving needs.
    arrays = largest_first(
        each for each in run.what_if.arrays if is_carried(each) or _is_unread(each)
    )
    if not arrays:
        return
    causes = dead_causes(run.analyses)
    owned = grouped(arrays, lambda each: _owner(run, causes, each))
    ends = [each for each in owned if each is not None]
    in_loops = [each for each in ends if each.cause is DeadCause.LOOP_STATE and each.is_updated]
    for end in in_loops[:MOST_TRIED]:
        sources = dead_end_sources(end, cached_sources(run.analyses))
        message = (
            f"A loop writes {end.position.shape.without_layout}{at(sources)}, and nothing needs it."
            " Take it out of the loop's carry."
        )
        size = run.what_if.fall({each: [] for each in owned[end]})
        states = map(position_text, [end.position, *end.loops])
        yield saving(SavingKind.DEAD_LOOP_STATE, size, message, sources, states)
    unused = (each for each in ends if each.cause is DeadCause.ARGUMENT)
    trees = grouped(unused, lambda each: pytree_of(argument_text(each.position)))
    for tree in list(trees.values())[:MOST_TRIED]:
        names = (argument_text(each.position) for each in tree)
        message = f"Nothing needs {listing(names)}. Stop passing {'them' if tree[1:] else 'it'}."
        size = run.what_if.fall({each: [] for end in tree for each in owned[end]})
        positions = (position_text(each.position) for each in tree)
        yield saving(SavingKind.UNUSED_ARGUMENT, size, message, (), positions)


def _is_unread(interval: BufferInterval) -> bool:
    return interval.kind == "argument" and not any(v.uses or v.live_out for v in interval.values)


def _owner(run: Run, causes: DeadCauses, interval: BufferInterval) -> DeadEnd | None:
    """Return the dead end for whose sake alone an interval is held, if there is one."""
    positions = [value.defining_position for value in interval.values]
    if any(run.analyses.liveness().is_live(*each) for each in positions):
        return None
    return next(filter(None, map(causes.dead_end_of, positions)), None)
