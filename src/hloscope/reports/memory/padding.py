"""Buffers that tiles make much larger than their data."""

from __future__ import annotations

from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.shape import Shape
from hloscope.reports.memory.attribution import Attribution
from hloscope.reports.memory.model import PaddedDimension, Padding

_HEAVY_FACTOR = 1.25
_LEAST_WASTE = 4096  # Every TPU scalar takes a tile, and nobody can help that.
_MOST_LISTED = 50


def heavy_padding(intervals: list[BufferInterval], attribution: Attribution) -> tuple[Padding, ...]:
    """The worst cases of the whole run, by bytes wasted."""
    padded = [interval for interval in intervals if _is_heavy(interval.values[0].shape)]
    padded.sort(key=lambda interval: interval.values[0].shape.data_bytes - interval.size)
    return tuple(_padding(interval, attribution) for interval in padded[:_MOST_LISTED])


def _is_heavy(shape: Shape) -> bool:
    size = shape.bytes
    if size < _LEAST_WASTE or shape.layout is None or not shape.layout.tiles:
        return False
    return size - shape.data_bytes >= _LEAST_WASTE and size / shape.data_bytes >= _HEAVY_FACTOR


def _padding(interval: BufferInterval, attribution: Attribution) -> Padding:
    buffer = attribution.describe(interval)
    shape = interval.values[0].shape
    return Padding(
        name=buffer.name,
        shape=str(shape),
        bytes=shape.bytes,
        data_bytes=shape.data_bytes,
        factor=round(shape.bytes / shape.data_bytes, 1),
        dimensions=_padded_dimensions(shape),
        sources=buffer.sources,
    )


def _padded_dimensions(shape: Shape) -> tuple[PaddedDimension, ...]:
    """The dimensions that the outermost tile rounds up, minor first."""
    if shape.layout is None or min(shape.layout.tiles[0], default=0) <= 0:
        return ()
    extents = zip(shape.layout.minor_to_major, reversed(shape.layout.tiles[0]), strict=False)
    return tuple(
        PaddedDimension(axis, size, size + -size % extent)
        for axis, extent in extents
        if (size := shape.dimensions[axis]) % extent
    )
