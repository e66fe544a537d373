"""The grammars of attributes that say how an operation treats its arrays."""

from __future__ import annotations

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Final, NamedTuple

from hloscope.ir.syntax import enums, grammars
from hloscope.ir.syntax.grammars import Grammar, error_since, next_offset
from hloscope.ir.syntax.scanner import COLON, UNDERSCORE, Scanner, is_digit

_TIMES: Final = ord("x")
_DIM_LABELS: Final = re.compile(r"([0-9bf?]{2,})_([0-9io?]{2,})->([0-9bf?]{2,})")


class WindowDimension(NamedTuple):
    """One dimension of a `window`."""

    size: int
    stride: int
    padding_low: int
    padding_high: int
    base_dilation: int
    window_dilation: int
    reversed: bool


class DimLabels(NamedTuple):
    """A convolution's labels, one character per dimension: `b01f`, `01io`, `b01f`."""

    input: str
    kernel: str
    output: str


class SliceRange(NamedTuple):
    """The part of one dimension that a `slice` takes. `limit` is exclusive."""

    start: int
    limit: int
    stride: int


class Padding(NamedTuple):
    """The padding of one dimension: before it, after it, and between its elements."""

    low: int
    high: int
    interior: int


class ResultAccuracy(NamedTuple):
    """The accuracy asked of a result: a `mode`, or a tolerance if the mode is empty."""

    mode: str = ""
    atol: float = 0.0
    rtol: float = 0.0
    ulps: float = 0.0


def _joins(scanner: Scanner, code: int) -> bool:
    """Step over the `x` or `_` within one token, where XLA allows no spaces."""
    if scanner.at(scanner.position) != code:
        return False
    scanner.position += 1
    if not is_digit(scanner.at(scanner.position)) and not scanner.sees("-"):
        raise error_since(
            scanner, scanner.position, f"expected an integer right after '{chr(code)}'"
        )
    return True


def _sizes(scanner: Scanner) -> tuple[int, ...]:
    """Read sizes such as `3x3`."""
    start = next_offset(scanner)
    sizes = [grammars.int64(scanner)]
    while _joins(scanner, _TIMES):
        sizes.append(grammars.int64(scanner))
    if len(sizes) > 1 and min(sizes) < 0:
        raise error_since(scanner, start, "these sizes cannot be negative")
    return tuple(sizes)


def _pads(scanner: Scanner, has_interior: bool) -> tuple[Padding, ...]:
    pads: list[Padding] = []
    while not pads or _joins(scanner, _TIMES):
        start = next_offset(scanner)
        low = grammars.int64(scanner)
        if not _joins(scanner, UNDERSCORE):
            raise error_since(scanner, start, "expected low and high padding, such as 0_1")
        high = grammars.int64(scanner)
        interior = grammars.int64(scanner) if has_interior and _joins(scanner, UNDERSCORE) else 0
        if interior < 0:
            raise error_since(scanner, start, "interior padding cannot be negative")
        pads.append(Padding(low, high, interior))
    return tuple(pads)


def padding(scanner: Scanner) -> tuple[Padding, ...]:
    """Read the padding of a `pad`, such as `0_1x2_2_1`."""
    return _pads(scanner, True)


def _window_padding(scanner: Scanner) -> tuple[Padding, ...]:
    return _pads(scanner, False)


_WINDOW_FIELDS: Final[dict[str, Grammar]] = {
    "size": _sizes,
    "stride": _sizes,
    "pad": _window_padding,
    "lhs_dilate": _sizes,
    "rhs_dilate": _sizes,
    "rhs_reversal": _sizes,
}


def window(scanner: Scanner) -> tuple[WindowDimension, ...]:
    """Read a window such as `{size=3x3 stride=2x2}`. Absent fields take XLA's defaults."""
    start = next_offset(scanner)
    found = grammars.fields(scanner, _WINDOW_FIELDS, commas=False)
    rank = len(found.get("size", ()))
    for name, values in found.items():
        if len(values) != rank:
            raise error_since(
                scanner, start, f"{name} has {len(values)} dimensions but size has {rank}"
            )
    ones = [1] * rank
    pads = found.get("pad", [Padding(0, 0, 0)] * rank)
    return tuple(
        [
            WindowDimension(
                found["size"][axis],
                found.get("stride", ones)[axis],
                pads[axis].low,
                pads[axis].high,
                found.get("lhs_dilate", ones)[axis],
                found.get("rhs_dilate", ones)[axis],
                "rhs_reversal" in found and found["rhs_reversal"][axis] == 1,
            )
            for axis in range(rank)
        ]
    )


