"""Writes numbers, nested lists and arrays as the text of a literal, which reads back exactly.

An array is anything with an `__array__` method, such as NumPy's and JAX's arrays and scalars.
NumPy is imported only once one of those is met. The time is linear in the elements.
"""

from __future__ import annotations

import importlib
import math
import re
from collections.abc import Sequence
from numbers import Number
from typing import Any, Final

from hloscope.errors import HloError
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS, integer_range, rounded
from hloscope.ir.shape import ELEMENT_BITS, MAX_NESTING, TOO_DEEP, Shape, array_shape
from hloscope.ir.syntax.literal import check_literal
from hloscope.ir.syntax.tidying import tidied

_DTYPE: Final = re.compile(r"(int|uint|float|bfloat|complex)(\d+)_?(\w*)")
_PREFIXES: Final = {"int": "s", "uint": "u", "float": "f", "bfloat": "bf", "complex": "c"}
# The types that JAX gives Python's numbers. Each holds those before it.
_DEFAULT_TYPES: Final = {bool: "pred", int: "s32", float: "f32", complex: "c64"}
_MOST_FILLED: Final = 1 << 24
_EXACT_INTEGERS: Final = 1 << 53


def is_array(value: object) -> bool:
    """Return whether a value is an array or a scalar of NumPy's, or converts itself to one."""
    return hasattr(type(value), "__array__")


def as_python(value: object) -> Any:
    """Return an array as Python's numbers and lists, and any other value as it is."""
    return _as_numpy(value)[0].tolist() if is_array(value) else value


def shape_of(value: object) -> Shape:
    """Return the shape of an array, or that which JAX would give a number or a nested list."""
    if is_array(value):
        array, element_type = _as_numpy(value)
        return array_shape(element_type, array.shape)
    sizes, items = _flattened(value)
    own = {_as_numpy(item)[1] for item in items if is_array(item)}
    if len(own) > 1:
        raise HloError(f"it mixes the types {' and '.join(sorted(own))}")
    kinds = {type(item) for item in items}
    plain = [name for kind, name in _DEFAULT_TYPES.items() if kind in kinds]
    return array_shape(own.pop() if own else plain[-1] if plain else "f32", sizes)


def write_literal(shape: Shape, value: object) -> str:
    """Return `value` as a literal of `shape`. One number fills an array.

    A float is rounded to the element type. It is an `HloError` if a number is out of the
    type's range, or would lose its fraction or its imaginary part.
    """
    if shape.is_tuple:
        if not isinstance(value, list | tuple) or len(value) != len(shape.elements):
            raise HloError(f"{shape.without_layout} needs a tuple of {len(shape.elements)} values")
        return "(" + ", ".join(map(write_literal, shape.elements, value)) + ")"
    if not shape.is_array or shape.is_unbounded:
        raise HloError(f"a constant cannot have the shape {shape}")
    element_type = shape.element_type
    if is_array(value):
        sizes, texts = _array_texts(value, element_type)
    else:
        sizes, items = _flattened(value)
        texts = [_item_text(item, element_type) for item in items]
    if not sizes:
        if shape.element_count > _MOST_FILLED:
            raise HloError(f"one number cannot fill {shape.without_layout}: broadcast a scalar")
        texts *= shape.element_count
    elif sizes != shape.dimensions[: len(sizes) if 0 in sizes else None]:
        raise HloError(f"its dimensions are {list(sizes)}, not those of {shape.without_layout}")
    return nested(texts, shape.dimensions)


def nested(texts: list[str], sizes: Sequence[int]) -> str:
    """Put the texts of an array's elements in braces, from the innermost dimension outwards."""
    for axis in reversed(range(len(sizes))):
        size = sizes[axis]
        rows = range(math.prod(sizes[:axis]))
        texts = ["{" + ",".join(texts[row * size : (row + 1) * size]) + "}" for row in rows]
    return texts[0]


def _as_numpy(value: object) -> tuple[Any, str]:
    """Return a NumPy array in the machine's byte order, and its element type."""
    numpy = importlib.import_module("numpy")
    if numpy.ma.is_masked(value):
        raise HloError("some elements of the array are masked")
    try:
        array = numpy.asarray(value)
    except (TypeError, RuntimeError) as error:  # a tracer, or an array that was donated
        raise HloError(f"the array has no value: {str(error).splitlines()[0]}") from None
    name = array.dtype.name
    match = _DTYPE.fullmatch(name)
    element_type = _PREFIXES[match[1]] + match[2] + match[3] if match else None
    element_type = "pred" if name == "bool" else element_type
    if element_type is None or element_type not in ELEMENT_BITS:
        raise HloError(f"HLO has no element type for the dtype {name}")
    return array if array.dtype.isnative else array.astype(name), element_type


