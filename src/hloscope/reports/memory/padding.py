"""Lists the buffers that tiles or widened elements make much larger than their data."""

from __future__ import annotations

from hloscope.analysis.position import position_text
from hloscope.buffers.attribution import Attribution
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.shape import ELEMENT_BITS, Shape
from hloscope.reports.memory.model import PaddedDimension, Padding

_HEAVY_FACTOR = 1.25
_LEAST_PADDING = 4096  # Every TPU scalar takes a whole tile, which the user cannot change.
_MOST_LISTED = 50


def heavy_padding(intervals: list[BufferInterval], attribution: Attribution) -> tuple[Padding, ...]:
    """Return the most heavily padded buffers of the whole run, by their bytes of padding."""
    padded = [interval for interval in intervals if _is_heavy(interval.values[0].shape)]
    padded.sort(key=lambda interval: interval.values[0].shape.data_bytes - interval.size)
    return tuple(_padding(interval, attribution) for interval in padded[:_MOST_LISTED])


def _is_heavy(shape: Shape) -> bool:
    size = shape.bytes
    if size < _LEAST_PADDING or shape.layout is None:
        return False
    padding = size - shape.data_bytes
    return padding >= _LEAST_PADDING and size / shape.data_bytes >= _HEAVY_FACTOR


def _padding(interval: BufferInterval, attribution: Attribution) -> Padding:
    contents = attribution.contents(interval)
    shape = interval.values[0].shape
    return Padding(
        name=position_text(contents.value.defining_position),
        shape=str(shape),
        bytes=shape.bytes,
        data_bytes=shape.data_bytes,
        factor=round(shape.bytes / shape.data_bytes, 1),
        dimensions=_padded_dimensions(shape),
        sources=contents.sources,
        memory_space=interval.memory_space,
        element_bits=_widened_bits(shape),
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
