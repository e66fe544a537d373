"""Reads shardings, and the `domain` attribute that holds two of them, from their text."""

from __future__ import annotations

import math
import re
from typing import Any, Final, NamedTuple

from hloscope import frameworks
from hloscope.ir.devices import Axis, DeviceOrder, Mesh
from hloscope.ir.metadata import Metadata
from hloscope.ir.sharding import (
    SUBGROUP_KINDS,
    MeshAxes,
    Placement,
    Sharding,
    placement_on,
    tiled,
    tuple_sharding,
)
from hloscope.ir.syntax import device_reader, enums, grammars
from hloscope.ir.syntax.grammars import Choice, error_since, next_offset
from hloscope.ir.syntax.metadata_reader import check_metadata, parse_metadata
from hloscope.ir.syntax.scanner import (
    CLOSE_BRACE,
    COMMA,
    OPEN_BRACE,
    OPEN_BRACKET,
    STRING_PATTERN,
    Scanner,
    TextError,
    starts_word,
)

# Where the text names several of these, the first one counts.
_UNTILED_KINDS: Final = ("replicated", "maximal", "manual", "unknown", "unreduced")
_SUBGROUP: Final = Choice(" ".join(SUBGROUP_KINDS))
_REDUCTION: Final = grammars.enum(enums.SHARDING_REDUCTION)
_PART: Final = Choice(
    "devices device last_tile_dim_replicate last_tile_dims metadata shard_as shard_like "
    + " ".join(_UNTILED_KINDS)
)
_MESH_PART: Final = Choice("replicated unreduced manual metadata")

_STRING_OR_KEY: Final = re.compile(rf"{STRING_PATTERN}|(\w++)(=?)")
_KNOWN_KEYS: Final = frozenset(
    """device device_id device_ids devices last_tile_dims manual metadata replicated unreduced
    entry exit kind""".split()  # noqa: SIM905
) | frozenset(Metadata._fields)


class DomainSides(NamedTuple):
    """The `domain` attribute. `entry` holds on the users' side and `exit` on the operand's.

    The sides are `Sharding`s for the kind `sharding`, and strings for any other.
    """

    kind: str
    entry: Any
    exit: Any


def read_sharding(scanner: Scanner) -> Sharding:
    """Read a sharding, or a flat tuple of them, written with device lists, iotas or a mesh."""
    start = next_offset(scanner)
    scanner.expect("{", "to open a sharding")
    is_tuple = scanner.peek() in (OPEN_BRACE, CLOSE_BRACE)
    scanner.position = start
    if not is_tuple:
        return _leaf(scanner)
    # The thousands of leaves of a loop's state are written in a few ways.
    known: dict[str, Sharding] = {}
    return tuple_sharding(grammars.items(scanner, lambda _: _shared_leaf(scanner, known)))


def _braced(scanner: Scanner, what: str) -> str:
    """Step over a pair of braces, and return the text with the braces."""
    if scanner.peek() != OPEN_BRACE:
        raise scanner.expected(f"'{{' to open {what}")
    start = scanner.position
    scanner.position = scanner.group_end(start)
    return scanner.text[start : scanner.position]


def _shared_leaf(scanner: Scanner, known: dict[str, Sharding]) -> Sharding:
    start = next_offset(scanner)
    text = _braced(scanner, "a sharding")
    if text not in known:
        scanner.position = start
        known[text] = _leaf(scanner)
    return known[text]


def _leaf(scanner: Scanner) -> Sharding:
    start = next_offset(scanner)
    scanner.expect("{")
    mesh = device_reader.read_mesh(scanner)
    return _over_devices(scanner, start) if mesh is None else _over_mesh(scanner, start, mesh)


