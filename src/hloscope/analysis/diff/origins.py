"""Picks an instruction for each operation and stack, so that little metadata need be decoded.

>>> from hloscope.analysis.diff.origins import of_each_origin
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   a = f32[8] sine(x), metadata={op_name="first/sin" scheduling_name="a"}
...   ROOT b = f32[8] sine(a), metadata={op_name="second/sin" scheduling_name="b"}
... }''')
>>> [(each.name, count) for each, count in of_each_origin(module).items()]
[('x', 1), ('a', 2)]
"""

# ruff: noqa: SLF001

from __future__ import annotations

import re
from typing import Final

from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.walks import all_instructions

_NAME_OR_SCOPE: Final = re.compile(r'scheduling_name="[^"]*"|op_name="[^";\[]*/')


def of_each_origin(module: Module) -> dict[Instruction, int]:
    """Return one instruction of each opcode and metadata, and how many it stands for.

    The scope in the op name and the `scheduling_name` do not count: few instructions share them.
    """
    firsts: dict[tuple[str, str], Instruction] = {}
    counts: dict[Instruction, int] = {}
    for instruction in all_instructions(module):
        key = (instruction._opcode.name, _NAME_OR_SCOPE.sub("", instruction._metadata))
        first = firsts.setdefault(key, instruction)
        counts[first] = counts.get(first, 0) + 1
    return counts
