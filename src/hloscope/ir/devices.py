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
"""The most devices that are ever listed one by one."""


class DeviceOrder(NamedTuple):
    """A sequence of `size` devices, kept as the steps that produce it.

    It starts as `listed`, or as 0, 1, 2 and so on if that is empty. Each step reshapes it to
    some dimensions and then transposes those by a permutation.
    """

    size: int
    listed: tuple[int, ...] = ()
    steps: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...] = ()


class Mesh(NamedTuple):
    """Devices on a grid with named axes. A maximal mesh has one device and no axes."""

    names: tuple[str, ...]
    sizes: tuple[int, ...]
    order: DeviceOrder


class Axis(NamedTuple):
    """A mesh's axis, or a part of one: the factor `size` that follows the factor `pre_size`."""

    number: int
    pre_size: int
    size: int


def transposed(
    order: DeviceOrder, dimensions: tuple[int, ...], permutation: tuple[int, ...]
) -> DeviceOrder:
    """Return `order` reshaped to `dimensions` and then transposed, without listing the devices."""
    if permutation == tuple(range(len(permutation))):
        return order
    return DeviceOrder(order.size, order.listed, (*order.steps, (dimensions, permutation)))


def device_ids(order: DeviceOrder) -> tuple[int, ...]:
    """List every device in order. Raises `HloError` beyond `MAX_LISTED_DEVICES` devices."""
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
    """Return whether two orders have the same devices in the same sequence."""
    return first == second or (
        first.size == second.size and device_ids(first) == device_ids(second)
    )


def in_groups(ids: tuple[int, ...], size: int) -> tuple[tuple[int, ...], ...]:
    """Split `ids` into consecutive groups of `size`."""
    return tuple([ids[start : start + size] for start in range(0, len(ids), size)])


def with_axes_moved(mesh: Mesh, axes: tuple[Axis, ...], *, last: bool) -> DeviceOrder:
    """Return the mesh's devices with `axes` varying slowest, or fastest if `last`."""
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
    """Return the number of devices that the axes span together."""
    return math.prod([axis.size for axis in axes])
