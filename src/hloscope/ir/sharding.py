"""How a value is spread over devices: XLA's `HloSharding`.

A sharding is normalised as XLA normalises it, so one placement is equal to itself
however it is written. Devices are listed only when asked for.
"""

from __future__ import annotations

import math
from typing import Final, NamedTuple, final

from hloscope.errors import HloError
from hloscope.ir.devices import (
    Axis,
    DeviceOrder,
    Mesh,
    axes_size,
    device_ids,
    devices_key,
    same_devices,
    transposed,
    with_axes_moved,
)
from hloscope.ir.shape import Shape

SUBGROUP_KINDS: Final = ("maximal", "manual", "unreduced", "replicated")
"""What a trailing tile dimension can stand for, in the order that XLA sorts them."""


class Placement(NamedTuple):
    """A sharding in terms of tiles. The last `len(subgroups)` dimensions do not split the data."""

    kind: str
    dimensions: tuple[int, ...] = ()
    subgroups: tuple[str, ...] = ()
    order: DeviceOrder = DeviceOrder(0)

    @property
    def copies(self) -> int:
        """How many devices in a row hold the same data, which makes them interchangeable."""
        return self.dimensions[-1] if "replicated" in self.subgroups else 1


class MeshAxes(NamedTuple):
    """A sharding in terms of a mesh: XLA's `NamedSharding`."""

    mesh: Mesh
    dimensions: tuple[tuple[Axis, ...], ...] = ()
    open_dimensions: tuple[int, ...] = ()
    manual: tuple[Axis, ...] = ()
    unreduced: tuple[Axis, ...] = ()


def tiled(dimensions: tuple[int, ...], subgroups: tuple[str, ...], order: DeviceOrder) -> Placement:
    """Return a tiled placement in XLA's normal form.

    The subgroups are sorted, there is at most one of each kind, and none has size 1.
    """
    rank = len(dimensions) - len(subgroups)
    data = dimensions[:rank]
    is_whole = math.prod(data) == 1
    if is_whole and len(set(subgroups)) == 1 and subgroups[0] != "maximal":
        return Placement(subgroups[0])
    permutation = list(range(rank))
    sizes: dict[str, int] = {}
    for kind in SUBGROUP_KINDS:
        for axis, other in enumerate(subgroups, rank):
            if other == kind:
                permutation.append(axis)
                if dimensions[axis] > 1:
                    sizes[kind] = sizes.get(kind, 1) * dimensions[axis]
    kinds = tuple(sizes)
    if is_whole and kinds in (("replicated",), ("manual",)):
        return Placement(kinds[0])
    order = transposed(order, dimensions, tuple(permutation))
    return Placement("tiled", (*data, *sizes.values()), kinds, order)


def placement_on(axes: MeshAxes) -> Placement:
    """Convert a sharding over a mesh to the tiles that it stands for."""
    mesh = axes.mesh
    if not mesh.names and mesh.order.size:
        return Placement("maximal", order=mesh.order)
    sizes = [axes_size(dimension) for dimension in axes.dimensions]
    if math.prod(sizes) == 1 and not axes.manual and not axes.unreduced:
        return Placement("replicated")
    subgroups: list[str] = []
    for kind, group in (("manual", axes.manual), ("unreduced", axes.unreduced)):
        if group:
            subgroups.append(kind)
            sizes.append(axes_size(group))
    copies = mesh.order.size // math.prod(sizes)
    if copies > 1:
        subgroups.append("replicated")
        sizes.append(copies)
    used = [axis for group in (*axes.dimensions, axes.manual, axes.unreduced) for axis in group]
    return tiled(tuple(sizes), tuple(subgroups), with_axes_moved(mesh, tuple(used), last=False))


