"""The operands that a TPU's kernels write over, as the compiler records in `backend_config`.

Its rules are not public, but it lists the arrays that it put at one address. It numbers the
arrays of all operands, and then those of the result:

>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] negate(x)
...   ROOT k = (f32[8], f32[8]) custom-call(x, y), custom_call_target="k",
...     backend_config={"aliasing_operands":{"lists":[{"indices":["1","2"]}]}}
... }''')
>>> from hloscope.buffers.recorded_reuse import recorded_reuse
>>> recorded_reuse(hloscope.LiveRanges(module))
[(<Value %k{0}>, <Value %y{}>)]
"""

from __future__ import annotations

import re
from typing import Final

from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.live_ranges import LiveRanges, end_time
from hloscope.ir.instruction import Instruction

_LISTS: Final = re.compile(r'"aliasing_operands": ?\{"lists": ?\[((?:\{[^{}]*\},? ?)+)\]')
_NUMBER: Final = re.compile(r"\d{1,9}")


def recorded_reuse(ranges: LiveRanges) -> list[tuple[Value, Value]]:
    """Return each result that is listed with an operand that dies there, with that operand."""
    found: list[tuple[Value, Value]] = []
    for time, user in enumerate(ranges.sequence):
        match = _LISTS.search(user.attributes.text("backend_config") or "")
        if match is None:
            continue
        arrays = [each for operand in user.operands for each in _arrays(ranges, operand)]
        first_result = len(arrays)
        arrays += _arrays(ranges, user)
        for text in match.group(1).split("}"):
            numbers = sorted([int(digits) for digits in _NUMBER.findall(text)])
            if not numbers or not numbers[0] < first_result <= numbers[-1] < len(arrays):
                continue
            operands, results = arrays[numbers[0]], arrays[numbers[-1]]
            if len(operands) == len(results) == 1 and end_time(ranges, operands[0]) == time:
                found.append((results[0], operands[0]))
    return found


def _arrays(ranges: LiveRanges, instruction: Instruction) -> list[tuple[Value, ...]]:
    """Return the value set of each leaf of an instruction's shape."""
    leaves = instruction.shape.leaves()
    return [ranges.dataflow.values_at(instruction, index) for index, _ in leaves]
