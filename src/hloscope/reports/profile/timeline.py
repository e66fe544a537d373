"""Divides a device's time among compute, collectives, copies and idleness."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import sub

from hloscope.analysis.async_chains import links_from
from hloscope.analysis.cache import Analyses
from hloscope.analysis.collectives.find import collectives_in
from hloscope.analysis.copies.find import copies_in, prefetch_parts
from hloscope.analysis.cost.analysis import cost_analysis_of
from hloscope.analysis.cost.libraries.table import is_product
from hloscope.formats.xspace.activity import Events
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, COPY, COPY_DONE, COPY_START, FUSION
from hloscope.ir.walks import (
    control_flow_callees,
    enclosing_fusion,
    fusion_bodies_inside_out,
    with_all_callers,
)
from hloscope.reports.profile.join import Joined
from hloscope.reports.profile.model import Category

_COPY_KERNEL = re.compile(r"memcpy|copyBuffer", re.IGNORECASE)
_COLLECTIVE_KERNEL = re.compile(r"[nr]ccl", re.IGNORECASE)


class Categories:
    """Says what kind of work each instruction of a module is, as the other reports see it."""

    def __init__(self, analyses: Analyses, timed: Iterable[Instruction]) -> None:
        self._with_events = with_all_callers(each.parent for each in timed)
        self._known: dict[Instruction, Category] = dict.fromkeys(prefetch_parts(analyses), "copy")
        costs = cost_analysis_of(analyses)
        for copy in copies_in(analyses):
            if not costs.of(copy.site).flops:
                self._known[copy.site] = "copy"
        self.flights: list[tuple[Instruction, Instruction]] = []
        for each in collectives_in(analyses):
            start, done = each.start, each.done
            links = links_from(start) if start and start.opcode is ASYNC_START else []
            parts = each.instruction, enclosing_fusion(each.instruction), start, done, *links
            self._known |= {part: "collective" for part in parts if part and not _multiplies(part)}
            if start and done:
                self.flights.append((start, done))

    def of(self, instruction: Instruction) -> Category:
        """Return the category. A loop that was compiled into one kernel is itself what computes."""
        if instruction in self._known:
            return self._known[instruction]
        if instruction.opcode in (COPY, COPY_START, COPY_DONE):
            return "copy"
        return "compute" if self.is_whole(instruction) else "control-flow"

    def is_whole(self, instruction: Instruction) -> bool:
        """Return whether an instruction's events stand for all that it calls, which has none."""
        return self._with_events.isdisjoint(control_flow_callees(instruction))


def _multiplies(part: Instruction) -> bool:
    """A TPU may fuse a collective with a product, and the time is then the product's."""
    bodies = fusion_bodies_inside_out(part.fused_computation, ()) if part.opcode is FUSION else []
    return any(is_product(each) for body in bodies for each in body.instructions)


def divide_time(joined: Joined, categories: Categories) -> list[int]:
    """Return the fields of a `Timeline` for one device, in picoseconds."""
    own = [events for found in joined.matched.values() for events in found]
    own += (events for each, events in joined.unmatched.items() if each.program)
    first, last = min(min(each.starts) for each in own), max(max(each.ends) for each in own)
    kinds: dict[str, list[Events]] = {"compute": [], "collective": [], "copy": [], "other": []}
    for instruction, found in joined.matched.items():
        kinds.get(categories.of(instruction), kinds["other"]).extend(found)
    kinds["collective"] += _flights(joined, categories)
    kinds["other"] += (_clipped(each, first, last) for each in joined.others)
    for operation, events in joined.unmatched.items():
        is_copy = _COPY_KERNEL.search(operation.kernel)
        is_collective = _COLLECTIVE_KERNEL.search(operation.kernel)
        kind = "copy" if is_copy else "collective" if is_collective else "other"
        kinds[kind].append(_clipped(events, first, last))
    computing, with_collectives, with_copies, busy = _growing_unions(kinds.values())
    (collectives,), (copies,) = (_growing_unions([kinds[each]]) for each in ("collective", "copy"))
    return [
        last - first,
        computing,
        collectives,
        with_collectives - computing,
        copies,
        with_copies - with_collectives,
        busy - with_copies,
        last - first - busy,
    ]


def _flights(joined: Joined, categories: Categories) -> Iterator[Events]:
    """Yield the times from each start to its done. On a TPU only those two have events."""
    for start, done in categories.flights:
        if start in joined.matched and done in joined.matched:
            ends = sorted(end for events in joined.matched[done] for end in events.ends)
            begun = [t for events in joined.matched[start] for t in events.starts if t <= ends[-1]]
            yield Events(begun, [ends[bisect_left(ends, time)] for time in begun])


def _clipped(events: Events, first: int, last: int) -> Events:
    starts, ends = (
        [min(max(t, first), last) for t in each] for each in (events.starts, events.ends)
    )
    return Events(starts, ends)


def _growing_unions(groups: Iterable[list[Events]]) -> Iterator[int]:
    """Yield the time that the first group covers, then the first two together, and so on.

    With starts and ends each sorted, nothing runs between an end and a later next start.
    """
    starts: list[int] = []
    ends: list[int] = []
    covered = 0
    for group in groups:
        for events in group:
            starts += events.starts
            ends += events.ends
        if group and starts:
            starts.sort()
            ends.sort()
            covered = (
                ends[-1] - starts[0] - sum(gap for gap in map(sub, starts[1:], ends) if gap > 0)
            )
        yield covered
