"""Whether a copy serves an update of only a part of its array, and so multiplies the work.

>>> from hloscope.analysis.copies.updates import Updates
>>> module = hloscope.loads('''
... ENTRY main {
...   old = f32[8] parameter(0)
...   item = f32[1] parameter(1)
...   at = s32[] parameter(2)
...   new = f32[8] dynamic-update-slice(old, item, at)
...   ROOT negated = f32[8] negate(new)
... }''')
>>> updates = hloscope.Analyses(module).get(Updates)
>>> [updates.writes_part(module.instruction(name)) for name in ("new", "negated")]
[True, False]

Each fusion is read once.
"""

from __future__ import annotations

from functools import cache

from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.causes import CopyExplanation
from hloscope.analysis.copies.find import BufferCopy
from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.provenance import behind_bitcasts
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import DYNAMIC_UPDATE_SLICE, PARAMETER, SCATTER, SELECT
from hloscope.ir.walks import fused_or_itself, operands_of

_OF_AN_UPDATE = (CopyCause.CONFLICT, CopyCause.DUPLICATE, CopyCause.OWN_OPERAND)


class Updates:
    """Looks into the instructions that force the copies of one module."""

    def __init__(self, _: Analyses) -> None:
        self._in_place = InPlaceRules()
        self._selected = cache(_selected_sizes)
        self._updated = cache(_updated_sizes)

    def writes_part(self, writer: Instruction) -> bool:
        """Whether an instruction updates an operand in place, and so may write little of it."""
        return bool(self._in_place.pairs(writer))

    def is_selected_whole(self, copy: BufferCopy, explanation: CopyExplanation) -> bool:
        """Whether a copy is there so that a `select` can choose the old array or an update of it.

        That is what `vmap` makes of a loop or a conditional whose predicate is batched.
        """
        if explanation.cause not in _OF_AN_UPDATE:
            return False
        forcing = [each for each in (explanation.reader, explanation.writer) if each is not None]
        count = copy.after.element_count
        is_selected = any(count in self._selected(each) for each in forcing)
        return is_selected and any(count in self._updated(each) for each in forcing)


def _selected_sizes(instruction: Instruction) -> set[int]:
    """Return the element counts of the operands that an instruction may select unchanged."""
    return {
        each.shape.element_count
        for each in fused_or_itself(instruction)
        if each.opcode is SELECT
        if each is instruction or any(map(_is_operand, operands_of(each)[1:]))
    }


def _is_operand(fused: Instruction) -> bool:
    return behind_bitcasts(fused).opcode is PARAMETER


def _updated_sizes(instruction: Instruction) -> set[int]:
    """Return the element counts of the arrays of which an instruction replaces some elements."""
    return {
        each.operand(0).shape.element_count
        for each in fused_or_itself(instruction)
        if each.opcode is DYNAMIC_UPDATE_SLICE or each.opcode is SCATTER
    }
