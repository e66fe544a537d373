"""Recognizes the loops that are inside JAX's own functions, such as that of its random numbers.

JAX records no frames of its own. So all that is in such a loop has the one frame of the call that
leads to it, whereas the body of a user's loop is a function with its own frames.
"""

from __future__ import annotations

from functools import cache

from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import cached_sources
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.source import Frame
from hloscope.ir.walks import callees_first, instructions_in, op_name_of


class LibraryLoops:
    """Answers for the loops of a JAX module, and reads each computation at most once."""

    def __init__(self, analyses: Analyses) -> None:
        self._lines = cached_sources(analyses)
        self._frames: dict[Computation, set[Frame]] = {}  # two at most, since more tell no more
        self._computing: set[Computation] = set()
        self.is_jaxs = cache(self._is_jaxs)

    def _is_jaxs(self, loop: Instruction) -> bool:
        """Whether a loop computes on arrays, and none of that comes from a body of the user's."""
        own = set(loop.source.stack[:1]) if loop.source else set()
        if not self._lines(loop) or not all(frame.column for frame in own):
            return False  # A line alone does not tell a call from a lambda that it is given.
        callees = loop.called_computations
        for computation in callees_first(callees, self._frames):
            self._read(computation)
        return callees[0] in self._computing and all(self._frames[c] <= own for c in callees)

    def _read(self, computation: Computation) -> None:
        frames: set[Frame] = set()
        for each in instructions_in(computation):
            callees = each.called_computations
            frames.update(each.source.stack[:1] if each.source else ())
            frames.update(*(self._frames[callee] for callee in callees))
            computes = each.opcode.is_elementwise and each.shape.rank and op_name_of(each)
            if computes or not self._computing.isdisjoint(callees):
                self._computing.add(computation)
        self._frames[computation] = set(sorted(frames)[:2])
