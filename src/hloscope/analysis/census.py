"""Counts a module's opcodes and finds the instructions that define its arrays, in one pass.

>>> from hloscope.analysis.census import Census
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   wide = f32[4,8] broadcast(x), dimensions={1}
...   ROOT both = (f32[8], f32[4,8]) tuple(x, wide)
... }''')
>>> [each.name for each in Census(module).array_definitions]
['wide', 'x']
"""

# ruff: noqa: C419, SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.provenance import writes_result
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import PARAMETER, CallContext, Opcode, Phase


@final
class Census:
    """The counts behind a module's summary.

    `opcodes` gives the number of instructions with each opcode. `array_definitions` lists the
    entry's parameters and the instructions that compute a result, largest first. It leaves out
    embedded computations such as fusion bodies, whose results need no memory of their own.
    """

    def __init__(self, module: Module) -> None:
        # Keyed by name, since a string hashes without a call to `Opcode.__hash__`.
        by_name: dict[str, list[Instruction]] = {}
        by_size: dict[int, list[Instruction]] = {}
        for computation in module._computations:
            is_embedded = any(
                [s._opcode.call_context is CallContext.EMBEDDED for s in computation._caller_sites]
            )
            instruction = computation._first
            while instruction is not None:
                by_name.setdefault(instruction._opcode.name, []).append(instruction)
                if not is_embedded and _defines_array(instruction, computation is module._entry):
                    by_size.setdefault(instruction._shape.bytes, []).append(instruction)
                instruction = instruction._next
        self.opcodes: Final[dict[Opcode, int]] = {
            alike[0]._opcode: len(alike) for alike in by_name.values()
        }
        self.array_definitions: Final = [
            each for n in sorted(by_size, reverse=True) for each in by_size[n]
        ]


def _defines_array(instruction: Instruction, is_in_entry: bool) -> bool:
    """Return whether an instruction's result is new. An async pair counts at its done."""
    opcode = instruction._opcode
    if opcode is PARAMETER:
        return is_in_entry
    return writes_result(opcode) and opcode.phase is not Phase.START
