"""The rules for shardings: XLA's `HloSharding::Validate`, and when two must be the same.

hloscope cannot decode a sharding that has more or fewer devices than tiles, but XLA reads one.
It is judged here as XLA reads it: the tiles decide, and a short list is filled up with device 0.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import math
import re
from typing import Final

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.semantics.rules import shown
from hloscope.ir.shape import Shape, index_text
from hloscope.ir.sharding import Sharding
from hloscope.ir.syntax.attribute_table import decode
from hloscope.wording import counted

_SIZES: Final = r"-?\d{1,19}(?:, ?-?\d{1,19}){0,99}"
_TILES: Final = re.compile(
    rf"devices=\[(?P<tiles>{_SIZES})\]"
    rf"(?:<=\[(?P<iota>{_SIZES})\](?:T\([\d, ]*+\))?|(?P<listed>\d++(?:, ?-?\d++)*+))"
)


def sharding_problem(instruction: Instruction) -> str | None:
    """Check a sharding against the shape, and against the module's number of partitions."""
    try:
        return _fit_problem(instruction, instruction._attributes["sharding"])
    except HloError:
        text = instruction._attributes._texts["sharding"]
    wrong = _miscounted(text)
    if not wrong:
        return None
    tiles, devices = _counts(wrong[0])
    repeats_device = wrong[0]["listed"] and tiles > devices + 1
    misses_partitions = instruction.parent.module.num_partitions not in (1, tiles)
    is_wrong = instruction._shape.element_type != "token" and (repeats_device or misses_partitions)
    if is_wrong or _fit_problem(instruction, decode("sharding", _TILES.sub(_filled, text))):
        return f"has a sharding of {counted(tiles, 'tile')}, but for {counted(devices, 'device')}"
    return None


def have_same_sharding(first: Instruction, second: Instruction) -> bool:
    """Return whether two instructions' shardings agree, or may agree for all that can be read."""
    texts = [each._attributes._texts["sharding"] for each in (first, second)]
    if texts[0] == texts[1]:
        return True
    try:
        ours, theirs = (_by_leaf(x._attributes["sharding"], x._shape) for x in (first, second))
    except HloError:
        ours_wrong, theirs_wrong = ({each[0] for each in _miscounted(text)} for text in texts)
        return ours_wrong == theirs_wrong
    return ours == theirs


def _by_leaf(sharding: Sharding, shape: Shape) -> tuple[Sharding, ...]:
    if sharding.kind == "tuple":
        return sharding.elements
    return (sharding,) * max(len(shape.leaves()), 1)


def _fit_problem(instruction: Instruction, sharding: Sharding) -> str | None:
    shape = instruction._shape
    if shape.element_type == "token":  # that of an outfeed describes its operand
        return None
    if sharding.kind == "tuple" and not shape.is_tuple:
        return f"has the sharding of a tuple, but the shape {shown(shape)}"
    leaves, shardings = shape.leaves(), _by_leaf(sharding, shape)
    if len(shardings) != len(leaves) and (leaves or len(shardings) > 1):
        return f"has {counted(len(shardings), 'sharding')}, but needs {len(leaves)}, one per leaf"
    partitions = instruction.parent.module.num_partitions
    passed: set[tuple[int, int]] = set()
    for (index, leaf), each in zip(leaves, shardings, strict=False):
        if (id(each), leaf.rank) not in passed:
            if problem := _placement_problem(each, leaf, partitions):
                return f"has a sharding{f' at {index_text(index)}' * bool(index)} that {problem}"
            passed.add((id(each), leaf.rank))
    return None


def _placement_problem(sharding: Sharding, array: Shape, partitions: int) -> str | None:
    if sharding.kind not in ("tiled", "maximal"):
        return None
    order = sharding._placement.order
    if sharding.kind == "tiled":
        if order.size == 1:
            return "tiles it over one device, which is written {replicated} or {maximal device=0}"
        if len(sharding.tile_dimensions) != array.rank:
            tiled = counted(len(sharding.tile_dimensions), "dimension")
            return f"tiles {tiled}, but {shown(array)} has {array.rank}"
        if partitions > 1 and order.size != partitions:
            return f"is over {order.size} devices, but the module has {partitions} partitions"
    seen: set[int] = set()
    for device in order.listed:
        if device < 0:
            return f"names the device {device}, but devices are numbered from 0"
        if 1 < partitions <= device:
            return f"names the device {device}, but the module has {partitions} partitions"
        if device in seen:
            return f"names the device {device} twice, but each tile needs its own"
        seen.add(device)
    return None


def _counts(tiling: re.Match[str]) -> tuple[int, int]:
    """Return the numbers of tiles and of devices that are written."""
    iota, listed = tiling["iota"], tiling["listed"]
    devices = math.prod(map(int, iota.split(","))) if iota else listed.count(",") + 1
    return math.prod(map(int, tiling["tiles"].split(","))), devices


def _miscounted(text: str) -> list[re.Match[str]]:
    return [each for each in _TILES.finditer(text) if len(set(_counts(each))) > 1]


def _filled(tiling: re.Match[str]) -> str:
    tiles, _ = _counts(tiling)
    if tiling["iota"] or tiles == 1:
        return f"devices=[{tiling['tiles']}]<=[{tiles}]"
    listed = [*tiling["listed"].split(","), "0"]
    return f"devices=[{tiling['tiles']}]{','.join(listed[:tiles])}"
