"""Orders of devices, and meshes with named axes: XLA's `TileAssignment`, `Mesh` and `AxisRef`.

Shardings and replica groups are both made of these. An order is kept as the
recipe that the text gives, so reading costs the length of the text however many
devices it stands for.
"""

from __future__ import annotations

import itertools
import math
from typing import Final, NamedTuple, TypeAlias

from hloscope.errors import HloError

MAX_LISTED_DEVICES: Final = 1 << 22
"""The most devices that are ever listed one by one."""

_MOST_COMPARED: Final = 1 << 16

_Digits: TypeAlias = list[tuple[int, int]]
"""Any iota, as the size and the stride of each digit of a counter, the slowest first."""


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


def device_ids(order: DeviceOrder, unordered: int = 1) -> tuple[int, ...]:
    """List every device in order, with each run of `unordered` of them sorted.

    Raises `HloError` beyond `MAX_LISTED_DEVICES` devices.
    """
    if order.size > MAX_LISTED_DEVICES:
        raise HloError(f"{order.size:,} devices are too many to list (over {MAX_LISTED_DEVICES:,})")
    ids = order.listed or tuple(range(order.size))
    for dimensions, permutation in order.steps:
        digits = _transposed_digits([(order.size, 1)], dimensions, permutation) or []
        ids = tuple([ids[place] for place in _counted(digits)])
    if unordered > 1:
        ids = tuple([device for group in in_groups(ids, unordered) for device in sorted(group)])
    return ids


def devices_key(order: DeviceOrder, unordered: int = 1) -> tuple[object, ...]:
    """Return a value that is equal for two orders exactly if their `device_ids` are.

    It is the digits of the iota, if the devices are one. They are listed only if the text lists
    them, or reshapes a transposed iota across its dimensions. The latter has a limit.
    """
    digits = None if order.listed else _iota_digits(order, unordered)
    if digits is None:
        if order.size > _MOST_COMPARED and not order.listed:
            raise HloError(
                f"{order.size:,} devices are too many to compare (over {_MOST_COMPARED:,}),"
                " since their order is not one iota"
            )
        ids = device_ids(order, unordered)
        digits = _digits_of(ids)
        if digits is None:
            return ids
    return (order.size, tuple(digits))


def same_devices(first: DeviceOrder, second: DeviceOrder) -> bool:
    """Return whether two orders have the same devices in the same sequence."""
    return first == second or devices_key(first) == devices_key(second)


def _iota_digits(order: DeviceOrder, unordered: int) -> _Digits | None:
    digits = _merged([(order.size, 1)])
    for dimensions, permutation in order.steps:
        if (moved := _transposed_digits(digits, dimensions, permutation)) is None:
            return None
        digits = moved
    parts = _split(digits, (order.size // unordered, unordered))
    return None if parts is None else _merged(parts[0] + sorted(parts[1], key=lambda d: -d[1]))


def _transposed_digits(
    digits: _Digits, dimensions: tuple[int, ...], permutation: tuple[int, ...]
) -> _Digits | None:
    parts = _split(digits, dimensions)
    return None if parts is None else _merged([d for axis in permutation for d in parts[axis]])


def _split(digits: _Digits, dimensions: tuple[int, ...]) -> list[_Digits] | None:
    """Return the digits of each dimension, or `None` if the sizes do not divide each other."""
    pending = digits[::-1]
    parts: list[_Digits] = []
    for rest in dimensions:
        parts.append([])
        while rest > 1:
            size, stride = pending.pop()
            taken = min(size, rest)
            if max(size, rest) % taken:
                return None
            parts[-1].append((taken, stride * (size // taken)))
            if size > taken:
                pending.append((size // taken, stride))
            rest //= taken
    return parts


def _merged(digits: _Digits) -> _Digits:
    """Return the fewest digits that count alike."""
    merged: _Digits = []
    for size, stride in digits:
        if merged and merged[-1][1] == size * stride:
            merged[-1] = (merged[-1][0] * size, stride)
        elif size > 1:
            merged.append((size, stride))
    return merged


def _counted(digits: _Digits) -> list[int]:
    numbers = [0]
    for size, stride in digits:
        offsets = range(0, size * stride, stride)
        numbers = [number + offset for number in numbers for offset in offsets]
    return numbers


def _digits_of(ids: tuple[int, ...]) -> _Digits | None:
    """Return the fewest digits that count as `ids` do, if there are any."""
    digits: _Digits = []
    firsts = ids
    while len(firsts) > 1:
        stride = firsts[1]
        size = next((n for n, first in enumerate(firsts) if first != n * stride), len(firsts))
        if size < 2 or stride < 1:
            return None
        digits.insert(0, (size, stride))
        firsts = firsts[::size]
    return digits if tuple(_counted(digits)) == ids else None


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
