"""The small grammars that attribute values are made of: numbers, names, lists and fields.

A grammar is a function that reads one value at a scanner's cursor or raises
`TextError`. Each takes time linear in what it reads, and none recurses.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Final, TypeAlias, TypeVar, final

from mypy_extensions import i64

from hloscope.ir.element_formats import FLOAT_FORMATS
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.enums import Names
from hloscope.ir.syntax.scanner import (
    CLOSE_BRACE,
    COMMA,
    EQUALS,
    OPEN_BRACE,
    QUOTE,
    Scanner,
    TextError,
)
from hloscope.ir.syntax.shape_reader import ShapeReader
from hloscope.wording import listing

T = TypeVar("T")
Grammar: TypeAlias = Callable[[Scanner], Any]

_INT64_MAX: Final = 2**63 - 1
_DECIMAL: Final = re.compile(r"(?:-?[0-9]+\.?[0-9]*|-\.[0-9]+)(?:[eE][+-]?[0-9]+)?|-?inf|-?nan")


def error_since(scanner: Scanner, start: int, cause: str) -> TextError:
    """Return an error that points at everything read since `start`."""
    return TextError(cause, start, max(1, scanner.position - start))


def next_offset(scanner: Scanner) -> int:
    """Skip spaces and comments, and return the position of whatever comes next."""
    scanner.peek()
    return scanner.position


def int64(scanner: Scanner) -> int:
    """Read an integer. As in XLA, one from 2**63 up to 2**64 wraps around to a negative one."""
    start = next_offset(scanner)
    value = scanner.integer()
    if scanner.position - start < 19 or -_INT64_MAX - 1 <= value <= _INT64_MAX:
        return value
    if not 0 < value < 1 << 64:
        raise error_since(scanner, start, "this integer does not fit in 64 bits")
    return value - (1 << 64)


def int32(scanner: Scanner) -> int:
    """Read an integer that fits in 32 signed bits."""
    start = next_offset(scanner)
    value = int64(scanner)
    if not -(2**31) <= value < 2**31:
        raise error_since(scanner, start, "this integer does not fit in 32 bits")
    return value


def float64(scanner: Scanner) -> float:
    """Read a number, `inf` or `nan`. A finite number that overflows f64 is an error."""
    start = next_offset(scanner)
    match = _DECIMAL.match(scanner.text, start)
    if match is None:
        raise scanner.expected("a number")
    written: str = match.group()
    if len(written) > 18 and written.lstrip("-").isdigit():
        return float(int64(scanner))
    scanner.position = match.end()
    value = float(written)
    if math.isinf(value) and not written.endswith("inf"):
        raise error_since(scanner, start, "this number is out of range for f64")
    return value


def float32(scanner: Scanner) -> float:
    """Read a number within the range of f32. It is not rounded to that type."""
    start = next_offset(scanner)
    value = float64(scanner)
    if abs(value) > FLOAT_FORMATS["f32"].largest:
        raise error_since(scanner, start, "this number is out of range for f32")
    return value


def boolean(scanner: Scanner) -> bool:
    """Read `true` or `false`."""
    if scanner.accept_word("true"):
        return True
    if scanner.accept_word("false"):
        return False
    raise scanner.expected("true or false")


def string(scanner: Scanner) -> str:
    """Read a quoted string, and return it unescaped."""
    return scanner.string()


def shape(scanner: Scanner) -> Shape:
    """Read one shape, with its layout if it has one."""
    return ShapeReader(scanner).read()


def json_or_string(scanner: Scanner) -> str:
    """Read a quoted string, or a JSON object as its text. Like XLA, this only matches braces."""
    if scanner.peek() != OPEN_BRACE:
        return scanner.string()
    text = scanner.text
    start = scanner.position
    position = start
    depth: i64 = 0
    while position < scanner.end:
        code: i64 = ord(text[position])
        position = scanner.string_end(position) if code == QUOTE else position + 1
        if code == OPEN_BRACE:
            depth += 1
        elif code == CLOSE_BRACE:
            depth -= 1
            if depth == 0:
                scanner.position = position
                return text[start:position]
    raise TextError("this '{' is never closed", start)


def opens(scanner: Scanner, opening: str = "{", closing: str = "}") -> bool:
    """Step into a list, and return whether it has items. If it has none, step out again."""
    scanner.expect(opening)
    return not scanner.accept(closing)


def continues(scanner: Scanner, closing: str = "}") -> bool:
    """After an item of a list, step over a comma or the list's end. Return whether more follow."""
    if scanner.accept_code(COMMA):
        return True
    scanner.expect(closing, "or ','")
    return False


