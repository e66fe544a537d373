"""Reads the shape in a pattern, which is HLO's own with room for wildcards and names."""

from __future__ import annotations

from collections.abc import Callable

from hloscope.ir.element_formats import COMPLEX_PARTS, FLOAT_FORMATS, is_integer
from hloscope.ir.shape import ELEMENT_BITS, Shape
from hloscope.ir.syntax.scanner import OPEN_BRACKET, OPEN_PAREN, Scanner, TextError, is_digit
from hloscope.ir.syntax.shape_reader import ShapeReader
from hloscope.patterns.nodes import ABSENT, ANYTHING, AllOf, Items, Node, Part, Run, Test
from hloscope.wording import did_you_mean

_ELEMENT_TYPES = {
    **{name: frozenset([name]) for name in ELEMENT_BITS},
    "_": frozenset(ELEMENT_BITS) - {"token", "opaque"},
    "float": frozenset(FLOAT_FORMATS),
    "int": frozenset(filter(is_integer, ELEMENT_BITS)),
    "complex": frozenset(COMPLEX_PARTS),
}


def sees_shape(scanner: Scanner) -> bool:
    """Return whether a shape comes next."""
    is_tuple = scanner.peek() == OPEN_PAREN
    return is_tuple or scanner.at(scanner.word_end(scanner.position)) == OPEN_BRACKET


def read_shape(scanner: Scanner, read_size_name: Callable[[], Node]) -> Node:
    """Read a shape, and return the pattern for an instruction that has it."""
    start, is_tuple = scanner.position, scanner.peek() == OPEN_PAREN
    try:
        shape = ShapeReader(scanner).read()
    except TextError:
        if is_tuple:
            raise
        scanner.position = start
        return _read_open_shape(scanner, read_size_name)
    if "{" in scanner.text[start : scanner.position]:
        return Test(lambda instruction: instruction.shape == shape)
    return Test(lambda instruction: instruction.shape.without_layout == shape.without_layout)


def _read_open_shape(scanner: Scanner, read_size_name: Callable[[], Node]) -> Node:
    """Read an array's shape that leaves something open, such as `float[n,_,...]`."""
    start, name = scanner.position, scanner.word("an element type")
    if name not in _ELEMENT_TYPES:
        suggestion = did_you_mean(name, _ELEMENT_TYPES, prefix="")
        raise TextError(f"'{name}' is not an element type.{suggestion}", start, len(name))
    types = _ELEMENT_TYPES[name]
    scanner.expect("[")
    sizes: list[Node] = []
    while not scanner.accept("]"):
        if sizes:
            scanner.expect(",", "or ']' between dimensions")
        if scanner.accept("..."):
            sizes.append(Run())
        elif scanner.accept_word("_"):
            sizes.append(ANYTHING)
        else:
            size = _exactly(scanner.integer()) if is_digit(scanner.peek()) else read_size_name()
            sizes.append(Part(lambda static: static, size))
    if scanner.accept("{"):
        raise TextError("only a shape without wildcards can have a layout", start, len(name))
    has_type = Test(lambda instruction: instruction.shape.element_type in types)
    return AllOf((has_type, Part(lambda each: _static_sizes(each.shape), Items(sizes))))


def _exactly(size: int) -> Node:
    return Test(lambda found: found == size)


def _static_sizes(shape: Shape) -> list[object]:
    """Return the dimensions, with `ABSENT` for each that is known only when the program runs."""
    sizes = zip(shape.dimensions, shape.dynamic, strict=True)
    return [ABSENT if is_dynamic else size for size, is_dynamic in sizes]
