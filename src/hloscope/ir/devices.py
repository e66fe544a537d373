"""Orders of devices, and meshes with named axes: XLA's `TileAssignment`, `Mesh` and `AxisRef`.

Shardings and replica groups are both made of these. An order is kept as the
recipe that the text gives, so reading costs the length of the text however many
devices it stands for.
"""

from __future__ import annotations

import itertools
import math
from typing import Final, NamedTuple

from hloscope.errors import HloError

MAX_LISTED_DEVICES: Final = 1 << 22
"""The most devices that are ever spelled out one by one."""


class DeviceOrder(NamedTuple):
    """`listed`, or else 0, 1, 2 and so on; reshaped and transposed by each step in turn."""

    size: int
    listed: tuple[int, ...] = ()
    steps: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...] = ()


class Mesh(NamedTuple):
    """Devices on a grid with named axes. A maximal mesh has one device and no axes."""

    names: tuple[str, ...]
    sizes: tuple[int, ...]
    order: DeviceOrder


class Axis(NamedTuple):
    """A mesh's axis, or the factor `size` of it that follows a factor `pre_size`."""

    number: int
    pre_size: int
    size: int


def transposed(
    order: DeviceOrder, dimensions: tuple[int, ...], permutation: tuple[int, ...]
) -> DeviceOrder:
    if permutation == tuple(range(len(permutation))):
        return order
    return DeviceOrder(order.size, order.listed, (*order.steps, (dimensions, permutation)))


def device_ids(order: DeviceOrder) -> tuple[int, ...]:
    """Every device, in order."""
    if order.size > MAX_LISTED_DEVICES:
        raise HloError(f"{order.size:,} devices are too many to list (over {MAX_LISTED_DEVICES:,})")
    ids = order.listed or tuple(range(order.size))
    for dimensions, permutation in order.steps:
        strides = [1] * len(dimensions)
        for axis in range(len(dimensions) - 1, 0, -1):
            strides[axis - 1] = strides[axis] * dimensions[axis]
        places = [0]
        for axis in permutation:
            if dimensions[axis] > 1:
                offsets = range(0, dimensions[axis] * strides[axis], strides[axis])
                places = [place + offset for place in places for offset in offsets]
        ids = tuple([ids[place] for place in places])
    return ids


def same_devices(first: DeviceOrder, second: DeviceOrder) -> bool:
    return first == second or (
        first.size == second.size and device_ids(first) == device_ids(second)
    )


def in_groups(ids: tuple[int, ...], size: int) -> tuple[tuple[int, ...], ...]:
    return tuple([ids[start : start + size] for start in range(0, len(ids), size)])


def with_axes_moved(mesh: Mesh, axes: tuple[Axis, ...], *, last: bool) -> DeviceOrder:
    """The mesh's devices with `axes` varying slowest, or fastest if `last`."""
    cuts = [{1, size} for size in mesh.sizes]
    for axis in axes:
        cuts[axis.number].update((axis.pre_size, axis.pre_size * axis.size))
    factors = [
        Axis(number, low, high // low)
        for number, points in enumerate(cuts)
        for low, high in itertools.pairwise(sorted(points))
    ]
    others = {factor: place for place, factor in enumerate(factors)}
    moved = [others.pop(axis) for axis in axes if axis.size > 1]
    permutation = (*others.values(), *moved) if last else (*moved, *others.values())
    return transposed(mesh.order, tuple([factor.size for factor in factors]), permutation)


def axes_size(axes: tuple[Axis, ...]) -> int:
    return math.prod([axis.size for axis in axes])
