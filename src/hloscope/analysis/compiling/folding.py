"""Finds the large work on constants that XLA's `HloConstantFolding` will do while it compiles.

>>> from hloscope.analysis.compiling.folding import folds_in
>>> module = hloscope.loads('''
... ENTRY main {
...   table = f32[2000,2000] constant({...})
...   curved = f32[2000,2000] sine(table)
...   x = f32[2000,2000] parameter(0)
...   ROOT y = f32[2000,2000] add(curved, x)
... }''')
>>> [(each.instruction.name, each.operations) for each in folds_in(hloscope.Analyses(module))]
[('curved', 4000000)]

XLA folds an instruction if one operand is a constant and the rest are constants, broadcasts of
constants or iotas. It does so with an interpreter, which is far slower than compiled code.
This is one pass over the module, callers first.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.analysis import cost_analysis_of
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BROADCAST, CALL, CONSTANT, DOT, OPCODES, Flow, opcodes
from hloscope.ir.walks import operands_of, sites_calling

_FEWEST_OPERATIONS = 1_000_000
_MOST_ELEMENTS = 45_000_000  # XLA folds nothing larger
_IOTA, _PAD = OPCODES["iota"], OPCODES["pad"]
_NEVER_FOLDED = opcodes("after-all custom-call fft")


class Fold(NamedTuple):
    """An instruction that will be folded. `operations` is its arithmetic, or the elements moved."""

    instruction: Instruction
    operations: int


class _Known(IntEnum):
    """How much XLA knows of a value."""

    NOTHING = 0
    PATTERN = 1
    """It is a broadcast of a constant, or an iota. Those are kept as they are."""
    VALUE = 2


def folds_in(analyses: Analyses) -> list[Fold]:
    """Return the large folds of a module that is not yet optimized, the largest first."""
    return sorted(_Folder(analyses).folds(), key=lambda each: -each.operations)


class _Folder:
    def __init__(self, analyses: Analyses) -> None:
        self._analyses = analyses
        self._costs = cost_analysis_of(analyses)
        self._known: dict[Instruction, _Known] = {}

    def folds(self) -> Iterator[Fold]:
        runs = self._analyses.run_counts()
        for computation in reversed(self._analyses.module.post_order()):
            if runs.runs(computation) == 0:
                continue
            self._bind_parameters(computation)
            for each in computation.instructions:
                known = self._known.get(each) or self._judge(each)
                if known:
                    self._known[each] = known
                if known is _Known.VALUE and each.operand_count and each.opcode is not CALL:
                    operations = self._operations(each)
                    if operations >= _FEWEST_OPERATIONS:
                        yield Fold(each, operations)

    def _bind_parameters(self, computation: Computation) -> None:
        """Calls are inlined first. A parameter is as well known as the least known argument."""
        sites = sites_calling(computation)
        if sites and all(site.opcode is CALL for site in sites):
            for number, parameter in enumerate(computation.parameters):
                self._known[parameter] = min(self._of(site.operand(number)) for site in sites)

    def _of(self, instruction: Instruction) -> _Known:
        return self._known.get(instruction, _Known.NOTHING)

    def _judge(self, instruction: Instruction) -> _Known:
        opcode, operands = instruction.opcode, operands_of(instruction)
        if opcode is CONSTANT or opcode is _IOTA:
            return _Known.VALUE if opcode is CONSTANT else _Known.PATTERN
        known = [self._of(each) for each in operands]
        if not known or not all(known):
            return _Known.NOTHING
        if opcode is BROADCAST:
            return _Known.PATTERN
        if _Known.VALUE not in known:
            # The simplifier moves such an operation before the broadcasts, but not before an iota.
            is_moved = opcode.is_elementwise or opcode.rearranges or opcode is CALL
            has_iota = any(each.opcode is _IOTA for each in operands)
            return _Known.PATTERN if is_moved and not has_iota else _Known.NOTHING
        return _Known.VALUE if self._is_foldable(instruction) else _Known.NOTHING

    def _is_foldable(self, instruction: Instruction) -> bool:
        opcode = instruction.opcode
        if opcode in _NEVER_FOLDED or opcode.flow is Flow.WHILE or opcode.collective:
            return False
        if opcode is _PAD and instruction.operand(0).opcode is BROADCAST:
            return False
        if instruction.shape.is_array and max(_elements(instruction)) > _MOST_ELEMENTS:
            return False
        return not self._analyses.side_effects().has_side_effect(instruction)

    def _operations(self, instruction: Instruction) -> int:
        """The interpreter has a fast path for a dot, and does nothing to pack a tuple."""
        opcode = instruction.opcode
        if opcode.flow is not Flow.COMPUTE:
            return 0
        cost = self._costs.of(instruction)
        arithmetic = 0 if opcode is DOT else cost.flops + cost.transcendentals
        return max(arithmetic, instruction.shape.element_count)


def _elements(instruction: Instruction) -> tuple[int, int]:
    taken = sum(each.shape.element_count for each in operands_of(instruction))
    return taken, instruction.shape.element_count
