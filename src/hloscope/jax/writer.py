"""`Writer`: appends instructions of known shapes to a new computation.

The code that it writes is several times as long as the user's module, and valid by construction,
so nothing is checked or inferred here. XLA verifies it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from hloscope.ir import unchecked
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.element_formats import FLOAT_FORMATS
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, OPCODES
from hloscope.ir.shape import Shape, array_shape, index_text, tuple_shape


@lru_cache(maxsize=4096)
def array(element_type: str, dimensions: tuple[int, ...] = ()) -> Shape:
    """Return a row-major array shape."""
    return array_shape(element_type, dimensions)


def retyped(value: Instruction, element_type: str) -> Shape:
    """Return the shape of an array with another element type."""
    return array(element_type, value.shape.dimensions)


def reducer(module: Module, opcode: str | None, element_type: str) -> Computation:
    """Add a computation that applies `opcode` to two scalars, or with `None` gives the second."""
    out = Writer(module, "reducer")
    left, right = out.parameter(array(element_type)), out.parameter(array(element_type))
    return out.finish(right if opcode is None else out.binary(opcode, left, right))


class Writer:
    """Writes one computation of `module`, which `finish` adds to it."""

    def __init__(self, module: Module, name: str) -> None:
        self.module = module
        self._recent: list[Instruction] = []
        self._computation = Computation(name)
        self._parameters: list[Instruction] = []
        self._constants: dict[tuple[Shape, str], Instruction] = {}

    def add(
        self,
        opcode: str,
        shape: Shape,
        *operands: Instruction,
        calls: Sequence[Computation] = (),
        **attributes: str | int | tuple[int, ...],
    ) -> Instruction:
        """Add an instruction."""
        texts = {
            k: index_text(v) if isinstance(v, tuple) else str(v) for k, v in attributes.items()
        }
        number = len(self._parameters) if opcode == "parameter" else int(texts.get("index", -1))
        new = unchecked.new_instruction(
            opcode, OPCODES[opcode], shape, [*operands], Attributes(texts), number, "", (*calls,)
        )
        return self._append(new)

    def copy(
        self,
        old: Instruction,
        operands: Iterable[Instruction],
        calls: Iterable[Computation] = (),
        *,
        shape: Shape | None = None,
        attributes: Attributes | None = None,
    ) -> Instruction:
        """Add an instruction like `old`, but without its metadata."""
        new = unchecked.new_instruction(
            old.name,
            old.opcode,
            shape or old.shape,
            list(operands),
            old.attributes if attributes is None else attributes,
            -1 if old.tuple_index is None else old.tuple_index,
            "",
            tuple(calls),
        )
        if old.opcode is CONSTANT:
            unchecked.set_literal(new, old.literal or "")
        return self._append(new)

    def _append(self, new: Instruction) -> Instruction:
        unchecked.append(self._computation, new)
        self._recent.append(new)
        return new

    def take_recent(self) -> list[Instruction]:
        """Return the instructions that were added since this was last asked."""
        recent, self._recent = self._recent, []
        return recent

    def parameter(self, shape: Shape) -> Instruction:
        """Add the next parameter."""
        self._parameters.append(self.add("parameter", shape))
        return self._parameters[-1]

    def constant(self, shape: Shape, literal: str) -> Instruction:
        """Add a `constant`, given the text of its value."""
        new = self.add("constant", shape)
        unchecked.set_literal(new, literal)
        return new

    def full(self, shape: Shape, value: object) -> Instruction:
        """Return an array whose elements are all `value`."""
        kind = shape.element_type
        text = f"({value}, 0)" if kind.startswith("c") else str(value)
        if (shape, text) not in self._constants:
            if shape.dimensions:
                new = self.broadcast(self.full(array(kind), value), shape.dimensions)
            else:
                new = self.constant(shape, text)
            self._constants[shape, text] = new
        return self._constants[shape, text]

    def blank(self, shape: Shape) -> Instruction:
        """Return an array for elements that nobody reads: zeros, if the type has a zero."""
        form = FLOAT_FORMATS.get(shape.element_type)
        return self.full(shape, 1 if form is not None and form.is_positive else 0)

    def broadcast(
        self, value: Instruction, sizes: tuple[int, ...], dimensions: Iterable[int] = ()
    ) -> Instruction:
        """Return `value` spread over `sizes`, in which its own dimensions are `dimensions`."""
        if value.shape.dimensions == sizes:
            return value
        shape = array(value.shape.element_type, sizes)
        return self.add("broadcast", shape, value, dimensions=tuple(dimensions))

    def reshape(self, value: Instruction, sizes: Iterable[int]) -> Instruction:
        """Return the elements of `value`, in the same order, with other dimensions."""
        shape = array(value.shape.element_type, tuple(sizes))
        is_same = shape.dimensions == value.shape.dimensions
        return value if is_same else self.add("reshape", shape, value)

    def transpose(self, value: Instruction, order: Iterable[int]) -> Instruction:
        """Return `value` with its dimensions in this order."""
        axes = tuple(order)
        if list(axes) == sorted(axes):
            return value
        shape = array(value.shape.element_type, tuple(value.shape.dimensions[i] for i in axes))
        return self.add("transpose", shape, value, dimensions=axes)

    def convert(self, value: Instruction, element_type: str) -> Instruction:
        """Return `value` as numbers of another type."""
        if value.shape.element_type == element_type:
            return value
        return self.add("convert", retyped(value, element_type), value)

    def binary(self, opcode: str, left: Instruction, right: Instruction | int) -> Instruction:
        """Add an elementwise instruction whose result has the shape of its operands."""
        other = self.full(left.shape, right) if isinstance(right, int) else right
        return self.add(opcode, left.shape, left, other)

    def compare(self, left: Instruction, direction: str, right: Instruction | int) -> Instruction:
        """Add a `compare`."""
        other = self.full(left.shape, right) if isinstance(right, int) else right
        return self.add("compare", retyped(left, "pred"), left, other, direction=direction)

    def select(self, choice: Instruction, yes: Instruction, no: Instruction | int) -> Instruction:
        """Add a `select`."""
        other = self.full(yes.shape, no) if isinstance(no, int) else no
        return self.add("select", yes.shape, choice, yes, other)

    def iota(self, element_type: str, sizes: tuple[int, ...]) -> Instruction:
        """Return an array that holds the number of each element, in row-major order."""
        flat = self.add("iota", array(element_type, (math.prod(sizes),)), iota_dimension=0)
        return self.reshape(flat, sizes)

    def element(self, vector: Instruction, number: int) -> Instruction:
        """Return one element of a vector, as a scalar."""
        one = array(vector.shape.element_type, (1,))
        return self.reshape(
            self.add("slice", one, vector, slice=f"{{[{number}:{number + 1}]}}"), ()
        )

    def concatenate(self, values: Sequence[Instruction]) -> Instruction:
        """Return a vector of all the elements of some arrays."""
        flat = [self.reshape(each, [each.shape.element_count]) for each in values]
        shape = array(flat[0].shape.element_type, (sum(x.shape.element_count for x in flat),))
        return self.add("concatenate", shape, *flat, dimensions=(0,)) if flat[1:] else flat[0]

    def reduce(
        self,
        value: Instruction,
        start: int,
        reducer: Computation,
        axes: Iterable[int] | None = None,
    ) -> Instruction:
        """Reduce some dimensions of an array, or all."""
        sizes, kind = value.shape.dimensions, value.shape.element_type
        gone = tuple(range(len(sizes)) if axes is None else axes)
        if not gone:
            return value
        shape = array(kind, tuple(size for axis, size in enumerate(sizes) if axis not in gone))
        initial = self.full(array(kind), start)
        return self.add("reduce", shape, value, initial, calls=[reducer], dimensions=gone)

    def pack(self, values: Sequence[Instruction]) -> Instruction:
        """Add a `tuple`."""
        return self.add("tuple", tuple_shape(each.shape for each in values), *values)

    def unpack(self, value: Instruction) -> list[Instruction]:
        """Add a `get-tuple-element` for each element of a tuple."""
        shapes = enumerate(value.shape.elements)
        return [self.add("get-tuple-element", shape, value, index=i) for i, shape in shapes]

    def finish(self, root: Instruction, *, entry: bool = False) -> Computation:
        """Add the computation to the module, which must hold its callees already."""
        unchecked.finish_computation(self._computation, self._parameters, root)
        unchecked.adopt(self.module, self._computation)
        if entry:
            unchecked.finish_module(
                self.module,
                self._computation,
                Attributes({}),
                frames=None,
                is_scheduled=False,
                shape_error="",
            )
        return self._computation
