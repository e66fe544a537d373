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


def fault(scanner: Scanner, start: int, cause: str) -> TextError:
    """An error that points at everything read since `start`."""
    return TextError(cause, start, max(1, scanner.position - start))


def next_offset(scanner: Scanner) -> int:
    """Where the next thing to read starts."""
    scanner.peek()
    return scanner.position


def int64(scanner: Scanner) -> int:
    """An integer. As in XLA, one from 2**63 up to 2**64 wraps around to a negative one."""
    start = next_offset(scanner)
    value = scanner.integer()
    if scanner.position - start < 19 or -_INT64_MAX - 1 <= value <= _INT64_MAX:
        return value
    if not 0 < value < 1 << 64:
        raise fault(scanner, start, "this integer does not fit in 64 bits")
    return value - (1 << 64)


def int32(scanner: Scanner) -> int:
    start = next_offset(scanner)
    value = int64(scanner)
    if not -(2**31) <= value < 2**31:
        raise fault(scanner, start, "this integer does not fit in 32 bits")
    return value


def float64(scanner: Scanner) -> float:
    start = next_offset(scanner)
    match = _DECIMAL.match(scanner.text, start)
    if match is None:
        raise scanner.expected("a number")
    spelling: str = match.group()
    if len(spelling) > 18 and spelling.lstrip("-").isdigit():
        return float(int64(scanner))
    scanner.position = match.end()
    value = float(spelling)
    if math.isinf(value) and not spelling.endswith("inf"):
        raise fault(scanner, start, "this number is out of range for f64")
    return value


def float32(scanner: Scanner) -> float:
    start = next_offset(scanner)
    value = float64(scanner)
    if abs(value) > FLOAT_FORMATS["f32"].largest:
        raise fault(scanner, start, "this number is out of range for f32")
    return value


def boolean(scanner: Scanner) -> bool:
    if scanner.accept_word("true"):
        return True
    if scanner.accept_word("false"):
        return False
    raise scanner.expected("true or false")


def string(scanner: Scanner) -> str:
    return scanner.string()


def shape(scanner: Scanner) -> Shape:
    return ShapeReader(scanner).read()


def json_or_string(scanner: Scanner) -> str:
    """A quoted string, or a JSON object as its text. Like XLA, this only matches the braces."""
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
    """Step into a list, and say whether it has items. If it has none, step out again."""
    scanner.expect(opening)
    return not scanner.accept(closing)


def continues(scanner: Scanner, closing: str = "}") -> bool:
    """After an item of a list: step over a comma and say so, or step out of the list."""
    if scanner.accept_code(COMMA):
        return True
    scanner.expect(closing, "or ','")
    return False


def items(
    scanner: Scanner, item: Callable[[Scanner], T], opening: str = "{", closing: str = "}"
) -> tuple[T, ...]:
    """A bracketed list with commas between its items."""
    values: list[T] = []
    more = opens(scanner, opening, closing)
    while more:
        values.append(item(scanner))
        more = continues(scanner, closing)
    return tuple(values)


def separated(scanner: Scanner, separator: int = COMMA) -> tuple[int, ...]:
    """One or more integers, with no brackets around them."""
    values = [int64(scanner)]
    while scanner.accept_code(separator):
        values.append(int64(scanner))
    return tuple(values)


def integers(scanner: Scanner) -> tuple[int, ...]:
    if not opens(scanner):
        return ()
    values = separated(scanner)
    scanner.expect("}", "or ','")
    return values


def booleans(scanner: Scanner) -> tuple[bool, ...]:
    return items(scanner, boolean)


def shapes(scanner: Scanner) -> tuple[Shape, ...]:
    return items(scanner, shape)


def sees_nested(scanner: Scanner) -> bool:
    """Whether two opening braces come next."""
    start = scanner.position
    found = scanner.accept_code(OPEN_BRACE) and scanner.peek() == OPEN_BRACE
    scanner.position = start
    return found


def key(scanner: Scanner) -> str:
    """A name and the `=` after it. XLA allows no space between the two."""
    name = scanner.word("name=value")
    if scanner.at(scanner.position) != EQUALS:
        raise TextError(f"expected '=' right after '{name[:40]}'", scanner.position)
    scanner.position += 1
    return name


def fields(scanner: Scanner, grammars: dict[str, Grammar], commas: bool = True) -> dict[str, Any]:
    """`{a=1 b=2}`, with or without `commas`. Each key is one of `grammars`, at most once."""
    found: dict[str, Any] = {}
    scanner.expect("{")
    while not scanner.accept_code(CLOSE_BRACE):
        if commas:
            scanner.accept_code(COMMA)
        start = next_offset(scanner)
        name = key(scanner)
        if name not in grammars:
            known = listing(grammars, "or", 12)
            raise fault(scanner, start, f"expected {known}, found '{name[:40]}'")
        if name in found:
            raise fault(scanner, start, f"'{name}' is given twice")
        found[name] = grammars[name](scanner)
    return found


def named_values(scanner: Scanner, value: Callable[[Scanner], T]) -> Mapping[str, T]:
    """`{a=1,b=2}` with any keys, as a read-only mapping. The last of a repeated key counts."""
    found: dict[str, T] = {}
    more = opens(scanner)
    while more:
        name = key(scanner)
        found[name] = value(scanner)
        more = continues(scanner)
    return MappingProxyType(found)


@final
class Choice:
    """The grammar of an enumeration. It gives the name as XLA prints it."""

    def __init__(self, names: str, *, any_case: bool = False) -> None:
        self.names: Final = tuple(names.split())
        self._any_case: Final = any_case
        self._spellings: Final = {name.lower() if any_case else name: name for name in self.names}

    def __call__(self, scanner: Scanner) -> str:
        start = next_offset(scanner)
        stop = scanner.word_end(start)
        word = scanner.text[start:stop]
        name = self._spellings.get(word.lower() if self._any_case else word)
        if name is None:
            raise scanner.expected(listing(self.names, "or", 8))
        scanner.position = stop
        return name


def enum(*tables: Names, any_case: bool = False) -> Choice:
    """Return the grammar that accepts every name in these tables of `enums`."""
    names = [name for table in tables for name in table.values()]
    return Choice(" ".join(names), any_case=any_case)
