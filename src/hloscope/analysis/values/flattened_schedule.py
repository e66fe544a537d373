"""A module's schedule as one sequence, as XLA's `HloLiveRange` flattens it.

Each control-flow callee appears once, just before the first instruction that
runs it; a loop's condition comes before its body. Linear in the instructions.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis import async_chains
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import PARAMETER, CallContext, Flow, Phase
from hloscope.ir.shape import same_tree
from hloscope.ir.walks import control_flow_callees


@final
class _Frame:
    """A computation that is being laid out, and how far that has come."""

    def __init__(self, computation: Computation, start: int, wrapped: Computation | None) -> None:
        self.computation: Final = computation
        self.start: Final = start
        self.wrapped: Final = wrapped  # the innermost async computation around it, or itself
        self.next = computation._first
        self.callees: list[Computation] | None = None  # those of `next` still to come, last first


@final
class FlattenedSchedule:
    """The time of every instruction that the entry runs as a step of its own."""

    def __init__(self, module: Module, sound: bool) -> None:
        self._sound: Final = sound
        self._chains: Final = async_chains.AsyncChains()
        self.sequence: Final[list[Instruction]] = []
        self._id_count: Final = module._instruction_ids
        self._times: list[int] | None = None
        # When each callee takes its first argument.
        self.arrivals: Final[dict[Computation, int]] = {}
        self.spans: Final[dict[Computation, tuple[int, int]]] = {}
        # The instruction that each callee was laid out for.
        self.first_sites: Final[dict[Computation, Instruction]] = {}
        self._wrapped_around: Final[dict[Computation, Computation]] = {}
        self._done_times: Final[dict[Computation, int]] = {}

        frames = [_Frame(module.entry, 0, None)]
        while frames:
            inner = self._advance(frames[-1])
            if inner is None:
                frame = frames.pop()
                self.spans[frame.computation] = (frame.start, len(self.sequence))
                if frame.wrapped is not None:
                    self._wrapped_around[frame.computation] = frame.wrapped
            else:
                frames.append(inner)

    @property
    def times(self) -> list[int]:
        """Each instruction's place in `sequence`, or -1, by its id."""
        if self._times is None:
            times = [-1] * self._id_count
            for time, instruction in enumerate(self.sequence):
                times[instruction._id] = time
            self._times = times
        return self._times

    def busy_until(self, computation: Computation) -> int:
        """The time of the `async-done` that this computation runs ahead of, or -1."""
        wrapped = self._wrapped_around.get(computation)
        return -1 if wrapped is None else self._done_times.get(wrapped, -1)

    def _advance(self, frame: _Frame) -> _Frame | None:
        """Lay out instructions up to the end, or up to a callee that has to come first."""
        instruction = frame.next
        while instruction is not None:
            if instruction._opcode.call_context is CallContext.CONTROL_FLOW:
                frame.next = instruction
                inner = self._next_callee(frame, instruction)
                if inner is not None:
                    return inner
            elif instruction._opcode is PARAMETER and instruction._number == 0:
                self.arrivals[frame.computation] = len(self.sequence)
            self.sequence.append(instruction)
            instruction = instruction._next
        return None

    def _next_callee(self, frame: _Frame, site: Instruction) -> _Frame | None:
        callees = frame.callees
        if callees is None:
            callees = frame.callees = self._callees_last_first(site)
        while callees:
            callee = callees.pop()
            if callee not in self.first_sites:
                self.first_sites[callee] = site
                wrapped = frame.wrapped if site._opcode.phase is Phase.WHOLE else callee
                return _Frame(callee, len(self.sequence), wrapped)
        frame.callees = None
        done = self._chains.wrapped_by(site) if site._opcode.phase is Phase.DONE else None
        if done is not None:
            self._done_times[done] = len(self.sequence)
        return None

    def _callees_last_first(self, site: Instruction) -> list[Computation]:
        if site._opcode.flow is Flow.WHILE:
            return list(control_flow_callees(site))
        if site._opcode.phase is Phase.WHOLE:
            return list(reversed(control_flow_callees(site)))
        wrapped = self._chains.wrapped_by(site)
        if wrapped is None or (self._sound and self._waits(site, wrapped)):
            return []
        return [wrapped]

    def _waits(self, link: Instruction, wrapped: Computation) -> bool:
        """Whether an async chain still lacks an operand or its result, and so cannot run yet."""
        if link._opcode.phase is Phase.DONE:
            return False
        bound = len(link._operands) + self._chains.operand_shift(link)
        has_result = same_tree(link._shape.elements[1], wrapped.root._shape)
        return bound < len(wrapped._parameters) or not has_result
