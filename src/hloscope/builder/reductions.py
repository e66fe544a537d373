"""The builder's methods for opcodes that apply a small computation to scalars."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeAlias

from hloscope.builder.arrays import listed
from hloscope.builder.core import Operand
from hloscope.builder.tracing import Function, Tracing
from hloscope.errors import EditError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Shape, array_shape, tuple_shape

Reducer: TypeAlias = Function | Computation | str
"""A function `f(b, *accumulated, *elements)` of scalars, a computation, or an opcode's name."""

Operands: TypeAlias = Operand | Sequence[Operand]
"""One operand, or a list or tuple of several."""


class Reductions(Tracing):
    """With several operands, each of these returns a tuple."""

    def reduce(
        self,
        x: Operands,
        init: Operands,
        reducer: Reducer,
        dimensions: Iterable[int] | None = None,
        **attributes: Any,
    ) -> Instruction:
        """Reduce some dimensions of `x`, by default all: `b.reduce(x, 0, "add", [1])`."""
        with self._one_edit():
            inputs, initial = self._with_initial(x, init)
            if dimensions is None:
                dimensions = range(inputs[0].shape.rank)
            keywords = {"dimensions": dimensions, "calls": [self._reducer(reducer, initial)]}
            return self._op("reduce", inputs + initial, keywords | attributes)

    def reduce_window(
        self,
        x: Operands,
        init: Operands,
        reducer: Reducer,
        window: Iterable[Any] | str,
        **attributes: Any,
    ) -> Instruction:
        """Reduce each position of a `window`, such as `[2, 2]` or `"{size=2 stride=2}"`."""
        with self._one_edit():
            inputs, initial = self._with_initial(x, init)
            keywords = {"window": window, "calls": [self._reducer(reducer, initial)]}
            return self._op("reduce-window", inputs + initial, keywords | attributes)

    def all_reduce(self, x: Operands, reducer: Reducer, **attributes: Any) -> Instruction:
        """Reduce `x` across devices. Give `replica_groups=` unless all take part."""
        with self._one_edit():
            inputs = self._operands(x)
            keywords = {"replica_groups": (), "calls": [self._reducer(reducer, inputs[:1])]}
            return self._op("all-reduce", inputs, keywords | attributes)

    def scatter(
        self,
        x: Operands,
        indices: Operand,
        updates: Operands,
        reducer: Reducer,
        *,
        update_window_dims: Iterable[int],
        inserted_window_dims: Iterable[int],
        scatter_dims_to_operand_dims: Iterable[int],
        index_vector_dim: int,
        **attributes: Any,
    ) -> Instruction:
        """Return `x` with `updates` combined into it at `indices`, by `reducer(b, old, new)`."""
        with self._one_edit():
            inputs, new = self._with_initial(x, updates)
            keywords = {
                "update_window_dims": update_window_dims,
                "inserted_window_dims": inserted_window_dims,
                "scatter_dims_to_operand_dims": scatter_dims_to_operand_dims,
                "index_vector_dim": index_vector_dim,
                "calls": [self._reducer(reducer, inputs)],
            }
            return self._op("scatter", [*inputs, indices, *new], keywords | attributes)

    def select_and_scatter(
        self,
        x: Operand,
        source: Operand,
        init: Operand,
        select: Function | Computation | str,
        scatter: Reducer,
        window: Iterable[Any] | str,
        **attributes: Any,
    ) -> Instruction:
        """Scatter `source` to the element of `x` that `select` prefers in each `window`.

        `select` is a comparator, as for `sort`.
        """
        with self._one_edit():
            inputs = self._same_type([x, source, init])
            callees = [self._comparator(select, inputs[:1]), self._reducer(scatter, inputs[2:])]
            keywords = {"window": window, "calls": callees}
            return self._op("select-and-scatter", inputs, keywords | attributes)

    def sort(
        self,
        x: Operands,
        comparator: Function | Computation | str = "LT",
        dimension: int | None = None,
        **attributes: Any,
    ) -> Instruction:
        """Sort along one dimension, by default the last.

        `comparator` takes two scalars of each operand in turn, and says whether the first comes
        first. A direction, `"LT"` or `"GT"`, compares those of the first operand.
        """
        with self._one_edit():
            inputs = self._operands(x)
            if not inputs[0].shape.rank:
                raise EditError(f"sort takes arrays, not {inputs[0].shape}")
            keywords = {
                "dimensions": [inputs[0].shape.rank - 1 if dimension is None else dimension],
                "calls": [self._comparator(comparator, inputs)],
            }
            return self._op("sort", inputs, keywords | attributes)

    def map(
        self, function: Function | Computation, *operands: Operand, **attributes: Any
    ) -> Instruction:
        """Apply `function(b, *scalars)` to each element. It may use scalars from around it."""
        with self._one_edit():
            inputs = self._operands(operands)
            shape = inputs[0].shape
            if not isinstance(function, Computation):
                function, captured = self._trace(function, _scalars(inputs), "mapped function")
                for value in captured:
                    if value.shape.rank or not value.shape.is_array:
                        raise EditError(
                            f"a mapped function cannot use %{value.name} from around it, "
                            "which is not a scalar. Pass it as an operand."
                        )
                    inputs.append(self._spread(self._local(value), shape))
            keywords = {"dimensions": range(shape.rank), "calls": [function]}
            return self._op("map", inputs, keywords | attributes)

    def _operands(self, values: object) -> list[Instruction]:
        inputs = [self._operand(each) for each in listed(values)]
        if not inputs:
            raise EditError("it takes at least one operand")
        for each in inputs:
            if not each.shape.is_array:
                raise EditError(f"%{each.name} is {each.shape.without_layout}, not an array")
        return inputs

    def _with_initial(
        self, values: object, others: object
    ) -> tuple[list[Instruction], list[Instruction]]:
        """Return the inputs, and for each one other operand, in its type if that is a number."""
        inputs, given = self._operands(values), listed(others)
        if len(given) != len(inputs):
            raise EditError(f"{len(inputs)} inputs need as many values to go with them")
        pairs = zip(given, inputs, strict=True)
        return inputs, self._operands([self._operand(v, x.shape.element_type) for v, x in pairs])

    def _reducer(self, reducer: Reducer, accumulated: list[Instruction]) -> Computation:
        if isinstance(reducer, Computation):
            return reducer
        shapes = _scalars(accumulated)
        result = shapes[0] if len(shapes) == 1 else tuple_shape(shapes)
        if callable(reducer):
            return self._closed(reducer, shapes * 2, "reducer", result)

        def each_pair(b: Self, *scalars: Instruction) -> list[Instruction]:
            pairs = zip(scalars, scalars[len(shapes) :], strict=False)
            return [b.op(reducer, *pair) for pair in pairs]

        each_pair.__name__ = f"{reducer}_{shapes[0].element_type}"
        return self._closed(each_pair, shapes * 2, "reducer", result)

    def _comparator(
        self, comparator: Function | Computation | str, inputs: list[Instruction]
    ) -> Computation:
        if isinstance(comparator, Computation):
            return comparator
        shapes = [shape for shape in _scalars(inputs) for _ in range(2)]
        if callable(comparator):
            return self._closed(comparator, shapes, "comparator", array_shape("pred"))
        return self._closed(
            lambda b, x, y, *_: b.op("compare", x, y, direction=comparator), shapes, "comparator"
        )


def _scalars(arrays: list[Instruction]) -> list[Shape]:
    return [array_shape(each.shape.element_type) for each in arrays]
