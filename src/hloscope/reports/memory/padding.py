"""Lists the buffers that tiles or widened elements make much larger than their data."""

from __future__ import annotations

from hloscope.analysis.position import position_text
from hloscope.analysis.sources import SourceLine
from hloscope.buffers.attribution import Attribution
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.shape import ELEMENT_BITS, Shape
from hloscope.reports.memory.model import PaddedDimension, Padding
from hloscope.wording import human_bytes, listing

_HEAVY_FACTOR = 1.25
_LEAST_PADDING = 4096  # Every TPU scalar takes a whole tile, which the user cannot change.
_MOST_LISTED = 50

_ON_TILES = "Put a larger dimension last, or merge the small one with its neighbour."
_ON_WIDE_ELEMENTS = (
    "Compute the array where it is used, so that it is never stored, or store it as 8-bit integers."
)


def heavy_padding(intervals: list[BufferInterval], attribution: Attribution) -> tuple[Padding, ...]:
    """Return the most heavily padded buffers of the whole run, by their bytes of padding."""
    padded = [interval for interval in intervals if is_padded(interval.values[0].shape)]
    padded.sort(key=lambda interval: interval.values[0].shape.data_bytes - interval.size)
    return tuple(_padding(interval, attribution) for interval in padded[:_MOST_LISTED])


def is_heavy(size: int, data_bytes: int) -> bool:
    """Whether padding takes enough of a buffer, and enough bytes, to be worth listing."""
    return (
        data_bytes > 0
        and size - data_bytes >= _LEAST_PADDING
        and size / data_bytes >= _HEAVY_FACTOR
    )


def padding_of(
    name: str,
    shape: Shape,
    size: int,
    data_bytes: int,
    sources: tuple[SourceLine, ...],
    memory_space: int,
) -> Padding:
    """Return the record of a buffer of `size` bytes, with the causes that its layout shows."""
    return Padding(
        name=name,
        shape=str(shape),
        bytes=size,
        data_bytes=data_bytes,
        factor=round(size / data_bytes, 1),
        dimensions=_padded_dimensions(shape),
        sources=sources,
        memory_space=memory_space,
        element_bits=_widened_bits(shape),
    )


def padding_text(padding: Padding, which: str) -> tuple[str, str]:
    """Return what enlarges an array and what to do about it. `which` follows the shape."""
    is_widened = padding.element_bits is not None and not padding.dimensions
    message = (
        f"{'The layout pads' if is_widened else 'Tiles pad'}"
        f" {listing(padding.causes) or 'the data'} in {padding.shape}{which}, so"
        f" {human_bytes(padding.data_bytes)} takes {human_bytes(padding.bytes)}:"
        f" {padding.factor} times as much."
    )
    return message, _ON_WIDE_ELEMENTS if is_widened else _ON_TILES


def is_padded(shape: Shape) -> bool:
    """Whether a shape is an array whose padding `is_heavy`."""
    return (
        shape.bytes >= _LEAST_PADDING and shape.is_array and is_heavy(shape.bytes, shape.data_bytes)
    )


def _padding(interval: BufferInterval, attribution: Attribution) -> Padding:
    contents = attribution.contents(interval)
    name, shape = position_text(contents.value.defining_position), interval.values[0].shape
    return padding_of(
        name, shape, shape.bytes, shape.data_bytes, contents.sources, interval.memory_space
    )


def _widened_bits(shape: Shape) -> int | None:
    bits = shape.layout.element_bits if shape.layout is not None else 0
    return bits if bits > max(8, ELEMENT_BITS[shape.element_type]) else None


def _padded_dimensions(shape: Shape) -> tuple[PaddedDimension, ...]:
    """Return the dimensions that the outermost tile rounds up, the most minor first."""
    if shape.layout is None or not shape.layout.tiles or min(shape.layout.tiles[0], default=0) <= 0:
        return ()
    extents = zip(shape.layout.minor_to_major, reversed(shape.layout.tiles[0]), strict=False)
    return tuple(
        PaddedDimension(axis, size, size + -size % extent)
        for axis, extent in extents
        if (size := shape.dimensions[axis]) % extent
    )
