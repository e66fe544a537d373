"""Which instructions of a computation depend on which: XLA's `HloReachabilityMap`.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   left = f32[8] sine(x)
...   right = f32[8] cosine(x)
...   ROOT y = f32[8] add(left, right)
... }''')
>>> x, left, right, y = module.entry.instructions
>>> reachability = hloscope.Reachability(module.entry)
>>> reachability.is_reachable(x, y), reachability.is_reachable(left, right)
(True, False)

XLA keeps a bit for each pair of instructions. This keeps a `PathIndex`, which does so only for a
small computation, and so takes time and memory linear in the instructions and their operands.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from hloscope.analysis.base import Analysis
from hloscope.analysis.graphs.edges import Edges
from hloscope.analysis.graphs.paths import PathIndex
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.editing import ordering
from hloscope.ir.editing.expect import Mistake
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import prerequisites


@final
class Reachability(Analysis):
    """The dependencies within one computation, through operands and control edges."""

    def __init__(self, computation: Computation | Mistake) -> None:
        computation = _checked(computation)
        super().__init__(computation.module)
        self._computation: Final = computation
        ranks = vec[i64](capacity=computation._size)
        edges = Edges(computation._size)
        instruction = computation._first
        while instruction is not None:
            for needed in prerequisites(instruction):
                edges.add(ordering.place_of(needed, ranks))
            edges.end_node(len(ranks))
            ranks = append(ranks, instruction._rank)
            instruction = instruction._next
        self._ranks: Final = ranks
        self._paths: Final = PathIndex(edges)

    def is_reachable(self, a: Instruction | Mistake, b: Instruction | Mistake) -> bool:
        """Return whether `b` is `a` or depends on it, however indirectly.

        Both must be in the computation. It usually takes constant time, and at worst visits
        the instructions that stand between the two.
        """
        self._check_fresh()
        return self._paths.exists(self._number(a), self._number(b))

    def _number(self, given: object) -> i64:
        instruction = require_instruction(given)
        parent = instruction.parent
        if parent is not self._computation:
            self._computation_id(parent)
            raise HloError(
                f"%{instruction._name} is in %{parent._name}, not in %{self._computation._name}. "
                "An Ordering compares instructions of different computations."
            )
        return ordering.place_of(instruction, self._ranks)


def _checked(computation: object) -> Computation:
    if not isinstance(computation, Computation):
        raise HloError(
            "Reachability takes a Computation, such as module.entry, "
            f"not {type(computation).__name__}"
        )
    return computation


def require_instruction(value: object) -> Instruction:
    """Return `value`, which must be an instruction and not, say, the name of one."""
    if not isinstance(value, Instruction):
        raise HloError(
            f"expected an Instruction, from module.instruction(name), not {type(value).__name__}"
        )
    return value
