"""Why each position is live or dead, as `why` says it.

The chains of all live positions share their ends, so they are stored as one forest of
steps, and the size is linear in the module.
"""

from __future__ import annotations

from hloscope.analysis.liveness.liveness import Liveness
from hloscope.analysis.liveness.solver import NO_CAUSE
from hloscope.analysis.position import Position
from hloscope.explorer.columns import Section, interned
from hloscope.explorer.numbering import Numbering
from hloscope.ir.instruction import Instruction
from hloscope.reports.why import DeadReasons, end_of, link_between

_LONGEST_DETOUR = 200


def reasons_section(numbering: Numbering) -> Section:
    """`first_step` is by position, `background` goes with `dead`, and the rest are by step.

    A dead position has no first step. A step's `phrase` says how the `next` depends on it or,
    for the last, why it is needed.
    """
    module = numbering.module
    liveness = numbering.analyses.liveness()
    forest = _Forest(liveness)
    places, nexts = forest.places, forest.nexts
    numbers = [numbering.position(place.instruction, place.index) for place in places]
    first_step = [NO_CAUSE] * numbering.position_count
    for step in reversed(range(len(places))):
        first_step[numbers[step]] = step
    reasons = DeadReasons(numbering.analyses)
    dead = liveness.dead_positions()
    return {
        "first_step": first_step,
        "position": numbers,
        "next": nexts,
        "phrase": interned(
            end_of(module, (place,)) if step == NO_CAUSE else link_between(place, places[step])
            for place, step in zip(places, nexts, strict=True)
        ),
        "dead": [numbering.position(*each) for each in dead],
        "background": interned(map(reasons.background, dead)),
    }


class _Forest:
    """The search's own steps, then copies of those by which a chain crosses a shared callee.

    The search leaves such a callee by one call for everyone. `why_live` leaves by the call
    that it came in by, and the copies are what make the page's chains do the same.
    """

    def __init__(self, liveness: Liveness) -> None:
        self._liveness = liveness
        trail = liveness._breadth_first_trail()
        self._causes = trail.causes
        self.places = [Position(each, each.shape.indices[node]) for each, node in trail.positions]
        self.nexts = list(trail.causes)
        shared = {each for each in liveness.module.computations if len(each.call_sites) > 1}
        for step, cause in enumerate(self._causes):
            inside = trail.positions[cause][0].parent
            if inside in shared and inside is not trail.positions[step][0].parent:
                self._reroute(step)

    def _reroute(self, start: int) -> None:
        *inside, back = self._detour(start)
        if [self._causes[step] for step in (start, *inside)] == [*inside, back]:
            return
        last = start
        for step in inside:
            self.nexts[last] = len(self.places)
            last = len(self.places)
            self.places.append(self.places[step])
            self.nexts.append(NO_CAUSE)
        self.nexts[last] = back

    def _detour(self, step: int) -> list[int]:
        """The steps after this one, up to the first that is back in its caller."""
        entered: list[tuple[Instruction, int]] = []
        steps: list[int] = []
        while not steps or (entered and step != NO_CAUSE and len(steps) < _LONGEST_DETOUR):
            step = self._liveness._next_step(step, entered)
            steps.append(step)
        return steps
