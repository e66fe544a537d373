"""Finds the outputs of an instruction that are one buffer, since they alias the same operand.

>>> from hloscope.analysis.liveness.twins import twin_outputs
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT step = (f32[8], f32[8], f32[8]) custom-call(x), custom_call_target="step",
...     output_to_operand_aliasing={{1}: (0, {}), {2}: (0, {})}
... }''')
>>> sorted(twin_outputs(module.entry.root))
[(1,), (2,)]

A step of a TPU's asynchronous collective fusion has such a pair. It writes the collective's result
as one of them, and the next step reads it as the other, so neither is wasted.
"""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import Final

from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Index

_KEY: Final = "output_to_operand_aliasing"
_NONE: Final[frozenset[Index]] = frozenset()


def twin_outputs(instruction: Instruction) -> frozenset[Index]:
    """Return the indices of the outputs that alias the same operand as another one does."""
    text = instruction.attributes.text(_KEY) if instruction.shape.is_tuple else None
    return _NONE if text is None else _twins(text)


@lru_cache(maxsize=256)
def _twins(aliasing: str) -> frozenset[Index]:
    try:
        pairs = Attributes({_KEY: aliasing})[_KEY]
    except HloError:  # a newer XLA's syntax, which the readers keep as it is
        return _NONE
    outputs = Counter([(number, index) for _, number, index in pairs])
    return frozenset([output for output, number, index in pairs if outputs[number, index] > 1])