def _over_devices(scanner: Scanner, start: int) -> Sharding:
    parts: dict[str, Any] = {}
    while True:
        before = scanner.position
        if scanner.accept_code(CLOSE_BRACE):
            break
        name = _PART(scanner)
        if name in ("devices", "device", "last_tile_dims", "metadata"):
            _equals_sign(scanner)
        if name == "devices":
            parts[name] = _tiles(scanner)
        elif name == "last_tile_dims":
            parts[name] = grammars.items(scanner, _SUBGROUP)
        elif name == "metadata":
            _read_metadata(scanner, before, parts)
        elif name in ("device", "shard_as", "shard_like"):
            parts[name] = grammars.int64(scanner)
        else:
            parts[name] = True
    groups = [(name, parts[name]) for name in ("shard_as", "shard_like") if name in parts]
    return Sharding(
        _text(scanner, start, parts),
        _placement(scanner, start, parts),
        shard_group=groups[0] if groups else None,
        reduction=parts.get("noted_reduction", "sum"),
        written=_written(scanner, start, parts),
    )


def _equals_sign(scanner: Scanner) -> None:
    if not scanner.sees("="):
        raise error_since(scanner, scanner.position, "expected '=', with no space before it")
    scanner.position += 1


def _tiles(scanner: Scanner) -> tuple[tuple[int, ...], DeviceOrder]:
    dimensions = device_reader.read_dimensions(scanner)
    if scanner.accept("<="):
        return dimensions, device_reader.read_iota(scanner, math.prod(dimensions))
    return dimensions, device_reader.read_listed(scanner, math.prod(dimensions))


def _placement(scanner: Scanner, start: int, parts: dict[str, Any]) -> Placement:
    dimensions, order = parts.get("devices", ((), DeviceOrder(0)))
    if "device" in parts:
        order = DeviceOrder(1, (parts["device"],))
    for kind in _UNTILED_KINDS:
        if kind in parts:
            if len(order.listed) != (1 if kind == "maximal" else 0):
                count = "one device" if kind == "maximal" else "no devices"
                raise error_since(scanner, start, f"'{kind}' takes {count}")
            return Placement(kind, order=order) if order.listed else Placement(kind)
    if not dimensions:
        raise error_since(scanner, start, "expected tiles, such as devices=[2,1]<=[2]")
    if len(order.listed) == 1:
        raise error_since(scanner, start, "a sharding on one device is written {maximal device=0}")
    subgroups = parts.get("last_tile_dims", ())
    if "last_tile_dim_replicate" in parts:
        if subgroups:
            raise error_since(scanner, start, "last_tile_dim_replicate rules out last_tile_dims")
        subgroups = ("replicated",)
    if len(subgroups) > len(dimensions):
        raise error_since(scanner, start, "there are more last_tile_dims than tile dimensions")
    return tiled(dimensions, subgroups, order)


def _over_mesh(scanner: Scanner, start: int, mesh: Mesh) -> Sharding:
    parts: dict[str, Any] = {}
    dimensions: list[tuple[Axis, ...]] = []
    open_dimensions: list[int] = []
    if mesh.names or not mesh.order.size:
        scanner.accept_code(COMMA)
        if scanner.peek() != OPEN_BRACKET:
            _whole_mesh(scanner, mesh, parts)
        else:
            more = grammars.opens(scanner, "[", "]")
            while more:
                axes, is_open = _dimension(scanner, mesh)
                if is_open:
                    open_dimensions.append(len(dimensions))
                dimensions.append(axes)
                more = grammars.continues(scanner, "]")
    _mesh_parts(scanner, mesh, parts)
    manual, unreduced = parts.get("manual", ()), parts.get("unreduced", ())
    groups = [*dimensions, manual, unreduced, parts.get("replicated", ())]
    device_reader.check_axes(scanner, start, groups)
    named = MeshAxes(mesh, tuple(dimensions), tuple(open_dimensions), manual, unreduced)
    reduction = parts.get("reduction", "sum") if unreduced else "sum"
    text, written = _text(scanner, start, parts), _written(scanner, start, parts)
    return Sharding(text, placement_on(named), (), named, None, reduction, written)


def _whole_mesh(scanner: Scanner, mesh: Mesh, parts: dict[str, Any]) -> None:
    """Read a sharding that has no list of dimensions: replicated, unreduced or manual."""
    every_axis = tuple([Axis(number, 1, size) for number, size in enumerate(mesh.sizes)])
    if scanner.accept_word("manual"):
        parts["manual"] = every_axis
    elif scanner.accept_word("unreduced"):
        if scanner.accept("="):
            parts["reduction"] = _REDUCTION(scanner)
        has_axes = scanner.peek() == OPEN_BRACE
        parts["unreduced"] = device_reader.read_axes(scanner, mesh) if has_axes else every_axis
    elif not scanner.accept_word("replicated"):
        raise scanner.expected("'[', replicated, unreduced or manual")


