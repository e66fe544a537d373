"""Reads device orders, meshes and replica groups from their text."""

from __future__ import annotations

import itertools
import math
from typing import Final

from hloscope.ir.devices import Axis, DeviceOrder, Mesh, axes_size, transposed, with_axes_moved
from hloscope.ir.replica_groups import ReplicaGroups
from hloscope.ir.syntax import grammars
from hloscope.ir.syntax.grammars import error_since, next_offset
from hloscope.ir.syntax.scanner import COLON, COMMA, OPEN_BRACE, OPEN_BRACKET, Scanner
from hloscope.wording import did_you_mean

MAX_AXES: Final = 100

_MAX_COUNT: Final = 2**63 - 1


def _check_sizes(scanner: Scanner, start: int, sizes: tuple[int, ...]) -> None:
    count = 1
    for size in sizes:
        count *= size
        if not 0 < count <= _MAX_COUNT:
            cause = "sizes must be positive" if count < 1 else "these sizes overflow 64 bits"
            raise error_since(scanner, start, cause)


def read_dimensions(scanner: Scanner) -> tuple[int, ...]:
    """Read positive sizes in square brackets, such as `[2,4]`."""
    start = next_offset(scanner)
    scanner.expect("[")
    sizes = grammars.separated(scanner)
    scanner.expect("]", "or ','")
    _check_sizes(scanner, start, sizes)
    return sizes


def read_iota(scanner: Scanner, size: int) -> DeviceOrder:
    """Read an iota such as `[8]` or `[2,4]T(1,0)`, which must have `size` devices."""
    start = next_offset(scanner)
    dimensions = read_dimensions(scanner)
    if math.prod(dimensions) != size:
        raise error_since(scanner, start, f"expected {size} devices, found {math.prod(dimensions)}")
    if len(dimensions) == 1:
        return DeviceOrder(size)
    if not scanner.accept_word("T"):
        raise scanner.expected("a transpose, such as T(1,0)")
    permutation = grammars.items(scanner, grammars.int64, "(", ")")
    if sorted(permutation) != list(range(len(dimensions))):
        raise error_since(
            scanner, start, f"T(...) must order the {len(dimensions)} dimensions before it"
        )
    return transposed(DeviceOrder(size), dimensions, permutation)


def read_listed(scanner: Scanner, size: int) -> DeviceOrder:
    """Read a list of devices such as `0,2,1,3`, which must have `size` of them."""
    start = next_offset(scanner)
    listed = grammars.separated(scanner)
    if len(listed) != size:
        raise error_since(scanner, start, f"expected {size} devices, found {len(listed)}")
    return DeviceOrder(size, listed)


def read_mesh(scanner: Scanner) -> Mesh | None:
    """Read the mesh that comes next, or return `None` if none does."""
    start = next_offset(scanner)
    if scanner.accept_word("maximal_mesh") or scanner.accept_word("single_device"):
        scanner.expect("[")
        scanner.expect("device_id=")
        order = read_listed(scanner, 1)
        scanner.expect("]")
        return Mesh((), (), order)
    if not scanner.accept_word("mesh"):
        return None
    axes = grammars.items(scanner, _named_size, "[", "]")
    names = tuple([name for name, _ in axes])
    sizes = tuple([size for _, size in axes])
    if len(names) > MAX_AXES:
        raise error_since(scanner, start, f"a mesh may have at most {MAX_AXES} axes")
    if len(set(names)) != len(names):
        raise error_since(scanner, start, "two axes of this mesh have the same name")
    _check_sizes(scanner, start, sizes)
    return Mesh(names, sizes, _mesh_order(scanner, math.prod(sizes)) if axes else DeviceOrder(0))


def _named_size(scanner: Scanner) -> tuple[str, int]:
    name = scanner.string()
    scanner.expect("=", "after the axis's name")
    return name, grammars.int64(scanner)


def _mesh_order(scanner: Scanner, size: int) -> DeviceOrder:
    start = scanner.position
    if not (scanner.accept_code(COMMA) and scanner.accept("device_ids=")):
        scanner.position = start
        return DeviceOrder(size)
    scanner.expect("(")
    start = next_offset(scanner)
    is_iota = scanner.peek() == OPEN_BRACKET
    order = read_iota(scanner, size) if is_iota else read_listed(scanner, size)
    if not is_iota and sorted(order.listed) != list(range(size)):
        raise error_since(scanner, start, f"device_ids must hold each of 0 to {size - 1} once")
    scanner.expect(")")
    return order


def read_axis(scanner: Scanner, mesh: Mesh) -> Axis:
    """Read an axis, `'x'`, or a part of one, `'x':(2)4`. Its number may stand for its name."""
    start = next_offset(scanner)
    name = scanner.string()
    if name in mesh.names:
        number = mesh.names.index(name)
    elif name.isdecimal() and len(name) < 10 and int(name) < len(mesh.names):
        number = int(name)
    else:
        hint = did_you_mean(name, mesh.names, prefix="")
        raise error_since(scanner, start, f"the mesh has no axis '{name[:40]}'.{hint}")
    whole = mesh.sizes[number]
    if not scanner.accept_code(COLON):
        return Axis(number, 1, whole)
    scanner.expect("(")
    pre_size = grammars.int64(scanner)
    scanner.expect(")")
    size = grammars.int64(scanner)
    if pre_size < 1 or not 1 < size < whole or whole % (pre_size * size):
        raise error_since(scanner, start, f"this is not a proper factor of an axis of size {whole}")
    return Axis(number, pre_size, size)


def read_axes(scanner: Scanner, mesh: Mesh) -> tuple[Axis, ...]:
    """Read a list of axes in braces, such as `{'x','y'}`."""
    return grammars.items(scanner, lambda _: read_axis(scanner, mesh))


def check_axes(scanner: Scanner, start: int, groups: list[tuple[Axis, ...]]) -> None:
    """Refuse factors that should be written as one, and axes that overlap in any of the groups."""
    for group in groups:
        for before, after in itertools.pairwise(group):
            is_next = after.pre_size == before.pre_size * before.size > 1
            if before.number == after.number and is_next:
                raise error_since(scanner, start, "neighbouring factors of an axis must be merged")
    for before, after in itertools.pairwise(sorted([axis for group in groups for axis in group])):
        if before.number == after.number and (
            before == after or after.pre_size % (before.pre_size * before.size)
        ):
            raise error_since(scanner, start, "these axes overlap")


def read_replica_groups(scanner: Scanner) -> ReplicaGroups:
    """Read groups as a list, an iota or axes: `{{0,1}}`, `[2,2]<=[4]` or `mesh['x'=2] {'x'}`."""
    start = next_offset(scanner)
    listed: tuple[tuple[int, ...], ...] = ()
    mesh = read_mesh(scanner)
    if mesh is not None:
        axes = read_axes(scanner, mesh)
        check_axes(scanner, start, [axes])
        order = with_axes_moved(mesh, axes, last=True)
        size = axes_size(axes)
    elif scanner.peek() == OPEN_BRACE:
        listed = grammars.items(scanner, grammars.integers)
        order = DeviceOrder(0)
        size = max([len(group) for group in listed], default=0)
    else:
        dimensions = read_dimensions(scanner)
        if len(dimensions) != 2:
            raise error_since(scanner, start, "expected [groups,devices per group]")
        scanner.expect("<=")
        size = dimensions[1]
        order = read_iota(scanner, dimensions[0] * size)
    return ReplicaGroups(scanner.text[start : scanner.position], listed, order, size)
