"""`cost`: what one execution computes and moves, and which lines that is owed to.

The time is linear in the module, with the calls of shared computations inlined up to a bound.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping

from hloscope.analysis.cache import Analyses
from hloscope.analysis.collectives.find import collectives_in
from hloscope.analysis.cost.attribution import BACKWARD, RECOMPUTED, CostAttribution, Place
from hloscope.analysis.cost.contexts import Context
from hloscope.analysis.sources import SourceLine, cached_sources
from hloscope.analysis.target import target_of
from hloscope.collector import collector_paused
from hloscope.errors import warn
from hloscope.formats.ownership import Packages
from hloscope.frameworks import is_backward
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Phase
from hloscope.reports.common.device import cached_device
from hloscope.reports.common.groups import Grouper, Members
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.surroundings import with_surroundings
from hloscope.reports.cost import chips
from hloscope.reports.cost.compiling import compiling
from hloscope.reports.cost.groupings import GROUPINGS
from hloscope.reports.cost.model import Caveat, Chip, CostGroup, CostReport, InstructionCost
from hloscope.reports.cost.tally import Tally, total_of
from hloscope.wording import percent

_LONGEST_LIST = 100
_NOTABLE_SHARE = 0.05


def cost(
    source: object,
    *,
    chip: str | None = None,
    flops_per_second: str | float | None = None,
    bytes_per_second: str | float | None = None,
    module: str | int | None = None,
    stage: str | int | None = None,
    own: Packages = (),
) -> CostReport:
    """Count the FLOPs and bytes of one execution, and say what makes compiling slow.

    The least time needs a chip. That is the one that the dump names, or `chip`, such as `"h100"`
    or `"v5e"`, or one with the two rates given, such as `"989T"` and `"3.35TB"`.
    `own` names installed packages that count as the user's code.
    """
    chosen = chips.chosen_chip(chip, flops_per_second, bytes_per_second)
    analyses = analyses_of(source, module, stage, own)
    with collector_paused():
        report = _report(analyses, chosen or _chip_of_dump(analyses))
    return with_surroundings(marked(report, analyses.module), analyses.module)


def costliest_lines(analyses: Analyses) -> tuple[SourceLine, ...]:
    """Return the few lines that have the most FLOPs."""
    ledger = _Ledger(analyses.get(CostAttribution), None)
    return ledger.grouper.heaviest_lines(ledger.places)


def _chip_of_dump(analyses: Analyses) -> Chip | None:
    name = cached_device(analyses).name
    chip = name and chips.chip_of_device(name)
    if name and not chip:
        warn(f"the rates of the {name} are not known; give its FLOPs and its bytes per second")
    return chip or None


def _report(analyses: Analyses, chip: Chip | None) -> CostReport:
    ledger, target = _Ledger(analyses.get(CostAttribution), chip), target_of(analyses)
    costs = ledger.attribution.costs
    total = total_of(ledger.places.values())
    least_seconds, bound = total.roofline(chip)
    recomputed = sum(t.flops for place, t in ledger.places.items() if place.direction == RECOMPUTED)
    return CostReport(
        module=analyses.module.name,
        flops=costs.total.flops,
        transcendentals=costs.total.transcendentals,
        bytes_accessed=costs.total.bytes_accessed,
        is_lower_bound=bool(costs.uncounted) or analyses.module.is_partial,
        is_partitioned=bool(target.is_partitioned),
        is_optimized=bool(target.is_optimized),
        recomputed_share=recomputed / max(total.flops, 1),
        chip=chip,
        least_seconds=least_seconds,
        bound=bound,
        by_source=ledger.groups("source"),
        by_function=ledger.groups("function"),
        by_scope=ledger.groups("scope"),
        by_type=ledger.groups("type"),
        by_direction=ledger.groups("direction"),
        instructions=ledger.costliest(),
        uncounted=_caveats(analyses, costs.uncounted),
        estimated=_caveats(analyses, costs.estimated),
        notes=tuple(_notes(analyses, ledger, total)),
        compiling=compiling(analyses),
        by_stack=ledger.groups("stack"),
    )


class _Ledger:
    """The work of one execution, by place and by instruction."""

    def __init__(self, attribution: CostAttribution, chip: Chip | None) -> None:
        self.attribution = attribution
        self.chip = chip
        self.places: dict[Place, Tally] = defaultdict(Tally)
        self._instructions: dict[Instruction, Tally] = defaultdict(Tally)
        for instruction, contexts in attribution.work():
            for context, runs in contexts.items():
                self._enter(instruction, context, runs)
        self.grouper = Grouper(self.places, lambda places: self._total(places).weight(chip))

    def _enter(self, instruction: Instruction, context: Context, runs: int) -> None:
        """Each place inside a fusion gets the time of its arithmetic, and the main one the rest."""
        size = runs * self.attribution.costs.of(instruction).bytes_accessed
        shares = [
            (place, Tally(runs * flops, runs * transcendentals))
            for place, flops, transcendentals in self.attribution.shares(instruction, context)
        ]
        shares.append((self.attribution.main_place(instruction, context), Tally(0, 0, size)))
        chip = self.chip
        if chip is not None and not context.is_async and instruction.opcode.phase is Phase.WHOLE:
            times = [t.flops / chips.flops_per_second(chip, p.element_type) for p, t in shares]
            times[-1] = waiting = max(size / chip.bytes_per_second - sum(times), 0)
            for (_, tally), seconds in zip(shares, times, strict=True):
                if waiting:
                    tally.memory_seconds = seconds
                else:
                    tally.arithmetic_seconds = seconds
        for place, tally in shares:
            self.places[place].add(tally)
            self._instructions[instruction].add(tally)

    def groups(self, by: str) -> tuple[CostGroup, ...]:
        """Return the groups of one kind, costliest first."""
        return tuple(map(self._group, GROUPINGS[by](self.grouper)))

    def _total(self, places: list[Place]) -> Tally:
        return total_of(map(self.places.__getitem__, places))

    def _group(self, members: Members[Place]) -> CostGroup:
        name, places, sources, depth = members
        total = self._total(places)
        flops = {place: self.places[place].flops for place in places}
        least_seconds, bound = total.roofline(self.chip)
        return CostGroup(
            name=name,
            flops=total.flops,
            transcendentals=total.transcendentals,
            bytes_accessed=total.bytes_accessed,
            backward_flops=sum(flops[place] for place in places if _is_backward(place)),
            recomputed_flops=sum(flops[each] for each in places if each.direction == RECOMPUTED),
            least_seconds=least_seconds,
            bound=bound,
            sources=sources,
            depth=depth,
        )

    def costliest(self) -> tuple[InstructionCost, ...]:
        """Return the first few instructions."""
        items = self._instructions.items()
        first = heapq.nsmallest(_LONGEST_LIST, items, key=lambda each: each[1].weight(self.chip))
        return tuple(self._record(*each) for each in first)

    def _record(self, instruction: Instruction, tally: Tally) -> InstructionCost:
        contexts = self.attribution.contexts.of[instruction.parent]
        place = self.attribution.main_place(instruction, max(contexts, key=contexts.__getitem__))
        least_seconds, bound = tally.roofline(self.chip)
        return InstructionCost(
            name=instruction.name,
            opcode=instruction.opcode.name,
            runs=sum(contexts.values()),
            flops=tally.flops,
            transcendentals=tally.transcendentals,
            bytes_accessed=tally.bytes_accessed,
            least_seconds=least_seconds,
            bound=bound,
            sources=self.attribution.sources(instruction, place),
            is_source_inferred=place.is_inferred,
        )


def _is_backward(place: Place) -> bool:
    return place.direction == BACKWARD or (
        place.direction == RECOMPUTED and is_backward(place.scope)
    )


def _caveats(analyses: Analyses, reasons: Mapping[Instruction, str]) -> tuple[Caveat, ...]:
    sources = cached_sources(analyses)
    return tuple(Caveat(each.name, reason, sources(each)) for each, reason in reasons.items())


def _notes(analyses: Analyses, ledger: _Ledger, total: Tally) -> Iterator[str]:
    target = target_of(analyses)
    if not target.is_partitioned:
        yield "The module is not partitioned yet, so the figures are not those of one device."
    if not target.is_optimized:
        times = " and the times" if ledger.chip else ""
        yield f"The module may not be compiled yet, and fusion lowers the bytes{times} by far."
    if ledger.chip and collectives_in(analyses):
        yield "The least time leaves out what collectives spend on the links between devices."
    guessed = total_of(t for place, t in ledger.places.items() if place.is_inferred and place.line)
    pairs = (guessed.flops, total.flops), (guessed.bytes_accessed, total.bytes_accessed)
    if any(part > _NOTABLE_SHARE * whole for part, whole in pairs):
        yield (
            f"{percent(*pairs[0])} of the FLOPs and {percent(*pairs[1])} of the bytes have no line"
            " of their own, and are put on the nearest."
        )
    if ledger.attribution.contexts.are_merged:
        yield "There are too many chains of calls to follow, so some work is put on no caller."