def items(
    scanner: Scanner, item: Callable[[Scanner], T], opening: str = "{", closing: str = "}"
) -> tuple[T, ...]:
    """Read a bracketed list with commas between its items."""
    values: list[T] = []
    more = opens(scanner, opening, closing)
    while more:
        values.append(item(scanner))
        more = continues(scanner, closing)
    return tuple(values)


def separated(scanner: Scanner, separator: int = COMMA) -> tuple[int, ...]:
    """Read one or more integers that have no brackets around them."""
    values = [int64(scanner)]
    while scanner.accept_code(separator):
        values.append(int64(scanner))
    return tuple(values)


def integers(scanner: Scanner) -> tuple[int, ...]:
    """Read a list of integers in braces, such as `{0,1}`."""
    if not opens(scanner):
        return ()
    values = separated(scanner)
    scanner.expect("}", "or ','")
    return values


def booleans(scanner: Scanner) -> tuple[bool, ...]:
    """Read a list of booleans in braces, such as `{true,false}`."""
    return items(scanner, boolean)


def shapes(scanner: Scanner) -> tuple[Shape, ...]:
    """Read a list of shapes in braces, such as `{f32[8]{0}, s32[]}`."""
    return items(scanner, shape)


def sees_nested(scanner: Scanner) -> bool:
    """Return whether two opening braces come next."""
    start = scanner.position
    found = scanner.accept_code(OPEN_BRACE) and scanner.peek() == OPEN_BRACE
    scanner.position = start
    return found


def key(scanner: Scanner) -> str:
    """Read a name and the `=` after it. XLA allows no space between the two."""
    name = scanner.word("name=value")
    if scanner.at(scanner.position) != EQUALS:
        raise TextError(f"expected '=' right after '{name[:40]}'", scanner.position)
    scanner.position += 1
    return name


def fields(scanner: Scanner, grammars: dict[str, Grammar], commas: bool = True) -> dict[str, Any]:
    """Read `{a=1 b=2}`, with commas if `commas` allows. Each key of `grammars` may occur once."""
    found: dict[str, Any] = {}
    scanner.expect("{")
    while not scanner.accept_code(CLOSE_BRACE):
        if commas:
            scanner.accept_code(COMMA)
        start = next_offset(scanner)
        name = key(scanner)
        if name not in grammars:
            known = listing(grammars, "or", 12)
            raise error_since(scanner, start, f"expected {known}, found '{name[:40]}'")
        if name in found:
            raise error_since(scanner, start, f"'{name}' is given twice")
        found[name] = grammars[name](scanner)
    return found


def named_values(scanner: Scanner, value: Callable[[Scanner], T]) -> Mapping[str, T]:
    """Read `{a=1,b=2}`, with any keys, as a read-only mapping. A repeated key's last value wins."""
    found: dict[str, T] = {}
    more = opens(scanner)
    while more:
        name = key(scanner)
        found[name] = value(scanner)
        more = continues(scanner)
    return MappingProxyType(found)


@final
class Choice:
    """The grammar of one word out of the space-separated `names`. It returns the listed name."""

    def __init__(self, names: str, *, any_case: bool = False) -> None:
        self.names: Final = tuple(names.split())
        self._any_case: Final = any_case
        self._by_word: Final = {name.lower() if any_case else name: name for name in self.names}

    def __call__(self, scanner: Scanner) -> str:
        start = next_offset(scanner)
        stop = scanner.word_end(start)
        word = scanner.text[start:stop]
        name = self._by_word.get(word.lower() if self._any_case else word)
        if name is None:
            raise scanner.expected(listing(self.names, "or", 8))
        scanner.position = stop
        return name


def enum(*tables: Names, any_case: bool = False) -> Choice:
    """Return the grammar that accepts every name in these tables of `enums`."""
    names = [name for table in tables for name in table.values()]
    return Choice(" ".join(names), any_case=any_case)
