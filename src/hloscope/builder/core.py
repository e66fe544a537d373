"""What every method of the builder rests on: operands, constants, and one edit per call.

A call drafts its instructions, and adds them only when it has succeeded. It costs what it adds.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Final, Protocol, SupportsIndex, TypeAlias

from hloscope.errors import EditError, HloError, ParseError
from hloscope.ir import drafts
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, SELECT, Opcode
from hloscope.ir.shape import ELEMENT_BITS, Shape, array_shape
from hloscope.ir.syntax.literal_writer import is_array, shape_of
from hloscope.wording import did_you_mean


class Array(Protocol):
    """An array or a scalar of NumPy's, JAX's or the like."""

    def __array__(self) -> Any: ...


Operand: TypeAlias = Instruction | complex | Array | list[Any] | tuple[Any, ...]
"""An instruction, or a number, list or array that becomes a constant, or a tuple of operands."""

_NO_SHAPE: Final = array_shape("token")


def as_shape(shape: Shape | str) -> Shape:
    """Return a shape, given one or its text."""
    try:
        return expect.shape(shape)
    except ParseError as error:
        raise EditError(f"cannot read the shape: {error}") from None


def scalar_shape(element_type: str) -> Shape:
    """Return the shape of one number of this type."""
    if not isinstance(element_type, str) or element_type not in ELEMENT_BITS:
        advice = did_you_mean(str(element_type), ELEMENT_BITS, prefix="")
        raise EditError(f"{element_type!r:.60} is not an element type such as 'f32'.{advice}")
    return array_shape(element_type)


def integers(values: Iterable[SupportsIndex], what: str) -> list[int]:
    """Return a sequence of integers as a list. `what` names the argument in the error."""
    try:
        return [operator.index(value) for value in values]
    except TypeError:
        raise EditError(f"{what} must be a sequence of integers, not {values!r:.60}") from None


class Core:
    """The state of a builder, and the methods that the others are written with."""

    def __init__(
        self,
        computation: Computation,
        *,
        like: Instruction | None = None,
        before: Instruction | None = None,
    ) -> None:
        """Make a builder that adds to `computation`.

        New instructions take the metadata of `like`. They go before `before`, or else last.
        """
        self._computation = expect.one(computation, Computation, "what a builder adds to")
        for role, given in (("like", like), ("before", before)):
            if given is not None:
                expect.one(given, Instruction, role)
        self._before = before
        self._metadata = "" if like is None else drafts.inherited_metadata(like, computation)
        self._drafts: list[Instruction] = []
        self._open_calls = 0
        # While a nested function runs: the computations around it, and what stands in here for
        # each of their values that it has used.
        self._enclosing: tuple[Computation, ...] = ()
        self._captures: dict[Instruction, Instruction] = {}

    def __repr__(self) -> str:
        return f"<Builder of %{self._computation.name}>"

    @property
    def computation(self) -> Computation:
        """The computation that this builder adds to."""
        return self._computation

    def op(
        self,
        opcode: Opcode | str,
        /,
        *operands: Operand,
        shape: Shape | str | None = None,
        name: str | None = None,
        calls: Iterable[Computation] = (),
        **attributes: Any,
    ) -> Instruction:
        """Add an instruction of any opcode: `b.op("cholesky", x, lower=True)`.

        The shape is inferred unless it is given. `attributes` are as `set_attribute` takes
        them, `metadata` and `sharding` included. `calls` are the computations that it calls, and
        any that are in no module are added too. The other methods pass their keywords on to this.
        """
        return self._op(opcode, operands, dict(attributes, shape=shape, name=name, calls=calls))

    def parameter(self, shape: Shape | str, **attributes: Any) -> Instruction:
        """Add the next parameter, to a computation that nothing calls yet."""
        return self.op("parameter", shape=as_shape(shape), **attributes)

    def constant(
        self, value: object, shape: Shape | str | None = None, **attributes: Any
    ) -> Instruction:
        """Add a constant from an array, a number, a nested list, or HLO text such as `"{1,2}"`.

        `shape` may be just an element type. Without it an array keeps its type, and Python's
        numbers are `pred`, `s32`, `f32` or `c64`. One number is broadcast to an array's shape.
        """
        if shape is None or (isinstance(shape, str) and "[" not in shape and "(" not in shape):
            if isinstance(value, str):
                raise EditError("a constant that is given as text needs its whole shape")
            own = _own_shape(value)
            element_type = own.element_type if shape is None else scalar_shape(shape).element_type
            whole = array_shape(element_type, own.dimensions)
        else:
            whole = as_shape(shape)
        if whole.rank and _is_number(value):
            with self._one_edit():
                scalar = self.constant(value, whole.element_type)
                return self.op("broadcast", scalar, shape=whole, dimensions=(), **attributes)
        return self.op(CONSTANT, shape=whole, literal=value, **attributes)

    def tuple(self, *elements: Operand, **attributes: Any) -> Instruction:
        """Add a `tuple` of these elements."""
        return self.op("tuple", *elements, **attributes)

    def get_tuple_element(self, x: Operand, index: int, **attributes: Any) -> Instruction:
        """Add a `get-tuple-element`, which picks element `index` of `x`."""
        return self.op("get-tuple-element", x, index=index, **attributes)

    def unpack(self, x: Operand) -> list[Instruction]:
        """Return every element of a tuple: `i, total = b.unpack(loop)`."""
        with self._one_edit():
            whole = self._operand(x)
            if not whole.shape.is_tuple:
                raise EditError(f"cannot unpack %{whole.name}: {whole.shape} is not a tuple")
            return [self.get_tuple_element(whole, i) for i in range(len(whole.shape.elements))]

    @contextmanager
    def _one_edit(self) -> Iterator[None]:
        """Drop what the block drafts if it raises. The outermost block adds the drafts."""
        drafted, captured = len(self._drafts), len(self._captures)
        self._open_calls += 1
        try:
            yield
            if self._open_calls == 1:
                drafts.commit(self._computation, self._drafts, self._before)
                self._drafts.clear()
        except BaseException:
            drafts.drop(self._drafts[drafted:])
            del self._drafts[drafted:]
            while len(self._captures) > captured:
                self._captures.popitem()
            raise
        finally:
            self._open_calls -= 1

    def _op(
        self,
        opcode: Opcode | str,
        operands: Sequence[object],
        keywords: Mapping[str, Any],
        free: Shape = _NO_SHAPE,
    ) -> Instruction:
        """Add an instruction. `free` has the parts of its shape that inference leaves open."""
        row = expect.opcode(opcode)
        attributes = dict(keywords)
        shape, name = attributes.pop("shape", None), attributes.pop("name", None)
        callees = _callees(attributes.pop("calls", ()))
        literal = attributes.pop("literal", None) if row is CONSTANT else None
        with self._one_edit():
            if row.is_elementwise and row.arity > 1:
                inputs = self._alike(operands, selects=row is SELECT)
            else:
                inputs = [self._operand(each) for each in operands]
            new = drafts.draft(
                self._computation,
                row,
                free if shape is None else as_shape(shape),
                inputs,
                infers=shape is None,
                name=name,
                callees=callees,
                attributes=attributes,
                literal=literal,
            )
            drafts.default_metadata(new, self._metadata)
            self._drafts.append(new)
        return new

    def _operand(self, value: object, element_type: str | None = None) -> Instruction:
        """Return the instruction for an operand. Numbers take `element_type`, if it is given."""
        if isinstance(value, Instruction):
            return self._local(value)
        if isinstance(value, tuple) or _holds_instructions(value):
            return self._op("tuple", value, {})  # type: ignore[arg-type]
        if not (is_array(value) or isinstance(value, int | float | complex | list)):
            raise EditError(
                f"an operand is an instruction, a number or an array, not {value!r:.60}"
            )
        if element_type is not None and is_array(value) and not _is_number(value):
            own = _own_shape(value).element_type
            if own != element_type:
                raise EditError(
                    f"an array of {own} cannot go with operands of {element_type}. "
                    f"Convert it with constant(array, '{element_type}')."
                )
        return self.constant(value, element_type)

    def _same_type(self, values: Sequence[object]) -> list[Instruction]:
        """Return the instructions for operands, in which numbers take the others' type."""
        element_type = None
        typed = [each.shape for each in values if isinstance(each, Instruction)]
        typed = typed or [_own_shape(v) for v in values if is_array(v) and not _is_number(v)]
        if typed:
            element_type = typed[0].element_type if typed[0].is_array else None
        elif values and all(map(_is_number, values)):
            element_type = _own_shape(list(values)).element_type
        return [self._operand(each, element_type) for each in values]

    def _alike(self, values: Sequence[object], *, selects: bool) -> list[Instruction]:
        """Return the operands of an elementwise opcode, with scalars broadcast to the rest."""
        flags = [self._operand(each, "pred") for each in values[:1] if selects]
        inputs = flags + self._same_type(values[len(flags) :])
        model = next((each.shape for each in reversed(inputs) if each.shape.rank), None)
        return inputs if model is None else [self._spread(each, model) for each in inputs]

    def _spread(self, x: Instruction, model: Shape) -> Instruction:
        """Return `x`, broadcast to the dimensions of `model` if it is a scalar."""
        if x.shape.rank or not x.shape.is_array or not model.rank:
            return x
        layout = model.layout if model.element_type == x.shape.element_type else None
        if model.is_unbounded:
            raise EditError(f"cannot broadcast a scalar to {model}, whose size has no bound")
        shape = array_shape(x.shape.element_type, model.dimensions, layout=layout)
        return self.op("broadcast", x, shape=shape, dimensions=())

    def _local(self, value: Instruction) -> Instruction:
        """Return `value`, or what stands in for it here if it is in an enclosing computation."""
        try:
            home = value.parent
        except HloError as error:
            raise EditError(str(error)) from None
        if home is self._computation:
            return value
        if home not in self._enclosing:
            raise EditError(
                f"%{value.name} is in %{home.name}, not in %{self._computation.name}. A nested "
                "function must use the builder that it is given, and return what others need."
            )
        if value.opcode is CONSTANT and value.shape.is_array and not value.shape.rank:
            return self.constant(value.literal, value.shape)
        if value not in self._captures:
            self._captures[value] = self.parameter(value.shape, name="outer")
        return self._captures[value]


def _own_shape(value: object) -> Shape:
    try:
        return shape_of(value)
    except HloError as error:
        raise EditError(f"cannot make a constant: {error}") from None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex) or getattr(value, "ndim", None) == 0


def _holds_instructions(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, Instruction) for each in value)


def _callees(calls: object) -> list[Computation]:
    callees = list(calls) if isinstance(calls, Iterable) else [calls]
    if any(map(callable, callees)):
        raise EditError("calls= takes computations. Make one of a function with subcomputation().")
    return expect.many(callees, Computation, "calls")
