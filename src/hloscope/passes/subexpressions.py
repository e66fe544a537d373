"""Common-subexpression elimination, as in XLA's `HloCSE`. It uses only public names.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   a = f32[8] sine(x)
...   b = f32[8] sine(x)
...   ROOT sum = f32[8] add(a, b)
... }''')
>>> print(hloscope.passes.merge_common_subexpressions(module))
replaced %b by %a
"""

from __future__ import annotations

from collections.abc import Hashable

from hloscope import Instruction, Module, edits, operation_keys
from hloscope.passes.changes import Change, Changes


def merge_common_subexpressions(module: Module) -> Changes:
    """Replace each instruction with an earlier one that computes the same value."""
    changed: list[Change] = []
    # Merging inside two callees can make them equal, and so their callers.
    while merged := _merge_once(module):
        changed += merged
    return Changes(tuple(changed))


def _merge_once(module: Module) -> list[Change]:
    movable, keys = edits.movable_instructions(module), operation_keys(module)
    twins: dict[Instruction, Instruction] = {}
    for computation in module.computations:
        seen: dict[Hashable, Instruction] = {}
        for instruction in filter(movable.__contains__, computation.instructions):
            operands = instruction.operands  # these have been merged already
            is_unordered = instruction.opcode.is_commutative
            key = keys[instruction], frozenset(operands) if is_unordered else operands
            first = seen.setdefault(key, instruction)
            if first is not instruction:
                instruction.replace_all_uses_with(first)
                twins[instruction] = first
    changed = [Change("replaced", twin.name, f"by %{first.name}") for twin, first in twins.items()]
    edits.remove_unused(*twins)
    return changed
