"""XLA's `HloComputation::MakeInstructionPostOrder`, in linear time.

>>> from hloscope.analysis.graphs.post_order import instruction_post_order
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   right = f32[8] sine(x)
...   left = f32[8] cosine(x)
...   ROOT y = f32[8] add(left, right)
... }''')
>>> [each.name for each in instruction_post_order(module.entry)]
['x', 'left', 'right', 'y']
"""

# ruff: noqa: SLF001

from __future__ import annotations

from hloscope.analysis.graphs.reachability import DepthFirstWalk
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import prerequisites


def instruction_post_order(computation: Computation) -> list[Instruction]:
    """Return the instructions depth first, each after its operands and control predecessors.

    The result does not depend on the computation's present order: the walk starts from the
    instructions that nothing uses, sorted by name, and from the root last.
    """
    instructions = computation.instructions
    numbers = {instruction: number for number, instruction in enumerate(instructions)}
    root = computation.root
    unused = sorted([each for each in instructions if not each.user_count], key=_name)
    starts = [numbers[each] for each in unused if each is not root]
    starts.append(numbers[root])
    inputs = [[numbers[needed] for needed in prerequisites(each)] for each in instructions]
    return [instructions[number] for number in DepthFirstWalk(starts, inputs).post_order]


def _name(instruction: Instruction) -> str:
    return instruction._name
