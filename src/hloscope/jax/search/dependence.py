"""For each element of a result, the least *tag* among the operands' elements that it reads.

A tag is an `s64`, and an array's tags are its shadow. An operation without a rule here is taken to
read all of each operand, which can only add candidates.
"""

from __future__ import annotations

from collections.abc import Sequence

from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import DOT, MAP, REDUCE, SCATTER, SELECT, SORT
from hloscope.jax.operations import MOVES
from hloscope.jax.search.probe import Slot
from hloscope.jax.writer import Writer, array, reducer, retyped

NO_TAG = 2**63 - 1


def tags_of(out: Writer, slot: Slot) -> Instruction:
    """Return the shadow of an array, written out even if it has no tag."""
    return slot.shadow or out.full(retyped(slot.value, "s64"), NO_TAG)


def overwrites(old: Instruction) -> bool:
    """Whether a `scatter` or a `reduce-window` only puts each new element in place of the last."""
    return old.called_computations[0].root.parameter_number == 1


class Dependence:
    """Writes the inheritance of tags into one module."""

    def __init__(self, module: Module) -> None:
        self.least = reducer(module, "minimum", "s64")
        self._latest = reducer(module, None, "s64")

    def inherited(
        self, out: Writer, old: Instruction, sizes: tuple[int, ...], operands: Sequence[Slot]
    ) -> Instruction | None:
        """Return the tags for a result of `old` with these sizes, or `None` if there are none."""
        if all(slot.shadow is None for slot in operands):
            return None
        shape, opcode = array("s64", sizes), old.opcode
        # Indices and a choice stay as they are, and the data gives way to its tags.
        kind = old.shape.element_type
        inputs = [
            tags_of(out, slot)
            if slot.value.shape.element_type == kind and (number or opcode is not SELECT)
            else slot.value
            for number, slot in enumerate(operands)
        ]
        if opcode in MOVES or opcode is SELECT:
            return out.copy(old, inputs, shape=shape)
        if old.shape.is_array and opcode in (SCATTER, "reduce-window"):
            combiner = self._latest if overwrites(old) else self.least
            return out.copy(old, inputs, [combiner], shape=shape)
        found = None
        for number, slot in enumerate(operands):
            if slot.shadow is not None:
                rank = slot.shadow.shape.rank
                kept = _kept_dimensions(old, number, slot.shadow.shape.dimensions, sizes)
                gone = [axis for axis in range(rank) if axis not in kept]
                tags = out.reduce(slot.shadow, NO_TAG, self.least, gone)
                targets = [kept[axis] for axis in sorted(kept)]
                tags = out.transpose(tags, sorted(range(len(targets)), key=targets.__getitem__))
                tags = out.broadcast(tags, sizes, sorted(targets))
                found = tags if found is None else out.binary("minimum", found, tags)
        return found


def _kept_dimensions(
    old: Instruction, number: int, sizes: tuple[int, ...], result: tuple[int, ...]
) -> dict[int, int]:
    """Map each dimension of an operand that is also one of the result to its place there."""
    opcode, attributes, axes = old.opcode, old.attributes, range(len(sizes))
    if opcode.is_elementwise or opcode is MAP:
        return {axis: axis for axis in axes} if sizes == result else {}
    if opcode is SORT:
        return {axis: axis for axis in axes if axis not in attributes["dimensions"]}
    if opcode is REDUCE:
        kept = [axis for axis in axes if axis not in attributes["dimensions"]]
        return {axis: place for place, axis in enumerate(kept)}
    if opcode is DOT and number < 2:
        side = ("lhs", "rhs")[number]
        batch = attributes.get(f"{side}_batch_dims", ())
        summed = attributes.get(f"{side}_contracting_dims", ())
        free = [axis for axis in axes if axis not in batch and axis not in summed]
        first = len(result) - len(free) if number else len(batch)
        return {axis: place for place, axis in [*enumerate(batch), *enumerate(free, first)]}
    return {}
