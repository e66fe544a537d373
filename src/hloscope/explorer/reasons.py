"""The section of the page that says why each position is live or dead, in the words of `why`."""

from __future__ import annotations

from hloscope.analysis.liveness.liveness import chain_forest
from hloscope.explorer.columns import Section, interned
from hloscope.explorer.numbering import Numbering
from hloscope.reports.why import DeadReasons, describe_end, describe_link

_NO_STEP = -1  # how the page's columns of numbers say "none"


def reasons_section(numbering: Numbering) -> Section:
    """Return the chains of the live positions, and the background of the dead ones.

    `first_step` has a row for each position, and `background` one for each of `dead`. The other
    columns have a row for each step of a `ChainForest`. A step's `phrase` says how the `next`
    step depends on it or, at the end of a chain, why it is needed.
    """
    liveness = numbering.analyses.liveness()
    positions, next_steps = chain_forest(liveness)
    numbers = [numbering.position(each.instruction, each.index) for each in positions]
    first_step = [_NO_STEP] * numbering.position_count
    for step in reversed(range(len(positions))):
        first_step[numbers[step]] = step
    reasons = DeadReasons(numbering.analyses)
    dead = liveness.dead_positions()
    return {
        "first_step": first_step,
        "position": numbers,
        "next": [_NO_STEP if step is None else step for step in next_steps],
        "phrase": interned(
            describe_end((position,)) if step is None else describe_link(position, positions[step])
            for position, step in zip(positions, next_steps, strict=True)
        ),
        "dead": [numbering.position(*each) for each in dead],
        "background": interned(map(reasons.background, dead)),
    }
