"""Reads shapes and layouts from their text."""

from __future__ import annotations

from typing import final

from mypy_extensions import i64

from hloscope.errors import HloError, ParseError
from hloscope.ir.shape import (
    COMBINED,
    ELEMENT_BITS,
    MAX_NESTING,
    TOO_DEEP,
    UNBOUNDED,
    Layout,
    Shape,
    array_shape,
    tuple_shape,
)
from hloscope.ir.syntax.scanner import (
    CLOSE_PAREN,
    COLON,
    COMMA,
    OPEN_BRACE,
    OPEN_BRACKET,
    OPEN_PAREN,
    STAR,
    Scanner,
    TextError,
    is_digit,
    starts_word,
)


def parse_shape(text: str) -> Shape:
    """Parse a shape such as `(f32[8,128]{1,0}, s32[])`, or raise `ParseError`."""
    scanner = Scanner(text)
    try:
        shape = ShapeReader(scanner).read()
        scanner.expect_end()
    except TextError as error:
        raise ParseError(error.cause, None, 1, error.offset + 1, text, error.length) from None
    return shape


@final
class ShapeReader:
    """A reader of shapes at a scanner's cursor. Shapes with the same text share one object.

    Readers of several scanners share theirs if they are given the same table of `known` shapes.
    """

    def __init__(self, scanner: Scanner, known: dict[str, Shape] | None = None) -> None:
        self._scanner = scanner
        self._known: dict[str, Shape] = {} if known is None else known

    def sees_shape(self) -> bool:
        """Return whether a shape comes next, as opposed to a name or an opcode."""
        scanner = self._scanner
        code = scanner.peek()
        if not starts_word(code):
            return code == OPEN_PAREN
        start = scanner.position
        stop = scanner.word_end(start)
        if scanner.at(stop) == OPEN_BRACKET:
            return True
        return scanner.sees("b(") or scanner.text[start:stop] in ELEMENT_BITS

    def read(self, depth: int = 0) -> Shape:
        """Read the next shape. `depth` is the number of tuples that enclose it."""
        scanner = self._scanner
        is_tuple = scanner.peek() == OPEN_PAREN
        start = scanner.position
        if depth > MAX_NESTING:
            raise scanner.error(TOO_DEEP)
        stop = scanner.group_end(start) if is_tuple else self._array_end()
        text = scanner.text[start:stop]
        shape = self._known.get(text)
        if shape is not None:
            scanner.position = stop
            if is_tuple or not self._sees_layout():
                return shape
            scanner.position = start
        shape = self._tuple(depth) if is_tuple else self._array()
        if scanner.position == stop:
            self._known[text] = shape
        return shape

    def _array_end(self) -> i64:
        """Return where an array shape ends if it is written without spaces, as XLA writes it."""
        scanner = self._scanner
        stop = scanner.word_end(scanner.position)
        if scanner.at(stop) == OPEN_BRACKET:
            stop = scanner.group_end(stop)
            if scanner.at(stop) == OPEN_BRACE:
                after = scanner.at(stop + 1)
                if is_digit(after) or after == COLON:
                    stop = scanner.group_end(stop)
        return stop

    def _sees_layout(self) -> bool:
        """Return whether a layout comes next. A brace may also open a computation's body."""
        scanner = self._scanner
        start = scanner.position
        found = False
        if scanner.accept_code(OPEN_BRACE):
            code = scanner.peek()
            found = is_digit(code) or code == COLON
        scanner.position = start
        return found

    def _tuple(self, depth: int) -> Shape:
        scanner = self._scanner
        scanner.position += 1
        elements: list[Shape] = []
        if not scanner.accept_code(CLOSE_PAREN):
            elements.append(self.read(depth + 1))
            while scanner.accept_code(COMMA):
                elements.append(self.read(depth + 1))
            scanner.expect(")", "or ',' in a tuple shape")
        return tuple_shape(elements)

    def _array(self) -> Shape:
        scanner = self._scanner
        start = scanner.position
        is_buffer = scanner.accept("b(")
        element_type = scanner.word("a shape")
        if element_type not in ELEMENT_BITS:
            raise TextError(f"expected a shape, found '{element_type}'", start, len(element_type))
        dimensions: list[int] = []
        dynamic: list[bool] = []
        scanner.expect("[", "after the element type")
        while not scanner.accept("]"):
            if dimensions:
                scanner.expect(",", "or ']' between dimensions")
            unbounded = scanner.accept("?")
            dynamic.append(unbounded or scanner.accept("<="))
            dimensions.append(UNBOUNDED if unbounded else self._count("a dimension's size"))
        layout = self._layout() if self._sees_layout() else None
        if is_buffer:
            scanner.expect(")", "to close the buffer shape")
        try:
            return array_shape(
                element_type, dimensions, dynamic=dynamic, layout=layout, is_buffer=is_buffer
            )
        except HloError as error:
            raise TextError(str(error), start, scanner.position - start) from None

    def _count(self, what: str) -> int:
        scanner = self._scanner
        if not is_digit(scanner.peek()):
            raise scanner.expected(what)
        return scanner.integer()

    def _layout(self) -> Layout:
        scanner = self._scanner
        scanner.expect("{")
        order: list[int] = []
        if is_digit(scanner.peek()):
            order.append(scanner.integer())
            while scanner.accept_code(COMMA):
                order.append(scanner.integer())
        if not scanner.accept_code(COLON):
            scanner.expect("}", "to close the layout")
            return Layout(tuple(order))
        if scanner.accept_word("D"):
            self._skip_level_types()
        layout = Layout(
            minor_to_major=tuple(order),
            tiles=self._tiles() if scanner.accept_word("T") else (),
            tail_padding=self._number("L", 1),
            index_type=self._unsigned_type("#"),
            pointer_type=self._unsigned_type("*"),
            element_bits=self._number("E", 0),
            memory_space=self._number("S", 0),
            splits=self._splits() if scanner.accept_word("SC") else (),
            metadata_prefix_bytes=self._number("M", 0),
        )
        scanner.expect("}", "to close the layout")
        return layout

    def _skip_level_types(self) -> None:
        """Skip the level types of former sparse arrays, which XLA also reads and drops."""
        scanner = self._scanner
        scanner.expect("(")
        while True:
            if not any(scanner.accept_word(level) for level in "DCSH"):
                raise scanner.expected("a dimension level type (D, C, S or H)")
            scanner.accept("+")
            scanner.accept("~")
            if not scanner.accept_code(COMMA):
                break
        scanner.expect(")")

    def _tiles(self) -> tuple[tuple[int, ...], ...]:
        scanner = self._scanner
        tiles: list[tuple[int, ...]] = []
        while not tiles or scanner.peek() == OPEN_PAREN:
            scanner.expect("(", "to open a tile")
            extents: list[int] = []
            while not scanner.accept_code(CLOSE_PAREN):
                if extents:
                    scanner.expect(",", "or ')' in a tile")
                extents.append(COMBINED if scanner.accept_code(STAR) else self._count("a size"))
            tiles.append(tuple(extents))
        return tuple(tiles)

    def _splits(self) -> tuple[tuple[int, tuple[int, ...]], ...]:
        scanner = self._scanner
        splits: list[tuple[int, tuple[int, ...]]] = []
        while not splits or scanner.peek() == OPEN_PAREN:
            scanner.expect("(", "to open a split")
            splits.append((scanner.integer(), scanner.integers(":", ")")))
        return tuple(splits)

    def _number(self, letter: str, default: int) -> int:
        scanner = self._scanner
        if not scanner.accept_word(letter):
            return default
        scanner.expect("(")
        value = scanner.integer()
        scanner.expect(")")
        return value

    def _unsigned_type(self, mark: str) -> str:
        scanner = self._scanner
        if not scanner.accept(mark):
            return ""
        scanner.expect("(")
        if not any(scanner.sees(f"u{bits}") for bits in (1, 2, 4, 8, 16, 32, 64)):
            raise scanner.expected("an unsigned integer type")
        element_type = scanner.word()
        scanner.expect(")")
        return element_type