def _flattened(value: object) -> tuple[tuple[int, ...], list[Any]]:
    """Return the dimensions of a nested list, and its items in row-major order."""
    sizes: list[int] = []
    items: list[Any] = [value]
    while any(map(_is_row, items)):
        if not all(map(_is_row, items)) or len(set(map(len, items))) > 1:
            raise HloError("its rows differ in length")
        if len(sizes) > MAX_NESTING:
            raise HloError(TOO_DEEP)
        sizes.append(len(items[0]))
        items = [item for row in items for item in row]
    return tuple(sizes), items


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (
        is_array(value) and getattr(value, "ndim", 0) > 0
    )


def _array_texts(value: object, element_type: str) -> tuple[tuple[int, ...], list[str]]:
    array, own_type = _as_numpy(value)
    flat = array.ravel()
    part_type = COMPLEX_PARTS.get(own_type, own_type)
    if own_type != element_type or part_type not in FLOAT_FORMATS:
        return array.shape, [_item_text(item, element_type) for item in flat.tolist()]
    # Python's floats would lose the payload of a NaN, so each number is known by its bits.
    parts = flat.view(flat.real.dtype)
    patterns = parts.view(f"u{parts.itemsize}").tolist()
    distinct = dict(zip(patterns, parts.tolist(), strict=True))
    known = {bits: _stored_text(number, bits, part_type) for bits, number in distinct.items()}
    texts = [known[bits] for bits in patterns]
    return array.shape, paired(texts) if own_type in COMPLEX_PARTS else texts


def paired(parts: list[str]) -> list[str]:
    """Return the texts of complex numbers, given those of their real and imaginary parts."""
    return [f"({real}, {imag})" for real, imag in zip(parts[::2], parts[1::2], strict=True)]


def _stored_text(number: float, bits: int, element_type: str) -> str:
    """Write a number that its type holds exactly, in few digits."""
    form = FLOAT_FORMATS[element_type]
    if math.isnan(number):
        sign = "-" if bits >> (ELEMENT_BITS[element_type] - 1) and not form.is_positive else ""
        payload = bits % (1 << form.mantissa_bits)
        is_usual = not form.has_nan_payloads or 2 * payload == 1 << form.mantissa_bits
        return f"{sign}nan" if is_usual else f"{sign}nan({payload:#x})"
    if number and element_type != "f64":
        for text in (f"{number:.6g}", f"{number:.9g}"):
            if abs(float(text)) <= form.largest and rounded(float(text), form) == number:
                return text
    return repr(number)  # which keeps the sign of a zero, as XLA would not for "-0"


def _item_text(item: Any, element_type: str) -> str:
    if not isinstance(item, bool | int | float | complex) or is_array(item):
        if is_array(item) and hasattr(item, "ndim"):
            return _array_texts(item, element_type)[1][0]
        if isinstance(item, str):  # HLO text, such as "nan(0x1)"
            check_literal(array_shape(element_type), item)
            return tidied(item)
        if not isinstance(item, Number):
            raise HloError(f"{item!r:.60} is not a number")
    if element_type in COMPLEX_PARTS:
        part_type = COMPLEX_PARTS[element_type]
        return paired([_float_text(item.real, part_type), _float_text(item.imag, part_type)])[0]
    if item.imag:
        raise HloError(f"{element_type} cannot hold the complex number {item}")
    if element_type in FLOAT_FORMATS:
        return _float_text(item.real, element_type)
    low, high = integer_range(element_type)
    if not low <= item.real <= high or item.real != int(item.real):
        raise HloError(f"{element_type} cannot hold {_shown(item)}")
    return str(bool(item)).lower() if element_type == "pred" else str(int(item.real))


def _float_text(number: Any, element_type: str) -> str:
    form = FLOAT_FORMATS[element_type]
    if number != number:
        fits = not form.saturates
    elif abs(number) == math.inf:
        fits = form.has_nan_payloads  # the formats that follow IEEE 754
    else:
        fits = abs(number) <= FLOAT_FORMATS["f64"].largest and (number > 0 or not form.is_positive)
        fits = fits and abs(rounded(float(number), form._replace(saturates=False))) <= form.largest
    if not fits:
        raise HloError(f"{element_type} cannot hold {_shown(number)}")
    if number != number:
        return "-nan" if math.copysign(1, number) < 0 else "nan"
    if isinstance(number, int) and abs(number) <= min(_EXACT_INTEGERS, form.largest):
        return str(int(number))
    if form.largest < abs(number) < math.inf:  # XLA rounds it too, but not in a complex number
        return repr(math.copysign(form.largest, number))
    return repr(float(number))


def _shown(number: Any) -> str:
    is_long = isinstance(number, int) and number.bit_length() > 128
    return f"an integer of {number.bit_length()} bits" if is_long else str(number)
