"""Reads the values of constants from their text, as XLA's parser reads a `Literal`.

A constant stays text in the IR. Checking it takes linear time and constant
memory, and a number that plainly fits its type is not even converted.
"""

from __future__ import annotations

import math
import re
from typing import Any, Final, NamedTuple, final

from mypy_extensions import i64

from hloscope.errors import HloError
from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS, integer_range, rounded
from hloscope.ir.shape import MAX_NESTING, TOO_DEEP, Shape, tuple_shape
from hloscope.ir.syntax import grammars
from hloscope.ir.syntax.grammars import error_since
from hloscope.ir.syntax.scanner import (
    CLOSE_BRACE,
    CLOSE_PAREN,
    COMMA,
    DOT,
    MINUS,
    OPEN_BRACE,
    OPEN_PAREN,
    ZERO,
    Scanner,
    continues_word,
    is_digit,
)

_DOTS: Final = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*|(\.\.\.)", re.S)
_NAN: Final = re.compile(r"(-?)nan(?:\(0x([0-9a-fA-F]+)\))?")
_PLUS: Final = 43
_SMALL_E: Final = 101
_PLAIN_DIGITS: Final = 18
_PLAIN_LIMIT: Final[int] = 10**_PLAIN_DIGITS


class Literal(NamedTuple):
    """The `literal` attribute of a custom call. `values` is as `literal_values` gives it."""

    shape: Shape
    values: tuple[Any, ...] | None


def is_elided(text: str) -> bool:
    """Return whether the text leaves values out, as `{...}` does."""
    return "..." in text and any(_DOTS.findall(text))


def require_shallow(shape: Shape) -> None:
    """Refuse a shape whose values would nest deeper than the readers allow."""
    for index, leaf in shape.leaves():
        if len(index) + leaf.rank + (leaf.element_type in COMPLEX_PARTS) > MAX_NESTING:
            raise HloError(TOO_DEEP)


def check_literal(shape: Shape, text: str) -> None:
    """Raise `TextError` unless `text` is a value of `shape`."""
    _read_all(shape, text, None)


def literal_values(shape: Shape, text: str) -> tuple[Any, ...] | None:
    """Return the elements in row-major order, leaf after leaf, or `None` if any are left out.

    Equal values give equal results however written: floats are rounded to their type, a
    complex number gives its two parts, and a NaN gives a string (`"nan"`,
    `"-nan(0x1)"`), since no float NaN equals itself. Python holds that `0.0 == -0.0`,
    so compare the `repr` where the sign of zero matters.
    """
    values: list[Any] = []
    _read_all(shape, text, values)
    return _if_complete(shape, values)


def _if_complete(shape: Shape, values: list[Any]) -> tuple[Any, ...] | None:
    leaves = shape.subshapes
    count = sum([s.element_count * (2 if s.element_type in COMPLEX_PARTS else 1) for s in leaves])
    return tuple(values) if len(values) == count else None


def read_shaped_literal(scanner: Scanner) -> Literal:
    """Read a literal that states its own shapes, such as `(s32[] 1, f32[2]{0} {2, 3})`."""
    values: list[Any] = []
    shape = _read_shaped(scanner, values, 0)
    return Literal(shape, _if_complete(shape, values))


def _read_shaped(scanner: Scanner, values: list[Any], depth: int) -> Shape:
    if scanner.peek() != OPEN_PAREN:
        shape = grammars.shape(scanner)
        _read(scanner, shape, values)
        return shape
    if depth >= MAX_NESTING:
        raise scanner.error(TOO_DEEP)
    scanner.position += 1
    elements: list[Shape] = []
    while not scanner.accept_code(CLOSE_PAREN):
        elements.append(_read_shaped(scanner, values, depth + 1))
        scanner.accept_code(COMMA)
    return tuple_shape(elements)