def _dimension(scanner: Scanner, mesh: Mesh) -> tuple[tuple[Axis, ...], bool]:
    """Read the axes that cut a dimension, and whether `?` leaves it open to more."""
    axes: list[Axis] = []
    more = grammars.opens(scanner)
    while more:
        if scanner.accept("?"):
            scanner.expect("}", "after '?'")
            return tuple(axes), True
        axes.append(device_reader.read_axis(scanner, mesh))
        more = grammars.continues(scanner)
    return tuple(axes), False


def _mesh_parts(scanner: Scanner, mesh: Mesh, parts: dict[str, Any]) -> None:
    before = scanner.position
    while grammars.continues(scanner):
        name = _MESH_PART(scanner)
        _equals_sign(scanner)
        if name in parts:
            raise error_since(scanner, before, f"'{name}' is given twice")
        if name == "metadata":
            _read_metadata(scanner, before, parts)
        else:
            if name == "unreduced" and starts_word(scanner.peek()):
                parts["reduction"] = _REDUCTION(scanner)
            axes = parts[name] = device_reader.read_axes(scanner, mesh)
            if list(axes) != sorted(axes):
                raise error_since(scanner, before, f"{name} axes must be in the mesh's order")
        before = scanner.position


def _metadata(scanner: Scanner) -> Metadata:
    start = next_offset(scanner)
    text = _braced(scanner, "metadata")
    try:
        check_metadata(text, allows_newer=True)
    except TextError as error:
        raise TextError(error.cause, start + error.offset, error.length) from None
    return parse_metadata(text)


def newer_metadata_field(text: str) -> str | None:
    """Return a field of metadata that hloscope does not know, in a readable sharding or domain."""
    keys = (word for word, sign in _STRING_OR_KEY.findall(text) if sign)
    return next((key for key in keys if key not in _KNOWN_KEYS), None)


def _read_metadata(scanner: Scanner, start: int, parts: dict[str, Any]) -> None:
    """Check one metadata or a list of them, and note the span to leave out of the text."""
    is_list = grammars.sees_nested(scanner)
    for fields in grammars.items(scanner, _metadata) if is_list else (_metadata(scanner),):
        # Tiles have no syntax for a reduction, so XLA carries it here.
        if reduction := frameworks.shardy_reduction(fields.op_type, fields.op_name):
            parts["noted_reduction"] = reduction
    if "noted_reduction" not in parts:
        parts["metadata"] = (start, scanner.position)


def _text(scanner: Scanner, start: int, parts: dict[str, Any]) -> str:
    cut, resume = parts.get("metadata", (start, start))
    return scanner.text[start:cut] + scanner.text[resume : scanner.position]


def _written(scanner: Scanner, start: int, parts: dict[str, Any]) -> str:
    return scanner.text[start : scanner.position] if "metadata" in parts else ""


def _span(scanner: Scanner) -> tuple[int, int]:
    start = next_offset(scanner)
    scanner.position = scanner.value_end(start)
    if scanner.position == start:
        raise scanner.expected("a value")
    return start, scanner.position


def read_domain(scanner: Scanner) -> DomainSides:
    """Read a `domain` attribute: `{kind="sharding", entry={...}, exit={...}}`."""
    start = next_offset(scanner)
    # The kind says how to read the sides, and may come after them.
    found = grammars.fields(scanner, {"kind": grammars.string, "entry": _span, "exit": _span})
    if len(found) != 3:
        raise error_since(scanner, start, "a domain needs a kind, an entry and an exit")
    kind = found["kind"]
    return DomainSides(
        kind, _side(scanner, kind, found["entry"]), _side(scanner, kind, found["exit"])
    )


def _side(scanner: Scanner, kind: str, span: tuple[int, int]) -> Sharding | str:
    start, stop = span
    inner = Scanner(scanner.text, start)
    side: Sharding | str = read_sharding(inner) if kind == "sharding" else inner.string()
    if inner.position != stop:
        raise inner.expected("',' or '}'")
    return side
