"""Decodes serialized `ShapeProto`s. Each distinct one is decoded once, then shared."""

from __future__ import annotations

from typing import Final, final

from hloscope.errors import HloError
from hloscope.formats.proto.fields import Corrupt, decode, take_unknown_fields
from hloscope.formats.proto.schema import Message
from hloscope.ir.shape import (
    COMBINED,
    MAX_NESTING,
    UNBOUNDED,
    Layout,
    Shape,
    array_shape,
    tuple_shape,
)

# XLA's `PrimitiveType`, by number.
_TYPES: Final = """- pred s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 tuple opaque c64 bf16 token c128
    f8e5m2 f8e4m3fn s4 u4 f8e4m3b11fnuz f8e5m2fnuz f8e4m3fnuz s2 u2 f8e4m3 f8e3m4 s1 u1 f4e2m1fn
    f8e8m0fnu buffer f6e3m2fn f6e2m3fn""".split()  # noqa: SIM905

_NO_SIZE: Final = -(2**63)  # an unbounded dimension, or a combined tile dimension


@final
class ShapeDecoder:
    """The shapes of one module. `lost_fields` says if any had more than `Shape` can hold."""

    def __init__(self) -> None:
        self._known: dict[bytes, Shape] = {}
        self.lost_fields = False

    def shape(self, data: bytes, depth: int = 0) -> Shape:
        """Decode a serialized `ShapeProto`. `depth` is the number of tuples that enclose it."""
        shape = self._known.get(data)
        if shape is None:
            if depth > MAX_NESTING:
                raise HloError(f"tuples may nest at most {MAX_NESTING} deep")
            shape = self._known[data] = self._build(decode("ShapeProto", data), depth)
        return shape

    def _build(self, proto: Message, depth: int) -> Shape:
        if take_unknown_fields(proto):
            self.lost_fields = True
        element_type = type_name(proto.element_type)
        if element_type == "tuple":
            return tuple_shape([self.shape(part, depth + 1) for part in proto.tuple_shapes])
        if element_type == "buffer":
            parts = [self.shape(part, depth + 1) for part in proto.tuple_shapes]
            if len(parts) != 1 or not parts[0].is_array:
                raise Corrupt("a buffer shape must hold one array")
            held = parts[0]
            return Shape(held.element_type, held.dimensions, held.dynamic, held.layout, (), True)
        sizes = [UNBOUNDED if size == _NO_SIZE else size for size in proto.dimensions]
        dynamic = list(proto.is_dynamic_dimension) or None
        layout = _layout(proto.layout) if proto.HasField("layout") else None
        if layout is not None and sizes and not layout.minor_to_major:
            layout = None
        return array_shape(element_type, sizes, dynamic=dynamic, layout=layout)


def type_name(number: int) -> str:
    """Return the name of a `PrimitiveType`."""
    if number <= 0:
        raise Corrupt("a shape has no element type")
    if number >= len(_TYPES):
        raise HloError(f"element type number {number} is newer than this version of hloscope")
    return _TYPES[number]


def _unsigned_type(number: int) -> str:
    """Return the type of a sparse array's indices or pointers, which is empty if it has none."""
    name = type_name(number) if number else ""
    if name and not name.startswith("u"):
        raise Corrupt(f"a layout has the type {name} where it needs an unsigned integer type")
    return name


def _layout(proto: Message) -> Layout:
    return Layout(
        tuple(proto.minor_to_major),
        tuple([tuple([max(size, COMBINED) for size in tile.dimensions]) for tile in proto.tiles]),
        proto.tail_padding_alignment_in_elements or 1,
        _unsigned_type(proto.index_primitive_type),
        _unsigned_type(proto.pointer_primitive_type),
        proto.element_size_in_bits,
        proto.memory_space,
        tuple([(split.dimension, tuple(split.split_indices)) for split in proto.split_configs]),
        proto.dynamic_shape_metadata_prefix_bytes,
    )