def _read_all(shape: Shape, text: str, values: list[Any] | None) -> None:
    # XLA prints any tuple constant like this, although it cannot read that back.
    if text == "{...}" and (shape.dimensions or not shape.is_array):
        return
    scanner = Scanner(text)
    _read(scanner, shape, values)
    scanner.expect_end()


def _read(scanner: Scanner, shape: Shape, values: list[Any] | None) -> None:
    if shape.is_tuple:
        scanner.expect("(", "to open a tuple's value")
        for number, element in enumerate(shape.elements):
            if number:
                scanner.accept_code(COMMA)
            _read(scanner, element, values)
        scanner.expect(")", f"to close a tuple of {len(shape.elements)}")
    elif not shape.is_array or (shape.dimensions and min(shape.dimensions) < 0):
        raise scanner.error(f"a constant cannot have the shape {shape}")
    else:
        _ArrayReader(scanner, shape, values).read()


@final
class _ArrayReader:
    """Reads one array, and adds its elements to `values` unless that is `None`."""

    def __init__(self, scanner: Scanner, shape: Shape, values: list[Any] | None) -> None:
        self._scanner = scanner
        self._shape = shape
        self._values = values
        self._is_complex = shape.element_type in COMPLEX_PARTS
        self._type = COMPLEX_PARTS.get(shape.element_type, shape.element_type)
        self._format = FLOAT_FORMATS.get(self._type)
        # Integers in this range plainly fit, as do floats with so many digits before the point.
        self._least: i64 = 0
        self._most: i64 = 0
        self._whole_digits: i64 = 0
        if self._format is None:
            least, most = integer_range(self._type)
            self._least, self._most = max(least, -_PLAIN_LIMIT), min(most, _PLAIN_LIMIT)
        elif not self._format.is_positive:
            self._whole_digits = int(math.log10(self._format.largest))

    def read(self) -> None:
        scanner = self._scanner
        sizes = self._shape.dimensions
        if not (sizes and scanner.accept_code(OPEN_BRACE)):
            # XLA takes a bare number for any array, and its own tests are full of them.
            if 0 in sizes:
                raise scanner.expected("'{' to open an empty array")
            self._element()
            return
        counts = [0]
        while counts:
            code = scanner.peek()
            if code == COMMA:
                scanner.position += 1
            elif code == CLOSE_BRACE:
                count = counts.pop()
                size = sizes[len(counts)]
                if count != size:
                    raise scanner.error(
                        f"dimension {len(counts)} of {self._shape.without_layout} "
                        f"needs {size} elements, but has {count}"
                    )
                scanner.position += 1
            elif code == DOT and len(counts) == 1 and scanner.accept("..."):
                counts[0] = max(counts[0], sizes[0])
            elif len(counts) == len(sizes):
                counts[-1] += self._elements()
            elif code == OPEN_BRACE:
                scanner.position += 1
                counts[-1] += 1
                counts.append(0)
            else:
                raise scanner.expected(f"'{{' in a value of {self._shape.without_layout}")

    def _elements(self) -> int:
        """Read as many elements as follow one another as XLA prints them, and count them."""
        scanner = self._scanner
        count: i64 = 1
        self._element()
        while scanner.at(scanner.position) == COMMA:
            scanner.position += 1
            code = scanner.peek()
            if not (is_digit(code) or code == MINUS):
                break
            self._element()
            count += 1
        return count

    def _element(self) -> None:
        if not self._is_complex:
            self._number()
            return
        self._scanner.expect("(", "to open a complex number")
        self._number()
        self._scanner.expect(",", "after the real part")
        self._number()
        self._scanner.expect(")", "to close a complex number")

    def _number(self) -> None:
        scanner = self._scanner
        scanner.peek()
        start = scanner.position
        stop = (
            self._plain_integer_end(start) if self._format is None else self._plain_float_end(start)
        )
        if stop and not continues_word(scanner.at(stop)):
            scanner.position = stop
            if self._values is not None:
                self._values.append(self._plain_value(scanner.text[start:stop]))
            return
        value: object = self._integer(start) if self._format is None else self._float(start)
        if continues_word(scanner.at(scanner.position)):
            scanner.position = start
            raise scanner.expected(f"a value of type {self._type}")
        if self._values is not None:
            self._values.append(value)

    def _plain_integer_end(self, start: i64) -> i64:
        """Return where the integer at `start` ends, or 0 if it needs a closer look."""
        scanner = self._scanner
        first = start + 1 if scanner.at(start) == MINUS else start
        stop = self._digits_end(first)
        if not 0 < stop - first <= _PLAIN_DIGITS:
            return 0
        size = self._digits_value(first, stop)
        return stop if self._least <= (size if first == start else -size) <= self._most else 0

    def _plain_float_end(self, start: i64) -> i64:
        """Return where the float at `start` ends, or 0 if it needs a closer look."""
        scanner = self._scanner
        first = start + 1 if scanner.at(start) == MINUS else start
        stop = self._digits_end(first)
        digits = stop - first
        if not 0 < digits <= _PLAIN_DIGITS:
            return start + 4 if scanner.sees("-inf") else 0
        if scanner.at(stop) == DOT:
            stop = self._digits_end(stop + 1)
        if scanner.at(stop) == _SMALL_E:
            sign = scanner.at(stop + 1)
            first = stop + 2
            stop = self._digits_end(first)
            if (sign != _PLUS and sign != MINUS) or not 0 < stop - first <= 3:
                return 0
            if sign == _PLUS:
                digits += self._digits_value(first, stop)
        return stop if digits <= self._whole_digits else 0

    def _digits_end(self, position: i64) -> i64:
        while is_digit(self._scanner.at(position)):
            position += 1
        return position

    def _digits_value(self, position: i64, stop: i64) -> i64:
        value: i64 = 0
        while position < stop:
            value = value * 10 + self._scanner.at(position) - ZERO
            position += 1
        return value

    def _plain_value(self, written: str) -> object:
        if self._format is not None:
            return rounded(float(written), self._format)
        # Not one conditional expression, in which mypyc would widen the bool to an int.
        if self._type == "pred":
            return int(written) != 0
        return int(written)

    def _integer(self, start: int) -> object:
        scanner = self._scanner
        if self._type == "pred":
            is_word = scanner.sees("t") or scanner.sees("f")
            return grammars.boolean(scanner) if is_word else bool(grammars.int64(scanner))
        value = grammars.int64(scanner)
        if self._type == "u64":
            return value % (1 << 64)
        low, high = integer_range(self._type)
        if not low <= value <= high:
            raise error_since(
                scanner, start, f"{value} is outside {self._type}'s range, {low} to {high}"
            )
        return value

    def _float(self, start: int) -> object:
        scanner = self._scanner
        form = self._format
        assert form is not None
        if scanner.sees("nan") or scanner.sees("-nan"):
            return self._nan(start)
        value = grammars.float64(scanner)
        # XLA rounds a real number before it checks the range, but not a complex one.
        stored = rounded(value, form)
        overflows = abs(value if self._is_complex else stored) > form.largest
        if not math.isinf(value) and (overflows or (form.is_positive and value <= 0)):
            raise error_since(scanner, start, f"{value} is outside {self._type}'s range")
        return stored

    def _nan(self, start: int) -> str:
        scanner = self._scanner
        match = _NAN.match(scanner.text, start)
        assert match is not None
        assert self._format is not None
        scanner.position = match.end()
        sign, digits = match.groups()
        bits = self._format.mantissa_bits if self._format.has_nan_payloads else 0
        quiet = 1 << 51
        payload = int(digits, 16) if digits else quiet
        if payload != quiet and not 0 < payload < 1 << bits:
            raise error_since(
                scanner, start, f"a NaN of type {self._type} cannot have this payload"
            )
        is_default = payload == quiet or 2 * payload == 1 << bits
        return f"{sign}nan" if is_default else f"{sign}nan({payload:#x})"
