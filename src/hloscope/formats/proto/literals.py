"""Writes a `LiteralProto` as text, as XLA's `Literal::PrintOneline` family does.

A literal is checked when it is decoded. Writing its text costs far more per element, so that is
left until somebody asks.
"""

from __future__ import annotations

import itertools
from typing import Final, final

from hloscope.errors import HloError
from hloscope.formats.proto.elements import element_count, element_texts
from hloscope.formats.proto.fields import Corrupt, decode, joined
from hloscope.formats.proto.shapes import ShapeDecoder
from hloscope.ir.shape import Shape

ELIDED: Final = "{...}"

_MOST_EMPTY_ROWS: Final = 1 << 24  # Each is written as a pair of braces, though it takes no bytes.


@final
class DecodedLiteral:
    """A decoded value: an array, a token or a tuple of values."""

    def __init__(self, data: bytes, shapes: ShapeDecoder, expected: Shape | None = None) -> None:
        proto = decode("LiteralProto", data)
        shape = shapes.shape(proto.shape)
        subject = f"a value of shape {shape.without_layout}"
        if expected is not None and not shape.compatible(expected):
            raise Corrupt(f"{subject} stands for one of {expected.without_layout}")
        if len(proto.tuple_literals) != len(shape.elements):
            raise Corrupt(f"{subject} has {len(proto.tuple_literals)} parts")
        self._proto = proto
        self._shape = shape
        self._parts: list[DecodedLiteral] = [
            DecodedLiteral(part, shapes, element)
            for part, element in zip(proto.tuple_literals, shape.elements, strict=True)
        ]
        self._sizes = self._checked_sizes()
        self._is_elided = shape.is_array and self._lacks_elements()

    def text(self, *, with_shapes: bool = False) -> str:
        """Return the value as a `constant` has it, or `with_shapes` as `literal=` has it."""
        shape = self._shape
        if shape.is_tuple:
            parts = [part.text(with_shapes=with_shapes) for part in self._parts]
            return "( " + ", ".join(parts) + " )"
        if not shape.is_array:
            return shape.element_type
        value = ELIDED if self._is_elided else self._array_text()
        sizes = f"({joined(self._sizes)})" if any(shape.dynamic) else ""
        return f"{shape}{sizes} {value}" if with_shapes else value

    def _checked_sizes(self) -> tuple[int, ...]:
        """Return the sizes of the dimensions, dynamic ones included."""
        bounds = self._shape.dimensions
        sizes = tuple(self._proto.dynamic_sizes) or bounds
        pairs = zip(sizes, bounds, strict=False)
        if len(sizes) != len(bounds) or not all(0 <= size <= bound for size, bound in pairs):
            raise Corrupt(
                f"a value of shape {self._shape.without_layout} has the sizes [{joined(sizes)}]"
            )
        if len(set(_order(self._shape))) != len(bounds):
            raise Corrupt(f"the layout of a value of shape {self._shape} repeats a dimension")
        if 0 in sizes and sum(_group_counts(sizes)) > _MOST_EMPTY_ROWS:
            raise HloError(f"an empty constant may have at most {_MOST_EMPTY_ROWS:,} rows")
        return sizes

    def _lacks_elements(self) -> bool:
        """Return whether the producer left the elements out, which it must do with all or none."""
        count = element_count(self._proto, self._shape.element_type)
        if count and count != self._shape.element_count:
            raise Corrupt(f"a value of shape {self._shape.without_layout} has {count:g} elements")
        return count != self._shape.element_count

    def _array_text(self) -> str:
        texts = element_texts(self._proto, self._shape.element_type)
        if self._sizes:
            return _nested(_row_major(texts, self._shape, self._sizes), self._sizes)
        if self._shape.element_type == "pred":
            return "true" if texts[0] == "1" else "false"
        return texts[0]


def _order(shape: Shape) -> tuple[int, ...]:
    return shape.layout.minor_to_major if shape.layout is not None else ()


def _row_major(stored: list[str], shape: Shape, sizes: tuple[int, ...]) -> list[str]:
    """Return the elements within `sizes`, out of an array that is stored in the shape's layout."""
    order = _order(shape)
    if 0 in sizes:
        return []
    if sizes == shape.dimensions and list(order) == sorted(order, reverse=True):
        return stored
    strides = [0] * len(sizes)
    stride = 1
    for axis in order:
        strides[axis] = stride
        stride *= shape.dimensions[axis]
    offsets = [0]
    for size, stride in zip(sizes, strides, strict=True):
        offsets = [offset + step * stride for offset in offsets for step in range(size)]
    return [stored[offset] for offset in offsets]


def _group_counts(sizes: tuple[int, ...]) -> list[int]:
    """Return how many items there are in all, one level of braces in, then two, and so on."""
    return list(itertools.accumulate(sizes, lambda count, size: count * size))


def _nested(texts: list[str], sizes: tuple[int, ...]) -> str:
    """Put the elements in braces, from the innermost dimension outwards."""
    rank = len(sizes)
    counts = [1, *_group_counts(sizes)]
    for axis in reversed(range(rank)):
        size = sizes[axis]
        is_row = axis == rank - 1
        pad = "" if is_row and (rank == 1 or size <= 1) else " "
        groups = []
        for number in range(counts[axis]):
            opening = "{" + pad
            if rank > 3 and axis and not is_row:
                opening += f"/*i{axis - 1}={number % sizes[axis - 1]}*/" + (" " if size else "")
            groups.append(
                f"{opening}{', '.join(texts[number * size : (number + 1) * size])}{pad}}}"
            )
        texts = groups
    return texts[0]
