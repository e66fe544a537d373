"""Whether an instruction is elementwise on an operand: XLA's `IsElementwiseOnOperand`.

>>> from hloscope.analysis.values.elementwise import Elementwise
>>> module = hloscope.loads('''
... fused {
...   a = f32[8] parameter(0)
...   b = f32[8] parameter(1)
...   flipped = f32[8] reverse(b), dimensions={0}
...   ROOT sum = f32[8] add(a, flipped)
... }
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] parameter(1)
...   ROOT z = f32[8] fusion(x, y), kind=kLoop, calls=fused
... }''')
>>> [Elementwise().on_operand(module.entry.root, number) for number in (0, 1)]
[True, False]

An instruction is elementwise on an operand if each element of its output depends only on that
operand's element at the same index. For a fusion, this must hold of everything that the operand
reaches in the body. One backward pass over a body answers for all of its parameters.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.ir import opcodes
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import ELEMENT_BITS
from hloscope.ir.walks import fusion_bodies_inside_out

# These override `IsElementwiseImpl` in XLA, although its `IsOpElementwise` does not list them.
_ALSO_ELEMENTWISE: Final = frozenset([opcodes.MAP, opcodes.RNG])


@final
class Elementwise:
    """The elementwise test, with a cache of fusion bodies. Make a new one after an edit."""

    def __init__(self) -> None:
        # What `_find_mixed` gives for each body, without and with `through_tuples`.
        self._mixed: Final[dict[Computation, set[Instruction]]] = {}
        self._mixed_through_tuples: Final[dict[Computation, set[Instruction]]] = {}

    def on_operand(self, user: Instruction, number: int) -> bool:
        """Return whether `user` is elementwise on its operand `number`."""
        opcode = user._opcode
        if opcode is opcodes.FUSION:
            return self.on_fusion_operand(user, number, through_tuples=False)
        if opcode is opcodes.DYNAMIC_UPDATE_SLICE:
            return number == 0
        if opcode is opcodes.BITCAST_CONVERT:
            return _storage_bits(user) == _storage_bits(user._operands[0])
        return opcode.is_elementwise or opcode in _ALSO_ELEMENTWISE

    def on_fusion_operand(self, fusion: Instruction, number: int, *, through_tuples: bool) -> bool:
        """Return whether all that an operand reaches inside a fusion is elementwise on it.

        With `through_tuples`, a `tuple` counts as elementwise, which admits multi-output fusions.
        """
        body = fusion.fused_computation
        for each in fusion_bodies_inside_out(body, self._mixed):
            self._mixed[each] = self._find_mixed(each, False)
        if through_tuples and body not in self._mixed_through_tuples:
            self._mixed_through_tuples[body] = self._find_mixed(body, True)
        parameters = body._parameters
        mixed = (self._mixed_through_tuples if through_tuples else self._mixed)[body]
        return number < len(parameters) and parameters[number] not in mixed

    def _find_mixed(self, body: Computation, through_tuples: bool) -> set[Instruction]:
        """Return the instructions of `body` that lead to a use which is not elementwise."""
        mixed: set[Instruction] = set()
        user = body._last
        while user is not None:
            is_exempt = through_tuples and user._opcode is opcodes.TUPLE
            for number, operand in enumerate(user._operands):
                if user in mixed or not (is_exempt or self.on_operand(user, number)):
                    mixed.add(operand)
            user = user._previous
        return mixed


def _storage_bits(instruction: Instruction) -> int:
    """Return the width of an element in memory, where narrow types take a whole byte."""
    return max(8, ELEMENT_BITS.get(instruction._shape.element_type, 0))
