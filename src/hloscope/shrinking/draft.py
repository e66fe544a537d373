"""A computation of a candidate, while its instructions are written one after another.

Nothing is checked here, since a copy may be as wrong as its original. The search verifies
each candidate when it is whole.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from hloscope.edits.common.tuples import zero_literal
from hloscope.ir import unchecked
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import BROADCAST, CONSTANT, GET_TUPLE_ELEMENT, PARAMETER, TUPLE, Opcode
from hloscope.ir.shape import Shape, array_shape, tuple_shape

_STEMS = {PARAMETER: "input", GET_TUPLE_ELEMENT: "element"}


class Namer:
    """Gives new instructions names that nothing in the input has, so none is mistaken for old."""

    def __init__(self, taken: Container[str]) -> None:
        self._taken = taken
        self._counts: Counter[str] = Counter()

    def name_of_copy(self, original: Instruction) -> str:
        """Return its name if the input has it. Others are renumbered, so equals look alike."""
        return original.name if original.name in self._taken else self.name(original.opcode)

    def name(self, opcode: Opcode) -> str:
        """Return a free name for an instruction of this opcode."""
        stem = _STEMS.get(opcode, opcode.name)
        while True:
            self._counts[stem] += 1
            name = f"{stem}.{self._counts[stem]}"
            if name not in self._taken:
                return name


class Draft:
    """Appends instructions to a computation that is in no module yet."""

    def __init__(self, name: str, thread: str, namer: Namer) -> None:
        self.computation = Computation(name, thread=thread)
        self._namer = namer

    def copy(
        self,
        original: Instruction,
        operands: Sequence[Instruction],
        callees: Sequence[Computation] = (),
    ) -> Instruction:
        """Append an instruction with all that `original` has, apart from its control edges."""
        name = self._namer.name_of_copy(original)
        copy = self._append(
            name, original.opcode, original.shape, operands, original.attributes, callees
        )
        unchecked.inherit_metadata(copy, original)
        if original.opcode is GET_TUPLE_ELEMENT:
            unchecked.reshape(copy, copy.shape, {})  # which reads the index
        elif original.opcode is CONSTANT:
            unchecked.set_literal(copy, original.literal or "")
        return copy

    def add(
        self,
        opcode: Opcode,
        shape: Shape,
        operands: Sequence[Instruction] = (),
        texts: Mapping[str, str] | None = None,
    ) -> Instruction:
        """Append a new instruction, with attributes given as text."""
        attributes = Attributes(dict(texts or {}))
        return self._append(self._namer.name(opcode), opcode, shape, operands, attributes, ())

    def tuple(self, elements: Sequence[Instruction]) -> Instruction:
        """Append a `tuple`."""
        return self.add(TUPLE, tuple_shape(each.shape for each in elements), elements)

    def element(self, source: Instruction, number: int) -> Instruction:
        """Append a `get-tuple-element`."""
        element = self.add(GET_TUPLE_ELEMENT, source.shape.elements[number], [source])
        unchecked.set_attribute(element, "index", str(number))
        return element

    def constant(self, shape: Shape, literal: str | None = None) -> Instruction:
        """Append an array that has one value throughout, which is zero unless it is given."""
        scalar = self.add(CONSTANT, array_shape(shape.element_type) if shape.rank else shape)
        unchecked.set_literal(scalar, literal or zero_literal(shape.element_type))
        return self.add(BROADCAST, shape, [scalar], {"dimensions": "{}"}) if shape.rank else scalar

    def finish(
        self,
        parameters: Sequence[Instruction],
        root: Instruction,
        unused: Sequence[Instruction] = (),
    ) -> None:
        """Number the parameters, name the root, and remove the `unused` instructions."""
        unchecked.finish_computation(self.computation, list(parameters), root)
        unchecked.erase(self.computation, list(unused))

    def pack(self, inputs: Sequence[Instruction], state: Instruction, first: int) -> None:
        """Make `state` the only parameter, and the `inputs` its elements from `first` on."""
        for number, each in enumerate(inputs, first):
            element = self.computation.add(
                GET_TUPLE_ELEMENT,
                each.shape,
                [state],
                name=self._namer.name(GET_TUPLE_ELEMENT),
                attributes={"index": number},
                before=each,
            )
            each.replace_all_uses_with(element)
        self.finish([state], self.computation.root, inputs)

    def prepend_parameter(self, shape: Shape) -> Instruction:
        """Put a new parameter ahead of all instructions."""
        first, name = self.computation.instructions[0], self._namer.name(PARAMETER)
        return self.computation.add(PARAMETER, shape, name=name, before=first)

    def _append(
        self,
        name: str,
        opcode: Opcode,
        shape: Shape,
        operands: Sequence[Instruction],
        attributes: Attributes,
        callees: Sequence[Computation],
    ) -> Instruction:
        new = unchecked.new_instruction(
            name, opcode, shape, list(operands), attributes, -1, "", (*callees,)
        )
        unchecked.append(self.computation, new)
        return new
