"""Counts a module's opcodes and finds the instructions that make its arrays, in one pass."""

# ruff: noqa: C419, SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CallContext, Flow, Opcode, Phase


@final
class Census:
    """`array_definitions` are the entry's parameters and what computes outside fusions, largest first."""

    def __init__(self, module: Module) -> None:
        by_name: dict[str, list[Instruction]] = {}
        by_size: dict[int, list[Instruction]] = {}
        for computation in module._computations:
            is_inside = any(
                [s._opcode.call_context is CallContext.EMBEDDED for s in computation._caller_sites]
            )
            instruction = computation._first
            while instruction is not None:
                by_name.setdefault(instruction._opcode.name, []).append(instruction)
                if not is_inside and _makes_array(instruction, computation is module._entry):
                    by_size.setdefault(instruction._shape.bytes, []).append(instruction)
                instruction = instruction._next
        self.opcodes: Final[dict[Opcode, int]] = {
            alike[0]._opcode: len(alike) for alike in by_name.values()
        }
        self.array_definitions: Final = [
            each for n in sorted(by_size, reverse=True) for each in by_size[n]
        ]


def _makes_array(instruction: Instruction, is_in_entry: bool) -> bool:
    flow = instruction._opcode.flow
    if flow is Flow.PARAMETER:
        return is_in_entry
    is_work = flow is Flow.COMPUTE or flow is Flow.FUSION or flow is Flow.COPY
    return is_work and instruction._opcode.phase is not Phase.START