def dim_labels(scanner: Scanner) -> DimLabels:
    """Read the dimension labels of a convolution, such as `b01f_01io->b01f`."""
    start = next_offset(scanner)
    match = _DIM_LABELS.match(scanner.text, start)
    if match is None:
        raise scanner.expected("dimension labels, such as b01f_01io->b01f")
    scanner.position = match.end()
    counts = set()
    for part in match.groups():
        labels = part.replace("?", "")
        spatial = sorted([int(label) for label in labels if label.isdigit()])
        if len(set(labels)) != len(labels):
            raise error_since(scanner, start, f"'{part[:40]}' uses a label twice")
        if spatial != list(range(len(spatial))):
            raise error_since(scanner, start, f"'{part[:40]}' skips a spatial dimension")
        counts.add(len(spatial))
    if len(counts) > 1:
        raise error_since(
            scanner, start, "input, kernel and output need the same spatial dimensions"
        )
    return DimLabels(match.group(1), match.group(2), match.group(3))


def _slice_range(scanner: Scanner) -> SliceRange:
    start = next_offset(scanner)
    scanner.expect("[")
    bounds = grammars.separated(scanner, COLON)
    scanner.expect("]", "or ':'")
    if len(bounds) != 2 and len(bounds) != 3:
        raise error_since(scanner, start, "expected [start:limit] or [start:limit:stride]")
    return SliceRange(bounds[0], bounds[1], bounds[2] if len(bounds) == 3 else 1)


def slice_ranges(scanner: Scanner) -> tuple[SliceRange, ...]:
    """Read the ranges of a `slice`, such as `{[0:4], [0:8:2]}`."""
    return grammars.items(scanner, _slice_range)


def slice_sizes(scanner: Scanner) -> tuple[object, ...]:
    """Read a gather's list of sizes, or an in-place collective-permute's list of lists."""
    if grammars.sees_nested(scanner):
        return grammars.items(scanner, grammars.integers)
    return grammars.integers(scanner)


def _pair(scanner: Scanner) -> tuple[int, ...]:
    start = next_offset(scanner)
    values = grammars.integers(scanner)
    if len(values) != 2:
        raise error_since(scanner, start, "expected a pair, {source,target}")
    return values


def source_target_pairs(scanner: Scanner) -> tuple[tuple[int, ...], ...]:
    """Read the pairs of a collective-permute, such as `{{0,1},{1,0}}`."""
    return grammars.items(scanner, _pair)


_PRECISION: Final = grammars.enum(enums.PRECISION, any_case=True)


def precisions(scanner: Scanner) -> tuple[str, ...]:
    """Read the precision of each operand, such as `{default,highest}`."""
    return grammars.items(scanner, _PRECISION)


def _tolerance(scanner: Scanner) -> dict[str, Any]:
    number = grammars.float64
    start = next_offset(scanner)
    found = grammars.fields(scanner, {"atol": number, "rtol": number, "ulps": number})
    if not all(value >= 0 for value in found.values()):
        raise error_since(scanner, start, "a tolerance must be zero or more")
    return found


_ACCURACY_FIELDS: Final[dict[str, Grammar]] = {
    "mode": grammars.enum(enums.ACCURACY_MODE, any_case=True),
    "tolerance": _tolerance,
}


def result_accuracy(scanner: Scanner) -> ResultAccuracy:
    """Read `{mode=highest}`, or `{tolerance={atol=0,rtol=0,ulps=2}}`."""
    start = next_offset(scanner)
    found = grammars.fields(scanner, _ACCURACY_FIELDS)
    if len(found) != 1:
        raise error_since(scanner, start, "expected either a mode or a tolerance")
    return ResultAccuracy(found.get("mode", ""), **found.get("tolerance", {}))


def _ratio(scanner: Scanner) -> tuple[int, ...]:
    start = next_offset(scanner)
    ratio = _sizes(scanner)
    if len(ratio) != 2:
        raise error_since(scanner, start, "expected a sparsity of two numbers, such as 1x4")
    return ratio


_SPARSITY_FIELDS: Final[dict[str, Grammar]] = {
    "sparsity": _ratio,
    **dict.fromkeys(("dimension", "stride", "idx"), grammars.int64),
}
_SCALING_FIELDS: Final[dict[str, Grammar]] = {
    **dict.fromkeys(("scale_idx", "zero_idx"), grammars.int64),
    **dict.fromkeys(("strides", "steps", "block_sizes"), _sizes),
}


def _per_side(scanner: Scanner, fields: dict[str, Grammar]) -> Mapping[str, Mapping[str, Any]]:
    """Read `{lhs={...} rhs={...}}`, where each side has these `fields`."""

    def side(_: Scanner) -> Mapping[str, Any]:
        return MappingProxyType(grammars.fields(scanner, fields, commas=False))

    return MappingProxyType(grammars.fields(scanner, {"lhs": side, "rhs": side}, commas=False))


def sparsity_config(scanner: Scanner) -> Mapping[str, Mapping[str, Any]]:
    """Read the sparsity of each operand, such as `{lhs={sparsity=2x4 dimension=1 stride=1}}`."""
    return _per_side(scanner, _SPARSITY_FIELDS)


def block_scaling_config(scanner: Scanner) -> Mapping[str, Mapping[str, Any]]:
    """Read the block scaling of each operand, such as `{lhs={scale_idx=2 strides=1x32}}`."""
    return _per_side(scanner, _SCALING_FIELDS)
