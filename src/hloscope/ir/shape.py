"""Shapes and layouts: XLA's `Shape`, `Layout` and the parts of `ShapeUtil` that we need.

Shapes are immutable, and equal when they print the same. The nodes of a shape
(itself, and every tuple and array inside it) are numbered in pre-order, so an
analysis can keep one flat list or bit mask per instruction.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from functools import lru_cache
from typing import Final, NamedTuple, SupportsIndex, TypeAlias, cast, final

from hloscope.errors import HloError

Index: TypeAlias = tuple[int, ...]
"""A path into a tuple shape. `()` is the whole shape."""
IndexLike: TypeAlias = Iterable[SupportsIndex]

ELEMENT_BITS: Final[dict[str, int]] = {
    "pred": 8,
    **{f"{sign}{bits}": bits for sign in "su" for bits in (1, 2, 4, 8, 16, 32, 64)},
    **dict.fromkeys(("f8e5m2", "f8e4m3", "f8e4m3fn", "f8e4m3b11fnuz", "f8e3m4"), 8),
    **dict.fromkeys(("f8e5m2fnuz", "f8e4m3fnuz", "f8e8m0fnu"), 8),
    "f4e2m1fn": 4,
    "f6e3m2fn": 6,
    "f6e2m3fn": 6,
    "f16": 16,
    "bf16": 16,
    "f32": 32,
    "f64": 64,
    "c64": 64,
    "c128": 128,
    "token": 0,
    "opaque": 64,
}
"""The width of each element type."""

MAX_NESTING: Final = 100
"""How deep tuples and literals may nest. Real modules stay below 10."""

TOO_DEEP: Final = f"tuples, literals and attributes may nest at most {MAX_NESTING} deep"

UNBOUNDED: Final = -1
"""The size of a dimension written `?`."""

COMBINED: Final = -1
"""A tile dimension written `*`, which merges with the next one."""

POINTER_BYTES: Final = 8
_DYNAMIC_SIZE_BYTES: Final = 4
HOST_MEMORY_SPACE: Final = 5

_TOO_MANY: Final = 1 << 63


class Layout(NamedTuple):
    """How an array lies in memory: XLA's `Layout`, written as in `{1,0:T(8,128)S(1)}`.

    Attributes:
        minor_to_major: The dimensions, from the one that varies fastest in memory to the slowest.
        tiles: The sizes of each level of tiling, `T(8,128)(2,1)`. A `*` is -1.
        tail_padding: The array is padded to a multiple of this many elements, `L(n)`.
        index_type: The type of a sparse array's indices, `#(u32)`, or the empty text.
        pointer_type: The type of a sparse array's pointers, `*(u32)`, or the empty text.
        element_bits: The bits that each element takes, `E(n)`, or 0 if its type decides.
        memory_space: Which memory holds it, `S(n)`: 0 is the device's main memory, 5 the host's.
        splits: Each dimension along which it is split among memories, and where, `SC(0:4,8)`.
        metadata_prefix_bytes: The bytes before the data that hold its dynamic sizes, `M(n)`.
    """

    minor_to_major: tuple[int, ...] = ()
    tiles: tuple[tuple[int, ...], ...] = ()
    tail_padding: int = 1
    index_type: str = ""
    pointer_type: str = ""
    element_bits: int = 0
    memory_space: int = 0
    splits: tuple[tuple[int, tuple[int, ...]], ...] = ()
    metadata_prefix_bytes: int = 0


_NO_EXTRAS: Final[tuple[object, ...]] = Layout()[1:]


def default_layout(rank: int) -> Layout:
    """Return the row-major layout, which XLA assumes where the text gives none."""
    return Layout(tuple(range(rank - 1, -1, -1)))


def as_index(steps: IndexLike) -> Index:
    """Convert any sequence of integers, such as a list from JSON or a NumPy array, to an index."""
    try:
        return tuple([operator.index(step) for step in steps])
    except TypeError:
        raise HloError(f"an index is a tuple of ints, such as (1, 0), not {steps!r}") from None


def index_text(index: Index) -> str:
    """Return an index as HLO text writes it: `{1,0}`."""
    return "{" + _commas(index) + "}"


def _commas(numbers: tuple[int, ...]) -> str:
    return ",".join([str(number) for number in numbers])


def _layout_text(layout: Layout) -> str:
    if layout[1:] == _NO_EXTRAS:
        return "{" + _commas(layout.minor_to_major) + "}" if layout.minor_to_major else ""
    tiles = "".join(
        ["(" + ",".join(["*" if n < 0 else str(n) for n in tile]) + ")" for tile in layout.tiles]
    )
    splits = "".join([f"({axis}:{_commas(points)})" for axis, points in layout.splits])
    extras = "".join(
        [
            f"T{tiles}" if tiles else "",
            f"L({layout.tail_padding})" if layout.tail_padding != 1 else "",
            f"#({layout.index_type})" if layout.index_type else "",
            f"*({layout.pointer_type})" if layout.pointer_type else "",
            f"E({layout.element_bits})" if layout.element_bits else "",
            f"S({layout.memory_space})" if layout.memory_space else "",
            f"SC{splits}" if splits else "",
            f"M({layout.metadata_prefix_bytes})" if layout.metadata_prefix_bytes else "",
        ]
    )
    inside = _commas(layout.minor_to_major) + (f":{extras}" if extras else "")
    return "{" + inside + "}" if inside else ""


def join_numbered(texts: list[str]) -> str:
    """Join with commas, marking every fifth item with its index as XLA does."""
    if len(texts) > 5:
        texts = [f"/*index={i}*/{t}" if i and not i % 5 else t for i, t in enumerate(texts)]
    return ", ".join(texts)


@final
class Shape:
    """The type of a value: an array, a token or a tuple of shapes. Make one with `parse_shape`.

    Shapes are immutable, and equal if they print the same, layouts included. A part of a tuple is
    found by its *index*: `(1, 0)` is element 0 of element 1, and `()` is the whole shape.

    Examples:
        >>> shape = hloscope.parse_shape("(s32[], bf16[8,128])")
        >>> shape.subshape((1,)).dimensions, shape.bytes
        ((8, 128), 2052)

    Attributes:
        element_type: The type of an array's elements, such as `"f32"`, or `"tuple"` or `"token"`.
        dimensions: The size of each dimension of an array. A dynamic one has its bound, or -1 if it
            is written `?`.
        dynamic: For each dimension, whether its size is known only when the program runs.
        layout: How an array lies in memory, row-major if the text does not say. Otherwise `None`.
        elements: The shapes in a tuple. Any other shape has none.
        is_buffer: Whether this is a buffer type, written `b(f32[8])`.
        is_tuple: Whether this is a tuple, even an empty one.
        node_count: How many `subshapes` there are. An array has 1.
    """

    def __init__(
        self,
        element_type: str,
        dimensions: tuple[int, ...],
        dynamic: tuple[bool, ...],
        layout: Layout | None,
        elements: tuple[Shape, ...],
        is_buffer: bool,
    ) -> None:
        if element_type != "tuple":
            layout = _checked_layout(element_type, dimensions, dynamic, layout)
        if dimensions or layout is not None if element_type == "tuple" else elements:
            raise HloError("only an array has dimensions and a layout, and only a tuple elements")
        self.element_type: Final = element_type
        self.dimensions: Final = dimensions
        self.dynamic: Final = dynamic
        self.layout: Final[Layout | None] = layout
        self.elements: Final = elements
        self.is_buffer: Final[bool] = is_buffer and layout is not None
        self.is_tuple: Final[bool] = element_type == "tuple"

        offsets: list[int] = []
        nodes = 1
        depth = 0
        is_unbounded, has_buffer = UNBOUNDED in dimensions, self.is_buffer
        for element in elements:
            offsets.append(nodes)
            nodes += element.node_count
            depth = max(depth, element._depth + 1)
            is_unbounded = is_unbounded or element._is_unbounded
            has_buffer = has_buffer or element._has_buffer
        if depth > MAX_NESTING:
            raise HloError(TOO_DEEP)
        self.node_count: Final[int] = nodes
        self._offsets: Final = offsets
        self._depth: Final[int] = depth
        self._is_unbounded: Final[bool] = is_unbounded
        self._has_buffer: Final[bool] = has_buffer

        if element_type == "tuple":
            text = "(" + join_numbered([element._text for element in elements]) + ")"
            bare = "(" + ", ".join([element._bare for element in elements]) + ")"
        else:
            sizes = [
                "?" if size == UNBOUNDED else f"<={size}" if dynamic[axis] else str(size)
                for axis, size in enumerate(dimensions)
            ]
            bare = f"{element_type}[{','.join(sizes)}]"
            text = bare + _layout_text(layout) if layout is not None else bare
        self._text: Final[str] = f"b({text})" if self.is_buffer else text
        self._bare: Final[str] = f"b({bare})" if self.is_buffer else bare
        self._indices: tuple[Index, ...] = ()
        self._subshapes: tuple[Shape, ...] = ()
        self._element_count = -1
        self._bytes = -1
        self._printed = ""  # the printer's cache

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Shape {self._text}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shape) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[object, ...]:
        fields = (self.dimensions, self.dynamic, self.layout, self.elements, self.is_buffer)
        return Shape, (self.element_type, *fields)

    @property
    def is_array(self) -> bool:
        """Whether this is neither a tuple, a token nor an opaque handle."""
        return self.layout is not None

    @property
    def rank(self) -> int:
        """The number of dimensions. It is 0 for a scalar, and for anything that is no array."""
        return len(self.dimensions)

    @property
    def is_unbounded(self) -> bool:
        """Whether any array in the shape has a dimension with no bound, written `?`."""
        return self._is_unbounded

    @property
    def without_layout(self) -> str:
        """The shape as text, with no layouts: `f32[8,128]`."""
        return self._bare

    @property
    def memory_space(self) -> int:
        """The memory space of an array: 0 is the device's main memory, and 5 is the host's."""
        return self.layout.memory_space if self.layout is not None else 0

    @property
    def element_count(self) -> int:
        """The number of elements of an array. Dynamic dimensions count at their bound."""
        if self._element_count < 0:
            sizes = [max(size, 0) for size in self.dimensions]
            self._element_count = math.prod(sizes) if self.is_array else 0
        return self._element_count

    def compatible(self, other: Shape) -> bool:
        """Return whether the shapes are equal apart from layouts and dynamic dimensions."""
        if self._bare == other._bare:
            return True
        if self.element_type != other.element_type or self.is_buffer != other.is_buffer:
            return False
        if len(self.elements) != len(other.elements):
            return False
        if len(self.dimensions) != len(other.dimensions):
            return False
        sizes = zip(self.dimensions, other.dimensions, strict=True)
        return all(a == b or UNBOUNDED in (a, b) for a, b in sizes) and all(
            a.compatible(b) for a, b in zip(self.elements, other.elements, strict=True)
        )

    @property
    def indices(self) -> tuple[Index, ...]:
        """The index of each of the `subshapes`, starting with `()`."""
        if not self._indices:
            found: list[Index] = [()]
            for number, element in enumerate(self.elements):
                found.extend([(number, *index) for index in element.indices])
            self._indices = tuple(found)
        return self._indices

    @property
    def subshapes(self) -> tuple[Shape, ...]:
        """The shape itself and every shape inside it, each tuple before its elements."""
        if not self._subshapes:
            found = [self]
            for element in self.elements:
                found.extend(element.subshapes)
            self._subshapes = tuple(found)
        return self._subshapes

    def leaves(self) -> tuple[tuple[Index, Shape], ...]:
        """Return the index and shape of each part that is not a tuple, in the order written.

        An array is its own only leaf, and an empty tuple has none.
        """
        nodes = zip(self.indices, self.subshapes, strict=True)
        return tuple([(index, shape) for index, shape in nodes if not shape.is_tuple])

    def node_number(self, index: Index) -> int:
        """Return the position of `index` in `indices`, in time linear in the index's length.

        Raises `HloError` if the shape has no such index.
        """
        shape = self
        number = 0
        for step in index:
            if not 0 <= step < len(shape.elements):
                shown = self._bare if len(self._bare) < 200 else f"{self._bare[:200]}..."
                raise HloError(f"the shape {shown} has no index {index_text(index)}")
            number += shape._offsets[step]
            shape = shape.elements[step]
        return number

    def subshape(self, index: Index) -> Shape:
        """Return the part of the shape at `index`, or raise `HloError` if there is none."""
        return self.subshapes[self.node_number(index)] if index else self

    @property
    def data_bytes(self) -> int:
        """The bytes of all arrays in the shape, with no padding.

        Elements narrower than a byte are packed only where the layout says so (`E(4)`).
        A layout that widens them, as `E(32)` does to a `pred`, pads them.
        """
        if self.is_tuple:
            return sum([element.data_bytes for element in self.elements])
        return -(-self.element_count * min(self._stored_bits(), self._plain_bits()) // 8)

    @property
    def bytes(self) -> int:
        """The bytes that all arrays in the shape take in memory, padding included."""
        if self._bytes < 0:
            if self.is_tuple:
                self._bytes = sum([element.bytes for element in self.elements])
            else:
                self._bytes = -(-self._padded_element_count() * self._stored_bits() // 8)
        return self._bytes

    def _plain_bits(self) -> int:
        return max(8, ELEMENT_BITS[self.element_type])

    def _stored_bits(self) -> int:
        stated = self.layout.element_bits if self.layout is not None else 0
        return stated or self._plain_bits()

    def _padded_element_count(self) -> int:
        layout = self.layout
        if layout is None:
            return 0
        sizes = [max(self.dimensions[axis], 0) for axis in reversed(layout.minor_to_major)]
        for tile in layout.tiles:
            sizes = _tiled(sizes, tile)
        multiple = max(layout.tail_padding, 1)
        return -(-math.prod(sizes) // multiple) * multiple


def _tiled(sizes: list[int], tile: tuple[int, ...]) -> list[int]:
    """Return the major-to-minor sizes after tiling: untouched axes, tile counts, then the tile."""
    sizes = [1] * (len(tile) - len(sizes)) + sizes
    untouched = len(sizes) - len(tile)
    counts: list[int] = []
    extents: list[int] = []
    merged = 1
    for size, extent in zip(sizes[untouched:], tile, strict=True):
        merged *= size
        if extent > 0:
            counts.append(-(-merged // extent))
            extents.append(extent)
            merged = 1
    return [*sizes[:untouched], merged, *counts, *extents]


def array_shape(
    element_type: str,
    dimensions: Iterable[int] = (),
    *,
    dynamic: Iterable[bool] | None = None,
    layout: Layout | None = None,
    is_buffer: bool = False,
) -> Shape:
    """Make an array or token shape, which is row-major unless a layout is given."""
    sizes = tuple(dimensions)
    flags = tuple([size == UNBOUNDED for size in sizes] if dynamic is None else dynamic)
    return Shape(element_type, sizes, flags, layout, (), is_buffer)


def _checked_layout(
    element_type: str, sizes: tuple[int, ...], flags: tuple[bool, ...], layout: Layout | None
) -> Layout | None:
    """Return the layout of an array, or none for a token. Refuse what HLO text cannot hold."""
    if element_type not in ELEMENT_BITS:
        raise HloError(f"'{element_type}' is not an element type")
    if any(type(size) is not int for size in cast(tuple[object, ...], sizes)):
        raise HloError(f"the dimensions must be ints, not {sizes!r:.80}")
    if len(flags) != len(sizes):
        raise HloError(f"there are {len(sizes)} dimensions but {len(flags)} dynamic flags")
    if any(size < (UNBOUNDED if flags[axis] else 0) for axis, size in enumerate(sizes)):
        raise HloError("a dimension cannot be negative")
    if element_type in ("token", "opaque"):
        if sizes:
            raise HloError(f"a {element_type} has no dimensions")
        return None
    if layout is None:
        layout = default_layout(len(sizes))
    elif len(layout.minor_to_major) != len(sizes):
        raise HloError(f"the layout orders {len(layout.minor_to_major)} of {len(sizes)} dimensions")
    elif any(not 0 <= axis < len(sizes) for axis in layout.minor_to_major):
        raise HloError(f"the layout names a dimension that a shape of rank {len(sizes)} lacks")
    _check_product(sizes, "the number of elements")
    if layout.tiles:
        _check_product(tuple([size or 1 for tile in layout.tiles for size in tile]), "the tiling")
    return layout


def _check_product(sizes: tuple[int, ...], what: str) -> None:
    """Refuse sizes whose product overflows 64 bits, as XLA does.

    Python would go on to numbers that are too long for it to print.
    """
    product = 1
    for size in sizes:
        product *= abs(size)
        if product >= _TOO_MANY or size >= _TOO_MANY:
            raise HloError(f"{what} does not fit in 64 bits")


def tuple_shape(elements: Iterable[Shape]) -> Shape:
    """Make a tuple of the given shapes."""
    return Shape("tuple", (), (), None, tuple(elements), False)


def with_element_bits(shape: Shape, bits: int) -> Shape:
    """Return an array shape packed to `bits` per element, or unpacked if `bits` is 0.

    Any other shape is returned as it is.
    """
    if shape.layout is None or shape.layout.element_bits == bits:
        return shape
    layout = shape.layout._replace(element_bits=bits)
    return Shape(shape.element_type, shape.dimensions, shape.dynamic, layout, (), shape.is_buffer)


def stored_bytes(shape: Shape) -> int:
    """Return `shape.bytes`, plus what each dynamic array needs to store its actual sizes."""
    total = shape.bytes
    for _, leaf in shape.leaves():
        if True in leaf.dynamic:
            stated = leaf.layout.metadata_prefix_bytes if leaf.layout is not None else 0
            total += stated or _DYNAMIC_SIZE_BYTES * leaf.rank
    return total


def dense_bytes(shape: Shape) -> int:
    """Return the size of an array without its tiles, or of a tuple's table: `ByteSizeOf`."""
    if shape.is_tuple:
        return POINTER_BYTES * len(shape.elements)
    bits = shape.layout.element_bits if shape.layout is not None else 0
    return -(-shape.element_count * bits // 8) if bits else shape.data_bytes


def total_elements(shape: Shape) -> int:
    """Return the number of elements of all arrays in the shape."""
    return _tuple_elements(shape) if shape.is_tuple else shape.element_count


@lru_cache(maxsize=64)  # Each operand and each user of a wide tuple asks.
def _tuple_elements(shape: Shape) -> int:
    return sum([leaf.element_count for _, leaf in shape.leaves()])


def same_tree(a: Shape, b: Shape) -> bool:
    """Return whether two shapes have the same tuple structure, whatever their arrays are."""
    if a.is_tuple != b.is_tuple or a.node_count != b.node_count:
        return False
    return a.node_count == 1 or a.indices == b.indices


def shape_at(shape: Shape, index: Index) -> Shape | None:
    """Return the node at `index`, or `None` if the shape has no such index.

    That happens in valid modules: an asynchronous operation may bind its result late.
    """
    for step in index:
        if not 0 <= step < len(shape.elements):
            return None
        shape = shape.elements[step]
    return shape
