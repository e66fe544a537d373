"""A module's schedule as one sequence of instructions: XLA's `HloLiveRange::FlattenSchedule`.

>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... callee {
...   p = f32[8] parameter(0)
...   ROOT negated = f32[8] negate(p)
... }
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[8] call(x), to_apply=callee
... }''')
>>> [instruction.name for instruction in hloscope.LiveRanges(module).sequence]
['x', 'p', 'negated', 'y']

An instruction's *time* is its index in the sequence. Each computation that is called as control
flow appears once, just before the first instruction that calls it, and a loop's condition comes
before its body. Fusion bodies and other embedded computations do not appear. The cost is
linear in the instructions.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis import async_chains
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import PARAMETER, WHILE, CallContext, Phase
from hloscope.ir.shape import same_tree
from hloscope.ir.walks import control_flow_callees

NO_TIME: Final = -1
"""Stands for a missing time in tables of ints. It is earlier than every real time."""


@final
class _Cursor:
    """A computation that is being added to the sequence, and how far that has come."""

    def __init__(self, computation: Computation, start: int, wrapped: Computation | None) -> None:
        self.computation: Final = computation
        self.start: Final = start
        # The innermost computation wrapped by an `async-start` that is this one or calls it.
        self.wrapped: Final = wrapped
        self.next = computation._first
        # The callees of `next` that are still to be placed, last first, once it has been reached.
        self.callees: list[Computation] | None = None


@final
class FlattenedSchedule:
    """The sequence of all instructions that the entry computation runs as steps of their own."""

    def __init__(self, module: Module, sound: bool) -> None:
        self._sound: Final = sound
        self._chains: Final = async_chains.AsyncChains()
        self.sequence: Final[list[Instruction]] = []
        self._id_count: Final = module._instruction_ids
        self._times: list[int] | None = None
        # The time of each computation's parameter 0.
        self.parameter_times: Final[dict[Computation, int]] = {}
        # Each computation's first time, and one past its last.
        self.spans: Final[dict[Computation, tuple[int, int]]] = {}
        # The call site before which each callee was placed.
        self.first_sites: Final[dict[Computation, Instruction]] = {}
        self._async_around: Final[dict[Computation, Computation]] = {}
        self._done_times: Final[dict[Computation, int]] = {}

        cursors = [_Cursor(module.entry, 0, None)]
        while cursors:
            inner = self._advance(cursors[-1])
            if inner is None:
                cursor = cursors.pop()
                self.spans[cursor.computation] = (cursor.start, len(self.sequence))
                if cursor.wrapped is not None:
                    self._async_around[cursor.computation] = cursor.wrapped
            else:
                cursors.append(inner)

    @property
    def times(self) -> list[int]:
        """The time of each instruction, or `NO_TIME`, by its id. It is built on first use."""
        if self._times is None:
            times = [NO_TIME] * self._id_count
            for time, instruction in enumerate(self.sequence):
                times[instruction._id] = time
            self._times = times
        return self._times

    def async_done_time(self, computation: Computation) -> int:
        """Return the time of the `async-done` that waits for `computation`, or `NO_TIME`."""
        wrapped = self._async_around.get(computation)
        if wrapped is None:
            return NO_TIME
        return self._done_times.get(wrapped, NO_TIME)

    def _advance(self, cursor: _Cursor) -> _Cursor | None:
        """Append instructions until the computation ends or a callee must come first.

        Return a cursor for that callee, or `None` at the end.
        """
        instruction = cursor.next
        while instruction is not None:
            if instruction._opcode.call_context is CallContext.CONTROL_FLOW:
                cursor.next = instruction
                inner = self._next_callee(cursor, instruction)
                if inner is not None:
                    return inner
            elif instruction._opcode is PARAMETER and instruction._number == 0:
                self.parameter_times[cursor.computation] = len(self.sequence)
            self.sequence.append(instruction)
            instruction = instruction._next
        return None

    def _next_callee(self, cursor: _Cursor, site: Instruction) -> _Cursor | None:
        """Return a cursor for the next callee of `site` that is not in the sequence yet, if any."""
        callees = cursor.callees
        if callees is None:
            callees = cursor.callees = self._callees_last_first(site)
        while callees:
            callee = callees.pop()
            if callee not in self.first_sites:
                self.first_sites[callee] = site
                wrapped = cursor.wrapped if site._opcode.phase is Phase.WHOLE else callee
                return _Cursor(callee, len(self.sequence), wrapped)
        cursor.callees = None
        done = self._chains.wrapped_by(site) if site._opcode.phase is Phase.DONE else None
        if done is not None:
            self._done_times[done] = len(self.sequence)
        return None

    def _callees_last_first(self, site: Instruction) -> list[Computation]:
        if site._opcode is WHILE:
            return [site.while_body, site.while_condition]
        if site._opcode.phase is Phase.WHOLE:
            return list(reversed(control_flow_callees(site)))
        wrapped = self._chains.wrapped_by(site)
        if wrapped is None or (self._sound and self._is_incomplete(site, wrapped)):
            return []
        return [wrapped]

    def _is_incomplete(self, link: Instruction, wrapped: Computation) -> bool:
        """Return whether an async chain still lacks an operand or its result, so cannot run yet."""
        if link._opcode.phase is Phase.DONE:
            return False
        bound_count = len(link._operands) + self._chains.operand_shift(link)
        has_result = same_tree(link._shape.elements[1], wrapped.root._shape)
        return bound_count < len(wrapped._parameters) or not has_result