@final
class Sharding:
    """How a value is spread over devices: XLA's `HloSharding`.

    Two are equal if they place the data alike, however they are written. `str()` gives the text,
    without any metadata.

    Attributes:
        kind: `replicated`, `maximal`, `tiled`, `manual`, `unreduced`, `unknown` or `tuple`.
        elements: For a tuple, the sharding of each leaf of its shape, in order.
        shard_group: The group that it must be sharded as or like, such as `("shard_as", 3)`.
        reduction: How unreduced parts are to be combined: `sum`, `max` or `min`.
    """

    def __init__(
        self,
        text: str,
        placement: Placement,
        elements: tuple[Sharding, ...] = (),
        axes: MeshAxes | None = None,
        shard_group: tuple[str, int] | None = None,
        reduction: str = "sum",
        written: str = "",
    ) -> None:
        self.kind: Final[str] = placement.kind
        self.elements: Final = elements
        self.shard_group: Final = shard_group
        self.reduction: Final = reduction
        self._text: Final = text
        self._written: Final = written  # a leaf's text with its metadata, if it has any
        self._placement: Final = placement
        self._axes: Final = axes
        self._devices: tuple[int, ...] = ()
        self._devices_key: tuple[object, ...] = ()
        self._hash = 0

    @property
    def tile_dimensions(self) -> tuple[int, ...]:
        """Into how many pieces each dimension of the data is cut. Empty unless tiled."""
        dimensions = self._placement.dimensions
        return dimensions[: len(dimensions) - len(self._placement.subgroups)]

    @property
    def subgroups(self) -> tuple[tuple[str, int], ...]:
        """The kind and size of each further dimension, such as `("replicated", 2)`."""
        sizes = self._placement.dimensions[len(self.tile_dimensions) :]
        return tuple(zip(self._placement.subgroups, sizes, strict=True))

    @property
    def devices(self) -> tuple[int, ...]:
        """The devices of a tiled or maximal sharding, tile by tile in row-major order."""
        if not self._devices:
            self._devices = device_ids(self._placement.order, self._placement.copies)
        return self._devices

    @property
    def devices_key(self) -> tuple[object, ...]:
        """A hashable value to compare in place of `devices`, which need not list them all."""
        if not self._devices_key:
            self._devices_key = devices_key(self._placement.order, self._placement.copies)
        return self._devices_key

    @property
    def mesh_axes(self) -> tuple[tuple[str, ...], ...] | None:
        """The names of the axes that cut each dimension, if it was written over a mesh."""
        if self._axes is None:
            return None
        names = self._axes.mesh.names
        return tuple([tuple([names[a.number] for a in axes]) for axes in self._axes.dimensions])

    @property
    def open_dimensions(self) -> tuple[int, ...]:
        """The dimensions that the compiler may cut further, which a mesh sharding marks `?`."""
        return () if self._axes is None else self._axes.open_dimensions

    @property
    def single(self) -> Sharding | None:
        """The sharding that all leaves share, or `None`: XLA's `ExtractSingleSharding`."""
        if self.kind != "tuple":
            return self
        for element in self.elements:
            if element != self.elements[0]:
                return None
        return self.elements[0] if self.elements else None

    def spread_over(self, shape: Shape) -> Sharding:
        """Return a tuple sharding with one copy of this for each leaf of a tuple `shape`.

        XLA's parser stores it so. If `shape` is no tuple, or this is one, it is returned as it
        is.
        """
        if not shape.is_tuple or self.kind == "tuple":
            return self
        leaves = sum([not subshape.elements for subshape in shape.subshapes])
        return tuple_sharding((self,) * leaves)

    def __str__(self) -> str:
        return self._text

    def __format__(self, spec: str) -> str:
        """Return the text. With the spec `#` it has the metadata that it was written with."""
        if spec != "#":
            return format(self._text, spec)
        if self.kind == "tuple":
            return "{" + ", ".join([f"{leaf:#}" for leaf in self.elements]) + "}"
        return self._written or self._text

    def __repr__(self) -> str:
        return f"<Sharding {self._text}>"

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Sharding) or self._outline() != other._outline():
            return False
        if self._axes is not None and other._axes is not None and self.kind != "replicated":
            return _same_axes(self._axes, other._axes)
        return (
            self._placement.order == other._placement.order or self.devices_key == other.devices_key
        )

    def __hash__(self) -> int:
        if not self._hash:
            try:
                self._hash = hash((self._outline(), self.devices_key))
            except HloError:  # too many devices to compare
                self._hash = hash(self._outline())
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        rest = (self.elements, self._axes, self.shard_group, self.reduction, self._written)
        return Sharding, (self._text, self._placement, *rest)

    def _outline(self) -> tuple[object, ...]:
        """Return everything that equality compares, apart from the devices."""
        tiles = (self._placement.dimensions, self._placement.subgroups)
        return (self.kind, tiles, self.elements, self.shard_group, self.reduction)


def _same_axes(first: MeshAxes, second: MeshAxes) -> bool:
    """Compare two shardings over meshes as XLA does: axis by axis, ignoring the axes' names."""
    return (
        first[1:] == second[1:]
        and first.mesh.sizes == second.mesh.sizes
        and same_devices(first.mesh.order, second.mesh.order)
    )


def tuple_sharding(elements: tuple[Sharding, ...]) -> Sharding:
    """Return the sharding of a tuple whose leaves are sharded as `elements`."""
    text = "{" + ", ".join([str(element) for element in elements]) + "}"
    return Sharding(text, Placement("tuple"), elements)
