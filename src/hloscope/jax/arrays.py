"""Turns a user's arguments into the arrays that a module takes, and its results into tuples."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from hloscope.errors import HloError
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS
from hloscope.ir.module import Module
from hloscope.ir.shape import Index, Shape, index_text
from hloscope.wording import counted, listing, printable

_PREFIXES = {"s": "int", "u": "uint", "f": "float", "b": "bfloat", "c": "complex"}


def is_inexact(shape: Shape) -> bool:
    """Whether this is an array of floating-point or complex numbers."""
    return shape.element_type in FLOAT_FORMATS or shape.element_type in COMPLEX_PARTS


def dtype_of(element_type: str) -> Any:
    """Return NumPy's type for one of XLA's."""
    size, exponent, rest = element_type.lstrip("sufbc").partition("e")
    name = _PREFIXES.get(element_type[0], "") + size + (f"_e{rest}" if exponent else "")
    import_module("ml_dtypes")  # it comes with JAX, and teaches NumPy the names of narrow types
    try:
        return import_module("numpy").dtype("bool" if element_type == "pred" else name)
    except TypeError:
        raise HloError(f"NumPy has no type for {element_type}") from None


def widened(values: Any) -> Any:
    """Return an array in a type that NumPy can compute with, without changing a value."""
    if values.dtype.isbuiltin == 1 and values.dtype.name != "float16":
        return values
    return values.astype("float32" if "float" in values.dtype.name else "int8")


def flat_arguments(module: Module, arguments: Sequence[object]) -> list[Any]:
    """Return an array for each array in the entry's parameters, or say what does not fit."""
    parameters = module.entry.parameters
    if len(arguments) != len(parameters):
        named = listing([f"{p.shape.without_layout[:200]} %{p.name}" for p in parameters], most=8)
        raise HloError(
            printable(
                f"{module.name} takes {counted(len(parameters), 'argument')}"
                f"{f' ({named})' if named else ''}, but was given {len(arguments)}. A jitted "
                "function's module takes the jax.tree.leaves of those arguments that it uses, "
                "after any large constants. Give jax.jit keep_unused=True to keep the others."
            )
        )
    arrays = []
    for number, parameter in enumerate(parameters):
        pending: list[tuple[Index, Shape, object]] = [((), parameter.shape, arguments[number])]
        while pending:
            index, shape, value = pending.pop()
            what = f"argument {number} (%{parameter.name}{index_text(index) if index else ''})"
            what += f" must be {shape.without_layout[:200]}"
            if shape.is_array:
                arrays.append(_array(value, shape, what))
            elif not shape.is_tuple:
                if value is not None:
                    raise HloError(f"{what}: pass None for it")
            elif isinstance(value, tuple | list) and len(value) == len(shape.elements):
                parts = [((*index, i), shape.elements[i], part) for i, part in enumerate(value)]
                pending.extend(reversed(parts))
            else:
                raise HloError(f"{what}: pass a tuple of {counted(len(shape.elements), 'value')}")
    return arrays


def _array(value: object, shape: Shape, what: str) -> Any:
    numpy, jax = import_module("numpy"), import_module("jax")
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    wanted = dtype_of(shape.element_type)
    try:
        given = numpy.asarray(value)
        if given.dtype.kind in "fO" and not hasattr(value, "dtype") and not is_inexact(shape):
            given = numpy.array(value, object)  # NumPy reads [1, 2**63] as floats
            is_number = all(isinstance(each, int | float | numpy.number) for each in given.flat)
        else:
            is_number = given.dtype == wanted or numpy.can_cast(given.dtype, numpy.clongdouble)
    except (ValueError, TypeError, RuntimeError) as error:
        cause = printable(str(error).partition("\n")[0])
        raise HloError(f"{what}, but it is no array: {cause}") from None
    if not is_number:
        raise HloError(f"{what}, but it is a {type(value).__name__}, and not of numbers")
    if given.shape != shape.dimensions:
        raise HloError(f"{what}, but it has the shape {list(given.shape)}")
    if given.dtype == wanted:
        return given
    # A Python float has no type of its own, so it may round, as it does in JAX.
    may_round = is_inexact(shape) and given.dtype.kind in "fc" and not hasattr(value, "dtype")
    converted = _converted(given, wanted, may_round)
    if converted is None:
        held = f"{given.dtype.name} values" if hasattr(value, "dtype") else "values"
        raise HloError(
            f"{what}, but it has {held} that {wanted.name} cannot hold. "
            "Convert it yourself if you mean them to change."
        )
    return converted


def _converted(given: Any, wanted: Any, may_round: bool) -> Any:
    """Return `given` as another type, or `None` if that changes a value."""
    numpy = import_module("numpy")
    with warnings.catch_warnings(action="ignore"), numpy.errstate(all="ignore"):
        try:
            converted = given.astype(wanted)
        except (OverflowError, ValueError, TypeError):
            return None
        if given.dtype.kind == "O" or ("int" in given.dtype.name and "int" in wanted.name):
            return converted if converted.tolist() == given.tolist() else None
        before, after = given.astype(numpy.complex128), converted.astype(numpy.complex128)
        same = (before == after) | (numpy.isnan(before) & numpy.isnan(after))
        if may_round and (wanted.kind == "c" or not before.imag.any()):
            limits = import_module("ml_dtypes").finfo(wanted)  # some types saturate
            in_range = abs(before.real) / float(limits.max) <= 1 + float(limits.eps)
            same |= in_range & numpy.isfinite(after)
        elif given.dtype.kind in "iu":  # a complex128 has too few bits to tell
            same &= after.real.astype(given.dtype) == given
    return converted if same.all() else None


def nested(shape: Shape, arrays: Iterator[Any]) -> Any:
    """Take arrays and nest them as `shape` is. A token takes none, and becomes `None`."""
    if shape.is_tuple:
        return tuple([nested(element, arrays) for element in shape.elements])
    return next(arrays) if shape.is_array else None
