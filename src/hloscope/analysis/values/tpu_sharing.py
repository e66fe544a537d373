"""When a TPU kernel may write its output over an operand, as its `backend_config` records.

The compiler's rules are not public, but it lists the arrays that may share memory. It numbers
the arrays of all operands, and then those of the result:

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] parameter(1)
...   ROOT k = (f32[8], f32[8]) custom-call(x, y), custom_call_target="k",
...     backend_config={"aliasing_operands":{"lists":[{"indices":["1","2"]}]}}
... }''')
>>> from hloscope.analysis.values.tpu_sharing import TpuSharing
>>> x, y, kernel = module.entry.instructions
>>> TpuSharing().may_alias(y, kernel, (0,)), TpuSharing().may_alias(x, kernel, (0,))
(True, None)

That is leave and no promise: in real dumps, a listed pair is at times in two places.
"""

from __future__ import annotations

import re
from typing import Final, final

from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Index

_LISTS: Final = re.compile(r'"aliasing_operands": ?\{"lists": ?\[((?:\{[^{}]*\},? ?)+)\]')
_NUMBER: Final = re.compile(r"\d{1,9}")


@final
class TpuSharing:
    """The rules of the TPU backend. Its method `may_alias` is a `Hint` for `BufferSharing`."""

    def __init__(self) -> None:
        self._listed: Final[dict[Instruction, set[tuple[Instruction, Index]]]] = {}

    def may_alias(self, operand: Instruction, user: Instruction, index: Index) -> bool | None:
        """Return `True` if the output of `user` at `index` is listed with `operand`, or `None`."""
        if user not in self._listed:
            self._listed[user] = _listed_pairs(user)
        return True if (operand, index) in self._listed[user] else None


def _listed_pairs(user: Instruction) -> set[tuple[Instruction, Index]]:
    """Return each operand that is an array, with the index of an output that it is listed with."""
    pairs: set[tuple[Instruction, Index]] = set()
    match = _LISTS.search(user.attributes.text("backend_config") or "")
    if match is None:
        return pairs
    inputs = [operand for operand in user.operands for _ in operand.shape.leaves()]
    outputs = [index for index, _ in user.shape.leaves()]
    for text in match.group(1).split("}"):
        numbers = [int(digits) for digits in _NUMBER.findall(text)]
        operands = [inputs[n] for n in numbers if n < len(inputs) and inputs[n].shape.is_array]
        for number in numbers:
            if 0 <= number - len(inputs) < len(outputs):
                pairs.update([(operand, outputs[number - len(inputs)]) for operand in operands])
    return pairs
