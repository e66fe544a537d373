"""Recognizes the forms in which XLA's `MemorySpaceAssignment` fetches an array into a TPU's VMEM.

>>> from hloscope.analysis.prefetches import prefetches_for_next_run
>>> module = hloscope.loads('''
... ENTRY main {
...   w = f32[8] parameter(0)
...   fetch = (f32[8]{0:S(1)}, f32[8], u32[]) copy-start(w), cross_program_prefetch_index=0
...   near = f32[8]{0:S(1)} copy-done(fetch)
...   ROOT y = f32[8] negate(near)
...   again = (f32[8]{0:S(1)}, f32[8], u32[]) copy-start(w)
...   kept = f32[8]{0:S(1)} copy-done(again)
... }''')
>>> [each.name for each in prefetches_for_next_run(module.entry)]
['kept']

A plain prefetch is a `copy-start` and its `copy-done`. A sliced one is an asynchronous `slice`
for each part of the array, and the custom call `ConcatBitcast`, which views the parts as one.
"""

from __future__ import annotations

from typing import Final

from hloscope.analysis.position import Position
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import (
    ASYNC_DONE,
    ASYNC_START,
    BITCAST,
    COPY_DONE,
    COPY_START,
    CUSTOM_CALL,
    SLICE,
)
from hloscope.ir.walks import operands_of

CONCAT_BITCAST: Final = "ConcatBitcast"
"""The target of the custom call that views the slices of a prefetch as one array."""


def sliced_array(join: Instruction) -> Instruction | None:
    """Return the array that a sliced prefetch fetches, or `None` if this does not end one."""
    if join.opcode is not CUSTOM_CALL or join.custom_call_target != CONCAT_BITCAST:
        return None
    arrays = {_sliced_by(done) for done in operands_of(join)}
    return arrays.pop() if len(arrays) == 1 else None


def _sliced_by(done: Instruction) -> Instruction | None:
    if done.opcode is not ASYNC_DONE or not done.operand_count:
        return None
    start = done.operand(0)
    if start.opcode is not ASYNC_START or start.operand_count != 1:
        return None
    wrapped = start.called_computations[0].root
    return start.operand(0) if wrapped.opcode is SLICE else None


def is_cross_program(start: Instruction) -> bool:
    """Whether a `copy-start` fetches an argument that then stays in VMEM from run to run."""
    return "cross_program_prefetch_index" in start.attributes


def prefetches_for_next_run(entry: Computation) -> list[Instruction]:
    """Return the `copy-done`s that leave an argument in VMEM, where the next run expects it.

    Such an argument has a cross-program prefetch. If its place in VMEM is needed meanwhile,
    XLA fetches it again at the end, and nothing in this run reads the result.
    """
    dones = [each for each in entry.instructions if each.opcode is COPY_DONE]
    starts = {done: done.operand(0) for done in dones if done.operand(0).opcode is COPY_START}
    kept = {_viewed(start.operand(0)) for start in starts.values() if is_cross_program(start)}
    return [
        done
        for done, start in starts.items()
        if not done.user_count and _viewed(start.operand(0)) in kept
    ]


def _viewed(view: Instruction) -> Position:
    """Return the position behind any bitcasts and `get-tuple-element`s."""
    steps: list[int] = []
    while True:
        element = view.tuple_index
        if element is not None:
            steps.append(element)
        elif view.opcode is not BITCAST:
            return Position(view, tuple(reversed(steps)))
        view = view.operand(0)
