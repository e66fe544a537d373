"""Which outputs must overwrite which operands: XLA's `AliasInfo::GetInPlaceInputOutputPairs`.

>>> module = hloscope.loads('''
... update {
...   at = s32[] parameter(0)
...   cache = f32[8] parameter(1)
...   item = f32[1] constant({1})
...   ROOT updated = f32[8] dynamic-update-slice(cache, item, at)
... }
... ENTRY main {
...   i = s32[] parameter(0)
...   x = f32[8] parameter(1)
...   ROOT fused = f32[8] fusion(i, x), kind=kLoop, calls=update
... }''')
>>> from hloscope.analysis.values.in_place import InPlaceRules
>>> InPlaceRules().pairs(module.instruction("fused"))
(InPlacePair(output_index=(), operand_number=1, operand_index=()),)

The opcode table says which rule an instruction follows, so no dataflow is needed. A fusion has the
pairs that its body implies. Each body is examined once, and only along the paths from its root to
its parameters.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, NamedTuple, TypeAlias, final

from hloscope.analysis import async_chains
from hloscope.analysis.base import Rules, is_sound
from hloscope.analysis.position import Position
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BITCAST, FUSION, GET_TUPLE_ELEMENT, PARAMETER, TUPLE, InPlace, Phase
from hloscope.ir.shape import Index, shape_at
from hloscope.ir.walks import fusion_bodies_inside_out


class InPlacePair(NamedTuple):
    """An in-place input/output pair: an output that is written over part of an operand."""

    output_index: Index
    operand_number: int
    operand_index: Index


_Pairs: TypeAlias = tuple[InPlacePair, ...]
_PairsByOutput: TypeAlias = dict[Index, InPlacePair]

_FIRST_OPERAND: Final[_Pairs] = (InPlacePair((), 0, ()),)
_SECOND_OPERAND: Final[_Pairs] = (InPlacePair((), 1, ()),)


@final
class InPlaceRules:
    """The rules that hold on every backend. Make a new one after an edit: it caches fusion bodies.

    The sound rules are those of current XLA, which sees through any number of bitcasts on both
    sides of a fused update, and lets an `async-update` bind further operands. `rules="xla"` gives
    those of the XLA in TensorFlow 2.21.
    """

    def __init__(self, rules: Rules = "sound") -> None:
        self._sound: Final = is_sound(rules)
        self._chains: Final = async_chains.AsyncChains()
        self._bodies: Final[dict[Computation, _Pairs]] = {}

    def pairs(self, instruction: Instruction) -> _Pairs:
        """Return the in-place pairs of an instruction, without any that name a missing position."""
        rule = instruction._opcode.in_place
        if rule is InPlace.NEVER:
            return ()
        found = self._candidate_pairs(instruction, rule)
        return (
            tuple([pair for pair in found if _names_positions(instruction, pair)])
            if found
            else found
        )

    def _candidate_pairs(self, instruction: Instruction, rule: InPlace) -> _Pairs:
        if instruction._opcode is FUSION:
            return self._body_pairs(instruction.fused_computation) + _declared_pairs(instruction)
        if rule is InPlace.FIRST:
            return _FIRST_OPERAND
        if rule is InPlace.SECOND:
            return _SECOND_OPERAND
        if rule is InPlace.EACH:
            return self._pairs_by_operand(instruction)
        if rule is InPlace.SLICES:
            return self._permute_pairs(instruction)
        if instruction._opcode.is_continuation:
            return self._continuation_pairs(instruction) if self._sound else ()
        return _declared_pairs(instruction)

    def _pairs_by_operand(self, instruction: Instruction) -> _Pairs:
        """Pair output `i` with operand `i`, or the whole output with a single operand."""
        if not self._sound and instruction._opcode.collective:
            config = instruction._attributes.text("backend_config") or ""
            if "nvshmem" in config.lower():
                return ()
        count = len(instruction._shape.elements)
        if not count or len(instruction._operands) == 1:
            return _FIRST_OPERAND
        return tuple([InPlacePair((number,), number, ()) for number in range(count)])

    def _permute_pairs(self, permute: Instruction) -> _Pairs:
        """Pair the output of a permute that moves slices with operand 1, which it writes into."""
        # Under XLA's rules, any permute with four operands counts as the in-place form.
        if len(permute._operands) != 4 or (self._sound and not async_chains.moves_slices(permute)):
            return ()
        result: Index = (1,) if permute._opcode.phase is Phase.START else ()
        indices = [index for index in permute._operands[1]._shape.indices if len(index) < 2]
        return tuple([InPlacePair(result + index, 1, index) for index in indices])

    def _continuation_pairs(self, link: Instruction) -> _Pairs:
        """Restate the pairs that an `async-start` declares for one of its updates, or its done."""
        pairs = _declared_pairs(self._chains.start_of(link))
        if link._opcode.phase is Phase.DONE:
            return tuple(
                [
                    InPlacePair(output[1:], 0, (0, number, *index))
                    for output, number, index in pairs
                    if output[:1] == (1,)
                ]
            )
        shift = self._chains.operand_shift(link)
        return tuple([InPlacePair(out, n - shift, index) for out, n, index in pairs if n > shift])

    def _body_pairs(self, body: Computation) -> _Pairs:
        """Return the pairs of a fusion body, working out those of nested bodies first."""
        for each in fusion_bodies_inside_out(body, self._bodies):
            self._bodies[each] = self._find_body_pairs(each)
        return self._bodies[body]

    def _find_body_pairs(self, body: Computation) -> _Pairs:
        """Find the outputs of a fusion body that are written over one of its parameters."""
        root = body.root
        found: list[InPlacePair] = []
        known: dict[tuple[Instruction, bool], _PairsByOutput] = {}
        for index, shape in zip(root._shape.indices, root._shape.subshapes, strict=True):
            if shape.is_tuple:
                continue
            target = self._in_place_input(self._skip_indirection(root, index), self._sound, known)
            if target is None:
                continue
            if target.instruction._opcode is FUSION:
                target = self._in_place_input(target, False, known) or target
            source = target.instruction
            if not self._sound and source._opcode is BITCAST:
                source = source._operands[0]
            if source._opcode is PARAMETER:
                found.append(InPlacePair(index, source._number, target.index))
        return tuple(found)

    def _in_place_input(
        self,
        output: Position,
        body_only: bool,
        known: dict[tuple[Instruction, bool], _PairsByOutput],
    ) -> Position | None:
        """Return the position that `output` is written over, if there is one.

        With `body_only`, the pairs that a fusion declares in an attribute do not count. `known`
        caches each instruction's pairs, since a wide root may ask about one many times.
        """
        writer = output.instruction
        if writer._opcode.in_place is InPlace.NEVER:
            return None
        if (writer, body_only) not in known:
            is_body = body_only and writer._opcode is FUSION
            pairs = self._bodies[writer.fused_computation] if is_body else self.pairs(writer)
            known[writer, body_only] = {pair.output_index: pair for pair in pairs}
        pair = known[writer, body_only].get(output.index)
        if pair is None or pair.operand_number >= len(writer._operands):
            return None
        return self._skip_indirection(writer._operands[pair.operand_number], pair.operand_index)

    def _skip_indirection(self, instruction: Instruction, index: Index) -> Position:
        """Step back over tuples, then over `get-tuple-element`s, then over bitcasts.

        Like XLA's `FollowTupleIndirection`, it takes each kind of step in one run and does not
        start over. Following values any further would find pairs that XLA does not.
        """
        while index and instruction._opcode is TUPLE:
            if index[0] >= len(instruction._operands):  # a declared index is not checked
                break
            instruction = instruction._operands[index[0]]
            index = index[1:]
        while instruction._opcode is GET_TUPLE_ELEMENT:
            index = (instruction._number, *index)
            instruction = instruction._operands[0]
        while self._sound and not index and instruction._opcode is BITCAST:
            instruction = instruction._operands[0]
        return Position(instruction, index)


def _declared_pairs(instruction: Instruction) -> _Pairs:
    """Return the pairs in the instruction's `output_to_operand_aliasing`."""
    pairs = instruction._attributes.get("output_to_operand_aliasing")
    return tuple([InPlacePair(*pair) for pair in pairs]) if pairs else ()


def _names_positions(instruction: Instruction, pair: InPlacePair) -> bool:
    """Return whether the instruction has both the output and the operand that `pair` names."""
    if not 0 <= pair.operand_number < len(instruction._operands):
        return False
    operand = instruction._operands[pair.operand_number]
    return (
        shape_at(instruction._shape, pair.output_index) is not None
        and shape_at(operand._shape, pair.operand_index) is not None
    )
