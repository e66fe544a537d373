"""The values of one standing computation of a candidate, and what stands in for a dropped one.

A value that a kept instruction needs is looked for in this order:

1. through the dropped tuples and calls that only passed it on;
2. among the kept values of its shape that it was computed from, if the style bridges;
3. in its own instruction, if that is a scalar constant or a parameter, which cost as little;
4. in a new parameter, or where the signature is fixed, in a constant.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from heapq import nlargest

from hloscope import frameworks
from hloscope.analysis.position import Position
from hloscope.edits.common.constraints import is_in_flight
from hloscope.edits.common.tuple_masks import PER_LEAF_ATTRIBUTES, WHOLE, narrowed_attributes
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, FUSION, GET_TUPLE_ELEMENT, OPCODES, PARAMETER, TUPLE
from hloscope.ir.shape import Index, Shape, tuple_shape
from hloscope.ir.walks import operands_of
from hloscope.shrinking.draft import Draft, Namer
from hloscope.shrinking.plan import Plan

_AFTER_ALL = OPCODES["after-all"]
_MOST_BRIDGES = 16  # shapes remembered for each instruction, which keeps the time linear
_WIDE = 5  # a tuple with more nodes than this may become a parameter as a whole

# By shape, the kept value with the longest chain of kept values behind it, and that length.
_Upstream = dict[str, tuple[int, Instruction]]


class Body:
    """The copy of a standing computation, with all that is lifted into it.

    Attributes:
        copies: The copy of each original instruction that has one.
        values: For an original, what its readers read, unless its shape has changed.
        moved: For an original whose shape has changed, the new number of each element left.
        forwards: The dropped parameters and sites of lifted computations, and what they stood for.
        inputs: The parameters so far, each with the part of an old one that it is, if it is.
    """

    def __init__(
        self, plan: Plan, original: Computation, namer: Namer, *, takes_inputs: bool
    ) -> None:
        self.plan = plan
        self.original = original
        self.draft = Draft(original.name, plan.threads[original], namer)
        self.takes_inputs = takes_inputs
        self.is_fused = any(site.opcode is FUSION for site in plan.callers[original])
        self.copies: dict[Instruction, Instruction] = {}
        self.values: dict[Instruction, Instruction] = {}
        self.moved: dict[Instruction, dict[int, int]] = {}
        self.forwards: dict[Instruction, Instruction] = {}
        self.inputs: dict[Instruction, Position | None] = {}
        self._made: dict[tuple[Instruction, Index], Instruction] = {}
        self._upstream: dict[Instruction, _Upstream] = {}
        self._by_shape: dict[str, Instruction] = {}

    def copy(
        self,
        original: Instruction,
        operands: Sequence[Instruction],
        callees: Sequence[Computation] = (),
    ) -> Instruction:
        """Append a copy that has the original's shape."""
        copy = self.copies[original] = self.values[original] = self.draft.copy(
            original, operands, callees
        )
        return copy

    def copy_element(self, original: Instruction, source: Instruction, number: int) -> Instruction:
        """Append a copy of a `get-tuple-element` that picks another number from another tuple."""
        copy = self.copy(original, [source])
        if number != original.tuple_index:
            unchecked.set_attribute(copy, "index", str(number))
        return copy

    def copy_tuple(
        self, original: Instruction, elements: Sequence[Instruction], left: Sequence[int]
    ) -> Instruction:
        """Append a copy of a `tuple` with its elements that are `left`, and maybe more after."""
        copy = self.copy(original, elements)
        self.reshape(original, tuple_shape(each.shape for each in elements), left)
        return copy

    def reshape(self, original: Instruction, shape: Shape, left: Sequence[int]) -> None:
        """Give the copy of `original` a shape that starts with the elements that are `left`."""
        old = original.shape
        if shape.without_layout == old.without_layout and len(left) == len(old.elements):
            return
        texts = narrowed_attributes(original, dict.fromkeys(left, WHOLE)) if old.is_tuple else {}
        if not left or len(shape.elements) != len(left):
            texts |= dict.fromkeys((*PER_LEAF_ATTRIBUTES, "origin"))
        if frameworks.SHARDY_SHARDING in (original.attributes.text("frontend_attributes") or ""):
            texts["frontend_attributes"] = None
        self.change(original, shape, texts)
        self.moved[original] = {number: place for place, number in enumerate(left)}

    def change(self, original: Instruction, shape: Shape, texts: Mapping[str, str | None]) -> None:
        """Give the copy of `original` another shape, so that it no longer stands for it."""
        unchecked.reshape(self.copies[original], shape, texts)
        self.values.pop(original, None)

    def may_take(self, shape: Shape) -> bool:
        """Return whether the computation may gain a parameter of this shape."""
        style = self.plan.style
        suits = not shape.is_tuple or (style.takes_tuples and shape.node_count > _WIDE)
        return suits and self.takes_inputs and style.adds_inputs

    def add_input(self, original: Instruction) -> Instruction:
        """Append a copy of a parameter, of this computation or of a lifted one."""
        copy = self.copy(original, [])
        self.inputs[copy] = Position(original) if original.parent is self.original else None
        return copy

    def passed(self, original: Instruction) -> None:
        """Note what may stand in for an original, once it has been copied or dropped."""
        copy = self.values.get(original)
        is_usable = copy is not None and _is_plain(copy)
        if copy is not None and is_usable:
            self._by_shape.setdefault(str(copy.shape), copy)
        if not self.plan.style.bridges:
            return
        sources = [self.forwards[original]] if original in self.forwards else []
        upstream = _merged([self._upstream.get(e) for e in (*sources, *operands_of(original))])
        if copy is not None and is_usable:
            length = 1 + max([length for length, _ in upstream.values()], default=0)
            upstream = _trimmed({**upstream, str(copy.shape): (length, copy)})
        if upstream:
            self._upstream[original] = upstream

    def value(self, original: Instruction, index: Index = ()) -> Instruction:
        """Return the value at a position of the original, or else something of its shape."""
        found = self.find(original, index)
        if found is not None:
            return found
        shape = original.shape.subshape(index)
        source, within = self._origin(original, index)
        if shape.is_tuple and not self.may_take(shape):
            numbers = range(len(shape.elements))
            found = self.draft.tuple([self.value(original, (*index, n)) for n in numbers])
        elif str(shape) in self._by_shape and self.plan.style.is_bare:
            found = self._by_shape[str(shape)]
        else:
            found = self._stand_in(source, within, shape)
        self._by_shape.setdefault(str(shape), found)
        self._made[source, within] = found
        return found

    def find(self, original: Instruction, index: Index = ()) -> Instruction | None:
        """Return the value at a position, or one that bridges it, if the candidate has that."""
        if not index and original in self.values:
            return self.values[original]
        shape = original.shape.subshape(index)
        source, within = self._origin(original, index)
        found = self._made.get((source, within))
        if found is None and source in self.copies:
            is_element = original.opcode is GET_TUPLE_ELEMENT and not index
            found = self._dig(source, within, original if is_element else None)
        if found is None:
            _, found = self._upstream.get(source, {}).get(str(shape), (0, None))
        return found if found is not None and found.shape.compatible(shape) else None

    def missing(self, shape: Shape, sharding: str | None = None) -> Instruction:
        """Return some value of a shape, for a place that had none."""
        if self.plan.style.is_bare and str(shape) in self._by_shape:
            return self._by_shape[str(shape)]
        if shape.is_tuple and not self.may_take(shape):
            new = self.draft.tuple([self.missing(element) for element in shape.elements])
        elif shape.element_type == "token":
            new = self.draft.add(_AFTER_ALL, shape)
        elif self.may_take(shape):
            new = self.draft.add(PARAMETER, shape, (), {"sharding": sharding} if sharding else {})
            self.inputs[new] = None
        else:
            new = self.draft.constant(shape)
        self._by_shape[str(shape)] = new
        return new

    def loose_ends(self, returned: Sequence[Instruction]) -> list[Instruction]:
        """Return the values that have lost their users, and are not among those `returned`.

        A compiler would remove them, and XLA's verifier allows none in a fusion.
        """
        excused = {*returned, *self.inputs}
        if not self.is_fused:
            excused.update(
                copy
                for original, copy in self.copies.items()
                if not original.user_count and original is not original.parent.root
            )
        return [
            each
            for each in self.draft.computation.instructions
            if not each.user_count and each not in excused and each.opcode is not PARAMETER
            if self.is_fused or each.shape.element_type != "token"
        ]

    def _origin(self, original: Instruction, index: Index) -> tuple[Instruction, Index]:
        """Follow a position back through tuples, and through what is dropped and passes it on."""
        irregular = self.plan.survey.irregular
        while original not in irregular:
            if original.opcode is TUPLE and index:
                original, index = original.operand(index[0]), index[1:]
            elif original in self.copies:
                break
            elif original.opcode is GET_TUPLE_ELEMENT:
                original, index = original.operand(0), (original.tuple_index or 0, *index)
            elif original in self.forwards:
                original = self.forwards[original]
            else:
                break
        return original, index

    def _dig(
        self, source: Instruction, index: Index, picker: Instruction | None
    ) -> Instruction | None:
        """Return a part of a copy, if that is left. `picker` is what used to pick it."""
        if source in self.values:
            found, path = self.values[source], index
        elif index and index[0] in self.moved.get(source, ()):
            found, path = self.copies[source], (self.moved[source][index[0]], *index[1:])
        else:
            return None
        for depth, number in enumerate(path, 1):
            if picker is not None and depth == len(path):
                found = self.copy_element(picker, found, number)
            else:
                found = self.draft.element(found, number)
        self._made[source, index] = found
        return found

    def _stand_in(self, source: Instruction, index: Index, shape: Shape) -> Instruction:
        is_same = not index and source not in self.copies and source.shape.compatible(shape)
        if is_same and source.opcode is CONSTANT and not shape.rank:
            return self.copy(source, [])
        is_own = source.opcode is PARAMETER and source.parent is self.original
        if is_same and is_own and self.takes_inputs:
            return self.add_input(source)
        if is_own and self.takes_inputs and not self.original.is_entry:
            new = self.draft.add(PARAMETER, shape)
            self.inputs[new] = Position(source, index)
            return new
        return self.missing(shape, source.attributes.text("sharding") if is_same else None)


def _is_plain(instruction: Instruction) -> bool:
    """Return whether any instruction may read this one."""
    shape = instruction.shape
    return not (shape.is_tuple or shape.is_buffer or is_in_flight(instruction))


def _merged(tables: list[_Upstream | None]) -> _Upstream:
    filled = [table for table in tables if table]
    if len(filled) < 2:
        return filled[0] if filled else {}
    merged = dict(filled[0])
    for table in filled[1:]:
        for shape, entry in table.items():
            if shape not in merged or entry[0] > merged[shape][0]:
                merged[shape] = entry
    return _trimmed(merged)


def _trimmed(table: _Upstream) -> _Upstream:
    if len(table) <= _MOST_BRIDGES:
        return table
    return dict(nlargest(_MOST_BRIDGES // 2, table.items(), key=lambda item: item[1][0]))
