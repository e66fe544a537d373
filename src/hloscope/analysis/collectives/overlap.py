"""Which instructions do work while an asynchronous collective is in flight.

>>> from hloscope.analysis.collectives.overlap import Overlap
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[4] parameter(0)
...   start = (f32[4], f32[8]) all-gather-start(x), dimensions={0}, replica_groups={{0,1}}
...   view = f32[2,2] bitcast(x)
...   work = f32[2,2] negate(view)
...   ROOT done = f32[8] all-gather-done(start)
... }''')
>>> first, count = Overlap().between(module.instruction("start"), module.entry.root, limit=10)
>>> [each.name for each in first], count
(['work'], 1)

A computation is scanned once. After that a question costs two binary searches and its answer.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from hloscope.analysis.collectives.custom_calls import DONE_TARGETS
from hloscope.analysis.prefetches import CONCAT_BITCAST
from hloscope.analysis.provenance import NO_WORK, passes_on
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, ASYNC_UPDATE, CONSTANT, CUSTOM_CALL, PARAMETER
from hloscope.ir.walks import module_order

# Custom calls that only wait, reserve memory, or view several slices as one array.
_IDLE_TARGETS = DONE_TARGETS | {"AllocateBuffer", CONCAT_BITCAST}


class Overlap:
    """Finds the work between a start and its done, in a module that is not being edited."""

    def __init__(self) -> None:
        self._working: dict[Computation, list[Instruction]] = {}

    def between(
        self, start: Instruction, done: Instruction, *, limit: int
    ) -> tuple[list[Instruction], int]:
        """Return up to `limit` of the instructions that work in between, and how many there are."""
        computation = start.parent
        if computation not in self._working:
            self._working[computation] = list(filter(_does_work, computation.instructions))
        working = self._working[computation]
        first = bisect_right(working, module_order(start), key=module_order)
        end = bisect_left(working, module_order(done), key=module_order)
        return working[first : min(end, first + limit)], end - first


def _does_work(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    if opcode is CUSTOM_CALL:
        return instruction.custom_call_target not in _IDLE_TARGETS
    if opcode is ASYNC_START and not instruction.operand_count:  # which may be still to come
        return not instruction.called_computations[0].parameters
    if opcode is ASYNC_UPDATE:
        return instruction.operand_count > 1
    is_given = opcode is PARAMETER or opcode is CONSTANT
    return not (is_given or passes_on(opcode, NO_WORK))
