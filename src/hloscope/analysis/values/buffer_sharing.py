"""Whether an output may reuse the buffer of an operand that is not needed afterwards.

This answers for XLA's `HloDataflowAnalysis::CanShareOperandBufferWithUser`. Below, `negate` reads
each element just before it writes the same one, but `reverse` would overwrite elements that it
has yet to read.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   negated = f32[8] negate(x)
...   ROOT reversed = f32[8] reverse(negated), dimensions={0}
... }''')
>>> from hloscope.analysis.values.buffer_sharing import BufferSharing
>>> sharing = BufferSharing(hloscope.Aliasing(module))
>>> x, negated, reversed_ = module.entry.instructions
>>> sharing.can_share(x, (), negated, ()), sharing.can_share(negated, (), reversed_, ())
(True, False)

Each fusion body is walked at most twice, however many of its operands are asked about. Beyond
that, a question costs at most the uses of the operand.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeAlias, final

from hloscope.analysis.use import Use
from hloscope.analysis.values.aliasing import Aliasing
from hloscope.analysis.values.elementwise import Elementwise
from hloscope.analysis.values.in_place import InPlacePair
from hloscope.ir import opcodes
from hloscope.ir.editing.links import operand_numbers
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Index

Hint: TypeAlias = Callable[[Instruction, Instruction, Index], bool | None]
"""A backend's own rule, as XLA's `AliasInfo::MayAlias`.

It takes `(operand, user, user_index)`, and returns `None` to leave the case to the general rules.
"""

# What an output fusion may add to an operand in place, as `CanShareOperandBufferWithUser` lists it.
_PRODUCTS: Final = frozenset([opcodes.DOT, opcodes.CONVOLUTION])


@final
class BufferSharing:
    """The rules that hold on every backend, and optionally the `hint` of one backend.

    The hint overrides every rule except that an in-place pair must share.
    """

    def __init__(self, aliasing: Aliasing, hint: Hint | None = None) -> None:
        self._dataflow: Final = aliasing.dataflow
        self._in_place: Final = aliasing._in_place
        self._hint: Final = hint
        self._elementwise: Final = Elementwise()
        self._pairs_by_output: Final[dict[Instruction, dict[Index, list[InPlacePair]]]] = {}

    def can_share(
        self, operand: Instruction, operand_index: Index, user: Instruction, user_index: Index
    ) -> bool:
        """Return whether the output of `user` at `user_index` may reuse an operand's buffer.

        Whether the operand is still needed afterwards is for the caller to check. The opcodes that
        are singled out here are those that XLA's function names.
        """
        numbers = operand_numbers(user, operand)
        if not numbers or operand._opcode is opcodes.CONSTANT:
            return False
        same_shape = operand._shape.subshape(operand_index) == user._shape.subshape(user_index)
        if same_shape and self._must_share(operand, operand_index, user, user_index):
            return True
        hinted = None if self._hint is None else self._hint(operand, user, user_index)
        if hinted is not None:
            return hinted
        if not same_shape:
            return False
        opcode = user._opcode
        if opcode is opcodes.FUSION:
            return self._fusion_can_share(user, numbers[0], operand_index)
        if opcode is opcodes.WHILE or opcode is opcodes.CONDITIONAL:
            return True  # any conflict shows up at the instructions of the callee
        if opcode is opcodes.CALL:
            return self._call_can_share(operand, operand_index, user)
        if opcode.reusable_operand is not None:
            return numbers == [opcode.reusable_operand]
        if opcode is opcodes.SORT:
            is_own_column = len(user._operands) == 1 or numbers == list(user_index[:1])
            return operand.user_count == 1 and is_own_column
        return self._elementwise.on_operand(user, numbers[0])

    def _must_share(
        self, operand: Instruction, operand_index: Index, user: Instruction, user_index: Index
    ) -> bool:
        """Return whether an in-place pair of `user` writes this output over the operand."""
        if user not in self._pairs_by_output:
            self._pairs_by_output[user] = {}
            for pair in self._in_place.pairs(user):
                self._pairs_by_output[user].setdefault(pair.output_index, []).append(pair)
        table = self._dataflow._table
        set_id = table.set_id_at(operand, operand_index)
        return any(
            table.set_id_at(user._operands[pair.operand_number], pair.operand_index) == set_id
            for pair in self._pairs_by_output[user].get(user_index, [])
        )

    def _fusion_can_share(self, fusion: Instruction, number: int, index: Index) -> bool:
        """Return whether a fusion may reuse the buffer at `index` of its operand `number`."""
        kind = fusion.fusion_kind
        if kind in ("kLoop", "kInput"):
            return self._elementwise.on_fusion_operand(fusion, number, through_tuples=True)
        body = fusion.fused_computation
        root = body.root
        if kind != "kOutput" or root._opcode is not opcodes.ADD or number >= len(body._parameters):
            return self._elementwise.on_operand(fusion, number)
        # A product plus a bias may accumulate into the bias, if nothing else reads that.
        for side, summand in enumerate(root._operands):
            if summand._opcode in _PRODUCTS:
                uses = self._uses_at(body._parameters[number], index)
                return uses == [Use(root, 1 - side)]
        return False

    def _call_can_share(self, operand: Instruction, index: Index, call: Instruction) -> bool:
        """Return whether only the call and, elementwise, its callee's root use the operand."""
        root = call._callees[0].root
        uses = self._uses_at(operand, index)
        return (
            len(uses) == 2
            and any(use.instruction is call for use in uses)
            and any(
                use.instruction is root and self._elementwise.on_operand(root, use.operand_number)
                for use in uses
            )
        )

    def _uses_at(self, instruction: Instruction, index: Index) -> list[Use]:
        return [use for value in self._dataflow.values_at(instruction, index) for use in value.uses]
