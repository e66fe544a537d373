"""The section of the page that says why each position is live or dead, in the words of `why`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from hloscope.analysis.liveness.edges import follow_values
from hloscope.analysis.liveness.liveness import chain_forest
from hloscope.analysis.position import Position
from hloscope.explorer.columns import Section, interned, ragged
from hloscope.explorer.numbering import Numbering
from hloscope.reports.why import NOT_READ, READ_IN_VAIN, DeadReasons, describe_end, describe_link

_NO_STEP: Final = -1  # how the page's columns of numbers say "none"


def reasons_section(numbering: Numbering) -> Section:
    """Return the chains of the live positions, and the background of the dead ones.

    `first_step` has a row for each position, and `background` one for each of `dead`. The other
    columns have a row for each step of a `ChainForest`. A step's `phrase` says how the `next`
    step depends on it or, at the end of a chain, why it is needed. `verdicts` are what is said of
    a dead position without readers, and of one with some.
    """
    liveness = numbering.analyses.liveness()
    positions, next_steps = chain_forest(liveness)
    numbers = [numbering.position(each.instruction, each.index) for each in positions]
    first_step = [_NO_STEP] * numbering.position_count
    for step in range(len(positions) - 1, -1, -1):
        first_step[numbers[step]] = step
    reasons = DeadReasons(numbering.analyses)
    dead = liveness.dead_positions()
    return {
        "first_step": first_step,
        "position": numbers,
        "next": [_NO_STEP if step is None else step for step in next_steps],
        "phrase": interned(
            [
                describe_end((positions[number],))
                if step is None
                else describe_link(positions[number], positions[step])
                for number, step in enumerate(next_steps)
            ]
        ),
        "dead": [numbering.position(*each) for each in dead],
        "background": interned(map(reasons.background, dead)),
        "verdicts": [NOT_READ, READ_IN_VAIN],
        "passing": _passing(numbering, dead, reasons),
    }


def _passing(numbering: Numbering, dead: Sequence[Position], reasons: DeadReasons) -> Section:
    """Return the graph in which `readers_of` searches, as far as dead values get.

    The readers themselves would be quadratic on a chain. Each `position` passes its value to the
    `next` ones, and has some `readers`. Each `reader` has a reason `why` it does not count.
    """
    steps = follow_values(dead, numbering.analyses.liveness())
    distinct = dict.fromkeys(reader for step in steps for reader in step.readers)
    return {
        "position": [numbering.position(*step.position) for step in steps],
        "next": ragged([[numbering.position(*each) for each in step.passed_to] for step in steps]),
        "readers": ragged([[numbering.row(each) for each in step.readers] for step in steps]),
        "reader": [numbering.row(each) for each in distinct],
        "why": interned(map(reasons.why_unneeded, distinct)),
    }
