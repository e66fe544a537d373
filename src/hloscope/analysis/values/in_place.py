"""Which results must overwrite which operands: XLA's `AliasInfo::GetInPlaceInputOutputPairs`.

It needs no dataflow. A fusion's answer comes from its body, which is looked at
once, and only along the way from its root to its parameters.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Container
from typing import Final, NamedTuple, final

from hloscope.analysis import async_chains
from hloscope.analysis.base import Rules, is_sound
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION, Flow, InPlace, Phase
from hloscope.ir.shape import Index, shape_at


class InPlacePair(NamedTuple):
    """The result at `output_index` lies where an operand's value at `operand_index` lay."""

    output_index: Index
    operand_number: int
    operand_index: Index


_Pairs = tuple[InPlacePair, ...]
_Place = tuple[Instruction, Index]

_FIRST: Final[_Pairs] = (InPlacePair((), 0, ()),)
_SECOND: Final[_Pairs] = (InPlacePair((), 1, ()),)


@final
class InPlaceRules:
    """The backend-independent rules. It remembers fusion bodies, so make a new one after edits.

    The sound rules are those of today's XLA, which sees through any number of
    bitcasts on both sides of a fused update and allows operands to be bound late.
    """

    def __init__(self, rules: Rules = "sound") -> None:
        self._sound: Final = is_sound(rules)
        self._chains: Final = async_chains.AsyncChains()
        self._bodies: Final[dict[Computation, _Pairs]] = {}

    def pairs(self, instruction: Instruction) -> _Pairs:
        """What the instruction overwrites. Pairs that name no position are left out."""
        rule = instruction._opcode.in_place
        if rule is InPlace.NEVER:
            return ()
        found = self._unchecked(instruction, rule)
        return tuple([pair for pair in found if _exists(instruction, pair)]) if found else found

    def _unchecked(self, instruction: Instruction, rule: InPlace) -> _Pairs:
        if instruction._opcode is FUSION:
            return self._of_body(instruction._callees[0]) + _declared(instruction)
        if rule is InPlace.FIRST:
            return _FIRST
        if rule is InPlace.SECOND:
            return _SECOND
        if rule is InPlace.EACH:
            return self._each(instruction)
        if rule is InPlace.SLICES:
            return self._slices(instruction)
        if instruction._opcode.is_continuation:
            return self._bound_late(instruction) if self._sound else ()
        return _declared(instruction)

    def _each(self, instruction: Instruction) -> _Pairs:
        if not self._sound and instruction._opcode.collective:
            config = instruction._attributes.text("backend_config") or ""
            if "nvshmem" in config.lower():
                return ()
        count = len(instruction._shape.elements)
        if not count or len(instruction._operands) == 1:
            return _FIRST
        return tuple([InPlacePair((number,), number, ()) for number in range(count)])

    def _slices(self, permute: Instruction) -> _Pairs:
        # The older XLA takes any permute of four operands for the in-place form.
        if len(permute._operands) != 4 or (self._sound and not async_chains.moves_slices(permute)):
            return ()
        result: Index = (1,) if permute._opcode.phase is Phase.START else ()
        indices = [index for index in permute._operands[1]._shape.indices if len(index) < 2]
        return tuple([InPlacePair(result + index, 1, index) for index in indices])

    def _bound_late(self, link: Instruction) -> _Pairs:
        """The start's declared pairs, as they concern a later link of its chain."""
        pairs = _declared(self._chains.start_of(link))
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

    def _of_body(self, body: Computation) -> _Pairs:
        for each in bodies_inside_out(body, self._bodies):
            self._bodies[each] = self._discover(each)
        return self._bodies[body]

    def _discover(self, body: Computation) -> _Pairs:
        """The results of a fusion body that are made in place in one of its parameters."""
        root = body.root
        found: list[InPlacePair] = []
        targets: dict[tuple[Instruction, bool], dict[Index, InPlacePair]] = {}
        for index, shape in zip(root._shape.indices, root._shape.subshapes, strict=True):
            if shape.is_tuple:
                continue
            target = self._overwritten(self._behind(root, index), self._sound, targets)
            if target is None:
                continue
            if target[0]._opcode is FUSION:
                target = self._overwritten(target, False, targets) or target
            source, inner = target
            if not self._sound and source._opcode.flow is Flow.BITCAST:
                source = source._operands[0]
            if source._opcode.flow is Flow.PARAMETER:
                found.append(InPlacePair(index, source._number, inner))
        return tuple(found)

    def _overwritten(
        self,
        place: _Place,
        body_only: bool,
        known: dict[tuple[Instruction, bool], dict[Index, InPlacePair]],
    ) -> _Place | None:
        """What the result at `place` overwrites. `body_only` ignores what a fusion declares."""
        writer, index = place
        if writer._opcode.in_place is InPlace.NEVER:
            return None
        if (writer, body_only) not in known:
            is_body = body_only and writer._opcode is FUSION
            pairs = self._bodies[writer._callees[0]] if is_body else self.pairs(writer)
            known[writer, body_only] = {pair.output_index: pair for pair in pairs}
        pair = known[writer, body_only].get(index)
        if pair is None or pair.operand_number >= len(writer._operands):
            return None
        return self._behind(writer._operands[pair.operand_number], pair.operand_index)

    def _behind(self, instruction: Instruction, index: Index) -> _Place:
        """Step back as XLA does: over tuples, then their elements, then bitcasts, once each."""
        while index and instruction._opcode.flow is Flow.TUPLE:
            if index[0] >= len(instruction._operands):  # a declared index is not checked
                break
            instruction = instruction._operands[index[0]]
            index = index[1:]
        while instruction._opcode.flow is Flow.ELEMENT:
            index = (instruction._number, *index)
            instruction = instruction._operands[0]
        while self._sound and not index and instruction._opcode.flow is Flow.BITCAST:
            instruction = instruction._operands[0]
        return instruction, index


def bodies_inside_out(body: Computation, done: Container[Computation]) -> list[Computation]:
    """A fusion body after all the bodies nested in it, leaving out those that are `done`."""
    if body in done:
        return []
    found = [body]
    if body._sites:
        seen = {body}
        for outer in found:  # grows as bodies are found
            for site in outer._sites:
                inner = site._callees[0]
                if site._opcode is FUSION and inner not in seen and inner not in done:
                    seen.add(inner)
                    found.append(inner)
        found.sort(key=_level)
    return found


def _level(computation: Computation) -> int:
    return computation._level


def _declared(instruction: Instruction) -> _Pairs:
    pairs = instruction._attributes.get("output_to_operand_aliasing")
    return tuple([InPlacePair(*pair) for pair in pairs]) if pairs else ()


def _exists(instruction: Instruction, pair: InPlacePair) -> bool:
    if not 0 <= pair.operand_number < len(instruction._operands):
        return False
    operand = instruction._operands[pair.operand_number]
    return (
        shape_at(instruction._shape, pair.output_index) is not None
        and shape_at(operand._shape, pair.operand_index) is not None
    )
