"""What it would save to store arguments in the order into which XLA now copies them."""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.arguments import argument_text
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.provenance import VIEWS, passes_on
from hloscope.buffers.layout_copies import layout_copies
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.reordering import reordering_text
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import Run
from hloscope.wording import listing


def layouts(run: Run) -> Iterator[Saving]:
    """Predict the saving of doing without the reordered copies that the peak holds.

    A copy saves nothing if the program also reads its argument as it is.
    """
    copies = [each for each in layout_copies(run.footprint) if _is_only_copied(run, each.argument)]
    if copies:
        names = dict.fromkeys(argument_text(each.argument) for each in copies)
        message = (
            f"The peak holds {listing(names)} again in another layout. Store"
            f" {'each' if len(names) > 1 else 'it'} with its dimensions in the order of its copy:"
            f" {reordering_text(copies[0])}."
        )
        arrays = [each.interval for each in copies]
        size = run.what_if.fall({each: [] for each in arrays})
        positions = (position_text(each.copy) for each in copies)
        yield saving(SavingKind.LAYOUT, size, message, run.lines(arrays), positions)


def _is_only_copied(run: Run, argument: Position) -> bool:
    steps = {step for each in run.what_if.holding(argument) for _, step in run.readers(each)}
    return sum(not passes_on(each.opcode, VIEWS) for each in steps) == 1
