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
Calls are inlined first, so a callee is walked once for each way in which its arguments are known,
up to eight. Any further call is taken to fold nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.analysis import cost_analysis_of
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import BROADCAST, CALL, CONSTANT, DOT, OPCODES, Flow, opcodes
from hloscope.ir.walks import control_flow_callees, instructions_with, operands_of

_FEWEST_OPERATIONS = 1_000_000
_MOST_ELEMENTS = 45_000_000  # XLA folds nothing larger
_MOST_WALKS = 8  # of one computation
_IOTA = OPCODES["iota"]
_NEVER_FOLDED = opcodes("after-all custom-call fft opt-barrier")
_NOT_OF_A_BROADCAST = opcodes("pad reduce")
_ELEMENT_BY_ELEMENT = opcodes("convert gather pad reverse transpose")  # the rest move in bulk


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


_Call: TypeAlias = tuple[Computation, tuple[_Known, ...]]
_Walk: TypeAlias = Generator[_Call, None, None]


def folds_in(analyses: Analyses) -> list[Fold]:
    """Return the large folds of a module that is not yet optimized, the largest first."""
    folder = _Folder(analyses)
    walks = [folder.walk(analyses.module.entry, ())]
    while walks:
        call = next(walks[-1], None)
        if call is None:
            walks.pop()
        else:
            walks.append(folder.walk(*call))
    return sorted(map(Fold._make, folder.found.items()), key=lambda each: -each.operations)


def large_constants(module: Module) -> list[Instruction]:
    """Return the constants on which any work would be large, the largest first."""
    constants = instructions_with(module, CONSTANT)
    found = [each for each in constants if each.shape.element_count >= _FEWEST_OPERATIONS]
    return sorted(found, key=lambda each: -each.shape.data_bytes)


class _Folder:
    """Works out what is known of each value, and keeps the large folds in `found`."""

    def __init__(self, analyses: Analyses) -> None:
        self.found: dict[Instruction, int] = {}
        self._effects = analyses.side_effects()
        self._costs = cost_analysis_of(analyses)
        self._results: dict[_Call, _Known] = {}
        self._walks: Counter[Computation] = Counter()

    def walk(self, computation: Computation, arguments: tuple[_Known, ...]) -> _Walk:
        """Find the folds of one computation. It yields each call that must be walked first."""
        self._walks[computation] += 1
        known = dict(zip(computation.parameters, arguments, strict=False))
        for each in computation.instructions:
            operands = tuple(known.get(o, _Known.NOTHING) for o in operands_of(each))
            for callee in control_flow_callees(each):
                call = callee, operands if each.opcode is CALL else ()
                if call not in self._results and self._walks[callee] < _MOST_WALKS:
                    yield call
                if each.opcode is CALL:
                    known[each] = self._results.get(call, _Known.NOTHING)
            if each not in known and not control_flow_callees(each):
                known[each] = self._judge(each, operands)
        self._results[computation, arguments] = known.get(computation.root, _Known.NOTHING)

    def _judge(self, instruction: Instruction, operands: tuple[_Known, ...]) -> _Known:
        opcode = instruction.opcode
        if opcode is CONSTANT or opcode is _IOTA:
            return _Known.VALUE if opcode is CONSTANT else _Known.PATTERN
        if not operands or not all(operands):
            return _Known.NOTHING
        if opcode is BROADCAST:
            return _Known.PATTERN
        if opcode.flow is Flow.TUPLE or opcode.flow is Flow.ELEMENT:
            return min(operands)
        if _Known.VALUE not in operands:
            # The simplifier moves such an operation before the broadcasts, but not before an iota.
            is_moved = opcode.is_elementwise or opcode.rearranges
            has_iota = any(each.opcode is _IOTA for each in operands_of(instruction))
            return _Known.PATTERN if is_moved and not has_iota else _Known.NOTHING
        if opcode in _NOT_OF_A_BROADCAST and operands[0] is _Known.PATTERN:
            return _Known.NOTHING
        if not self._is_foldable(instruction):
            return _Known.NOTHING
        if (operations := self._operations(instruction)) >= _FEWEST_OPERATIONS:
            self.found[instruction] = operations
        return _Known.VALUE

    def _is_foldable(self, instruction: Instruction) -> bool:
        if instruction.opcode in _NEVER_FOLDED or instruction.opcode.collective:
            return False
        taken = sum(each.shape.element_count for each in operands_of(instruction))
        shape = instruction.shape
        if shape.is_array and max(taken, shape.element_count) > _MOST_ELEMENTS:
            return False
        return not self._effects.has_side_effect(instruction)

    def _operations(self, instruction: Instruction) -> int:
        """Return the interpreter's work. It has a fast path for a dot, which counts as a move."""
        if instruction.opcode in _ELEMENT_BY_ELEMENT or instruction.opcode is DOT:
            return instruction.shape.element_count
        cost = self._costs.of(instruction)
        return cost.flops + cost.transcendentals
