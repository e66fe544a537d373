"""Turns a Python function into a computation, by calling it with a builder of its own.

A value from around the function becomes one more parameter. A loop or a branch takes only one
parameter, so `_pack` then folds them all into a tuple.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from hloscope.builder.core import Core, as_shape
from hloscope.errors import EditError
from hloscope.ir import drafts, unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.editing.names import unreserved
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Shape, tuple_shape
from hloscope.wording import counted

Function: TypeAlias = Callable[..., Any]
"""A function of a builder and some instructions, which returns an operand or a tuple of them."""


class Traced(NamedTuple):
    """A computation whose last parameters stand for the `captured` values from around it."""

    computation: Computation
    captured: list[Instruction]


class Tracing(Core):
    """Runs nested functions."""

    def subcomputation(
        self, function: Function, *parameter_shapes: Shape | str, name: str | None = None
    ) -> Computation:
        """Return a computation made by `function(b, *parameters)`, for the `calls` of `op`.

        It joins the module with the first instruction that calls it.
        """
        with self._one_edit():
            shapes = [as_shape(shape) for shape in parameter_shapes]
            callee = self._closed(function, shapes, "function")
            if name is not None:
                callee.rename(name)
            return callee

    def _closed(
        self, function: Function, shapes: list[Shape], role: str, result: Shape | None = None
    ) -> Computation:
        """Return the computation of a function to which nothing more can be passed."""
        callee, captured = self._trace(function, shapes, role, result)
        if captured:
            raise EditError(
                f"a {role} cannot use %{captured[0].name} from around it, since XLA passes it "
                "only its own arguments. Scalar constants are the exception."
            )
        return callee

    def _trace(
        self, function: Function, shapes: list[Shape], role: str, result: Shape | None = None
    ) -> Traced:
        """Run a function on parameters of these shapes. Numbers that it returns suit `result`."""
        callee = drafts.computation_for(self._computation, function_name(function, role))
        inner: Tracing = self._builder_of(callee)
        inner._enclosing = (*self._enclosing, self._computation)
        try:
            inner._fill(function, shapes, role, result)
        finally:
            inner._enclosing = ()
        return Traced(callee, list(inner._captures))

    def _fill(
        self, function: Function, shapes: list[Shape], role: str, result: Shape | None
    ) -> None:
        """Add the parameters and what the function makes of them, and set the root."""
        names = _parameter_names(function, len(shapes), role)
        parameters = [
            self.parameter(shape, name=name) for shape, name in zip(shapes, names, strict=True)
        ]
        returned = function(self, *parameters)
        if returned is None:
            raise EditError(f"the {role} returned nothing: return its result")
        with self._one_edit():
            root = self._result(returned, result)
        self._computation.root = root

    def _result(self, value: object, wanted: Shape | None) -> Instruction:
        if isinstance(value, list | tuple):
            if wanted is not None and wanted.is_array and len(value) == 1:
                return self._result(value[0], wanted)
            fits = wanted is not None and len(wanted.elements) == len(value)
            parts = wanted.elements if wanted is not None and fits else [None] * len(value)
            return self.tuple(*map(self._result, value, parts))
        if wanted is not None and len(wanted.elements) == 1 and not _is_tuple(value):
            return self._result([value], wanted)
        if wanted is None or not wanted.is_array or isinstance(value, Instruction):
            return self._operand(value)
        return self._spread(self._operand(value, wanted.element_type), wanted)

    def _pack(self, traced: Traced, captured: list[Instruction]) -> None:
        """Make a computation take one tuple: its own parameters, and then `captured`."""
        callee = traced.computation
        old = callee.parameters
        count = len(old) - len(traced.captured)
        places = {value: place for place, value in enumerate(captured, count)}
        numbers = [*range(count), *[places[value] for value in traced.captured]]
        inner = self._builder_of(callee, callee.instructions[0])
        shape = tuple_shape([each.shape for each in (*old[:count], *captured)])
        state = inner.parameter(shape, name="state")
        for number, parameter in zip(numbers, old, strict=True):
            if parameter.user_count or parameter is callee.root:
                element = inner.get_tuple_element(state, number, name=parameter.name)
                parameter.replace_all_uses_with(element)
        unchecked.erase(callee, list(old))

    def _builder_of(self, callee: Computation, before: Instruction | None = None) -> Self:
        inner: Self = type(self)(callee, before=before)
        inner._metadata = self._metadata
        return inner


def function_name(function: object, role: str) -> str:
    """Return the name for a function's computation: its own, or for a lambda its `role`."""
    return _legal(getattr(function, "__name__", "")) or role.replace(" ", "_")


def _legal(name: str) -> str | None:
    return unreserved(name) if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else None


def _is_tuple(value: object) -> bool:
    return isinstance(value, Instruction) and value.shape.is_tuple


def _parameter_names(function: Function, count: int, role: str) -> Sequence[str | None]:
    """Return the function's names for `count` parameters, which it must be able to take."""
    if not callable(function):
        raise EditError(f"a {role} is a function or a computation, not {function!r:.60}")
    try:
        signature = inspect.signature(function)
    except ValueError:  # a built-in
        return [None] * count
    try:
        bound = signature.bind(*range(-1, count))
    except TypeError as error:
        raise EditError(
            f"the {role} must take a builder and {counted(count, 'more argument')}: {error}"
        ) from None
    names = {n: _legal(name) for name, n in bound.arguments.items() if isinstance(n, int)}
    return [names.get(number) for number in range(count)]
