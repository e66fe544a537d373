"""Whether a result may take over the buffer of an operand that dies there.

This is XLA's `HloDataflowAnalysis::CanShareOperandBufferWithUser`. Each fusion
body is walked at most twice, however many of its operands are asked about.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeAlias, final

from hloscope.analysis.use import Use
from hloscope.analysis.values.aliasing import Aliasing
from hloscope.analysis.values.in_place import InPlacePair, bodies_inside_out
from hloscope.ir import opcodes
from hloscope.ir.computation import Computation
from hloscope.ir.editing.links import slots_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION, Flow
from hloscope.ir.shape import ELEMENT_BITS, Index

Hint: TypeAlias = Callable[[Instruction, Instruction, Index], bool | None]
"""A backend's `AliasInfo::MayAlias`: `(operand, user, user_index)`, and `None` for no opinion."""


@final
class Elementwise:
    """Whether each element of a result depends only on the same element of an operand."""

    def __init__(self) -> None:
        # `_mixed` of each body, where tuples count as mixing and where they do not.
        self._strict: Final[dict[Computation, set[Instruction]]] = {}
        self._lenient: Final[dict[Computation, set[Instruction]]] = {}

    def on_operand(self, user: Instruction, number: int) -> bool:
        """XLA's `IsElementwiseOnOperand`."""
        opcode = user._opcode
        if opcode is FUSION:
            return self.throughout(user, number, through_tuples=False)
        if opcode is opcodes.DYNAMIC_UPDATE_SLICE:
            return number == 0
        if opcode is opcodes.BITCAST_CONVERT:
            return _storage_bits(user) == _storage_bits(user._operands[0])
        return opcode.is_elementwise or opcode is opcodes.MAP or opcode is opcodes.RNG

    def throughout(self, fusion: Instruction, number: int, *, through_tuples: bool) -> bool:
        """Whether everything that an operand reaches inside a fusion is elementwise on it."""
        body = fusion._callees[0]
        for each in bodies_inside_out(body, self._strict):
            self._strict[each] = self._mixed(each, False)
        if through_tuples and body not in self._lenient:
            self._lenient[body] = self._mixed(body, True)
        parameters = body._parameters
        mixed = (self._lenient if through_tuples else self._strict)[body]
        return number < len(parameters) and parameters[number] not in mixed

    def _mixed(self, body: Computation, through_tuples: bool) -> set[Instruction]:
        """The instructions whose elements change places somewhere downstream."""
        mixed: set[Instruction] = set()
        user = body._last
        while user is not None:
            passes = through_tuples and user._opcode.flow is Flow.TUPLE
            for number, operand in enumerate(user._operands):
                if user in mixed or not (passes or self.on_operand(user, number)):
                    mixed.add(operand)
            user = user._previous
        return mixed


def _storage_bits(instruction: Instruction) -> int:
    return max(8, ELEMENT_BITS.get(instruction._shape.element_type, 0))


@final
class BufferSharing:
    """The backend-independent rules, and a backend's `hint`, which overrides all but must-alias."""

    def __init__(self, aliasing: Aliasing, hint: Hint | None = None) -> None:
        self._dataflow: Final = aliasing.dataflow
        self._in_place: Final = aliasing._in_place
        self._hint: Final = hint
        self._elementwise: Final = Elementwise()
        self._overwrites: Final[dict[Instruction, dict[Index, list[InPlacePair]]]] = {}

    def can_share(
        self, operand: Instruction, operand_index: Index, user: Instruction, user_index: Index
    ) -> bool:
        """Whether `user` may put its result at `user_index` where its operand's value lies."""
        numbers = slots_of(user, operand)
        if not numbers or operand._opcode is opcodes.CONSTANT:
            return False
        fits = operand._shape.subshape(operand_index) == user._shape.subshape(user_index)
        if fits and self._must_share(operand, operand_index, user, user_index):
            return True
        opinion = None if self._hint is None else self._hint(operand, user, user_index)
        if opinion is not None:
            return opinion
        if not fits:
            return False
        opcode = user._opcode
        if opcode is FUSION:
            return self._fusion_can_share(user, numbers[0], operand_index)
        if opcode.flow is Flow.WHILE or opcode.flow is Flow.CONDITIONAL:
            return True  # a conflict would show at the instructions inside
        if opcode.flow is Flow.CALL:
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
        if user not in self._overwrites:
            self._overwrites[user] = {}
            for pair in self._in_place.pairs(user):
                self._overwrites[user].setdefault(pair.output_index, []).append(pair)
        table = self._dataflow._table
        holding = table.set_id_at(operand, operand_index)
        return any(
            table.set_id_at(user._operands[pair.operand_number], pair.operand_index) == holding
            for pair in self._overwrites[user].get(user_index, [])
        )

    def _fusion_can_share(self, fusion: Instruction, number: int, index: Index) -> bool:
        kind = str(fusion._attributes.text("kind"))
        if kind in ("kLoop", "kInput"):
            return self._elementwise.throughout(fusion, number, through_tuples=True)
        body = fusion._callees[0]
        root = body.root
        if kind != "kOutput" or root._opcode is not opcodes.ADD or number >= len(body._parameters):
            return self._elementwise.on_operand(fusion, number)
        # A product plus a bias may accumulate into the bias.
        for side, summand in enumerate(root._operands):
            if summand._opcode is opcodes.DOT or summand._opcode is opcodes.CONVOLUTION:
                uses = self._uses_at(body._parameters[number], index)
                return uses == [Use(root, 1 - side)]
        return False

    def _call_can_share(self, operand: Instruction, index: Index, call: Instruction) -> bool:
        """Only if the call is one elementwise step, and the only reader of the operand."""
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
