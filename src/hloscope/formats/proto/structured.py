"""Writes the attributes that have a syntax of their own, such as windows, as HLO text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Final

from hloscope.errors import HloError
from hloscope.formats.proto.fields import (
    Corrupt,
    braced,
    decoded,
    joined,
    json_or_quoted,
    quoted,
)
from hloscope.formats.proto.schema import Message
from hloscope.ir.editing.names import legal_name
from hloscope.ir.shape import MAX_NESTING

_MOST_DIMENSIONS: Final = 1 << 10
_MOST_GAPS: Final = 1 << 10


def window_text(window: Message) -> str:
    """Write a window, such as `{size=3x3 stride=2x2}`, leaving out the fields at their default."""
    dimensions = list(window.dimensions)
    rows = (
        ("size", None, [str(each.size) for each in dimensions]),
        ("stride", "1", [str(each.stride) for each in dimensions]),
        ("pad", "0_0", [f"{each.padding_low}_{each.padding_high}" for each in dimensions]),
        ("lhs_dilate", "1", [str(each.base_dilation) for each in dimensions]),
        ("rhs_dilate", "1", [str(each.window_dilation) for each in dimensions]),
        ("rhs_reversal", "0", [str(each.window_reversal) for each in dimensions]),
    )
    shown = [f"{key}={'x'.join(texts)}" for key, usual, texts in rows if set(texts) - {usual}]
    return "{" + " ".join(shown) + "}"


def dim_labels_text(numbers: Message) -> str:
    """Write a convolution's dimension numbers as labels, such as `b01f_01io->b01f`."""
    lhs = _labels(
        numbers.input_spatial_dimensions,
        b=numbers.input_batch_dimension,
        f=numbers.input_feature_dimension,
    )
    rhs = _labels(
        numbers.kernel_spatial_dimensions,
        i=numbers.kernel_input_feature_dimension,
        o=numbers.kernel_output_feature_dimension,
    )
    result = _labels(
        numbers.output_spatial_dimensions,
        b=numbers.output_batch_dimension,
        f=numbers.output_feature_dimension,
    )
    return f"{lhs}_{rhs}->{result}"


def _labels(spatial: Iterable[int], **lettered: int) -> str:
    labels = {axis: letter for letter, axis in lettered.items()}
    labels.update({axis: str(number) for number, axis in enumerate(spatial)})
    if min(labels) < 0 or max(labels) > _MOST_DIMENSIONS:
        raise Corrupt("a convolution labels a dimension that cannot exist")
    return "".join([labels.get(axis, "?") for axis in range(max(labels) + 1)])


def slice_text(dimensions: Message) -> str:
    """Write the ranges of a slice, such as `{[0:4], [0:8]}`, with strides unless all are 1."""
    bounds = [(each.start, each.limit, each.stride) for each in dimensions]
    shown = 2 if all(stride == 1 for _, _, stride in bounds) else 3
    return "{" + ", ".join([f"[{joined(each[:shown], ':')}]" for each in bounds]) + "}"


def padding_text(padding: Message) -> str:
    """Write padding, such as `0_1x2_2`, with the interior amounts unless all are 0."""
    amounts = [
        (each.edge_padding_low, each.edge_padding_high, each.interior_padding)
        for each in padding.dimensions
    ]
    shown = 3 if any(interior for _, _, interior in amounts) else 2
    return "x".join([joined(each[:shown], "_") for each in amounts])


def aliasing_text(aliases: Message) -> str:
    """Write an `output_to_operand_aliasing`, such as `{{0}: (1, {})}`."""
    pairs = [
        f"{braced(each.output_shape_index)}: "
        f"({each.operand_index}, {braced(each.operand_shape_index)})"
        for each in aliases
    ]
    return "{" + ", ".join(pairs) + "}"


def frontend_attributes_text(attributes: Message) -> str | None:
    """Write frontend attributes sorted by key, or return `None` if there are none."""
    pairs = sorted({entry.key: entry.value for entry in attributes.map}.items())
    texts = [f"{legal_name(decoded(key))}={json_or_quoted(value)}" for key, value in pairs]
    return "{" + ",".join(texts) + "}" if texts else None


def statistics_text(statistics: Message) -> str | None:
    """Write an instruction's statistics, or return `None` if there are none."""
    values = ",".join(
        [f"{legal_name(each.stat_name)}={each.stat_val:g}" for each in statistics.statistics]
    )
    return (
        f"{{visualizing_index={statistics.stat_index_to_visualize},{values}}}" if values else None
    )


def sparsity_text(config: Message) -> str | None:
    """Write the sparsity of each operand, or return `None` if neither is sparse."""
    # Only the XLA that can give the indices as an operand knows `idx`.
    sides = [
        f"{field.name}={{sparsity={side.num_non_zero}x{side.block_size} "
        f"dimension={side.dimension} stride={side.stride}{f' idx={side.idx}' if side.idx else ''}}}"
        for field, side in config.ListFields()
    ]
    return "{" + " ".join(sides) + "}" if sides else None


def block_scaling_text(config: Message) -> str | None:
    """Write the block scaling of each operand, or return `None` if neither is scaled."""
    sides = []
    for field, side in config.ListFields():
        keys = ("zero_idx", "strides", "steps", "block_sizes")
        lists = [f" {key}={joined(getattr(side, key), 'x')}" for key in keys if getattr(side, key)]
        sides.append(f"{field.name}={{scale_idx={side.scale_idx}{''.join(lists)}}}")
    return "{" + " ".join(sides) + "}" if sides else None


def original_array_text(array: Message) -> str:
    """Write the name and shape index of an array before optimization, such as `{"a" {0}}`."""
    index = f" {braced(array.shape_index)}" if array.shape_index else ""
    return "{" + quoted(array.instruction_name) + index + "}"


def origin_text(origin: Message) -> str:
    """Write an `origin`, rebuilding its tuples from the shape indices of its leaves."""
    calls = f",[{quoted(origin.call_hierarchy)}]" if origin.call_hierarchy else ""
    if origin.is_synthetic_call:
        return f"{{[synthetic_call]{calls}}}"
    tree: dict[int, Any] = {}  # the value is the only child of this node
    for leaf in origin.elements:
        if len(leaf.shape_index) > MAX_NESTING:
            raise HloError(f"tuples may nest at most {MAX_NESTING} deep")
        path: list[int] = [0, *leaf.shape_index]
        node = tree
        for step in path[:-1]:
            node = node.setdefault(step, {})
            if not isinstance(node, dict):
                raise Corrupt("an origin is both an array and a tuple")
        known = leaf.HasField("original_array")
        node[path[-1]] = original_array_text(leaf.original_array) if known else "{}"
    return "{" + _tree_text(tree.get(0, {})) + calls + "}"


def _tree_text(node: str | dict[int, Any]) -> str:
    if isinstance(node, str):
        return node
    size = max(node, default=-1) + 1
    if min(node, default=0) < 0 or size > len(node) + _MOST_GAPS:
        raise Corrupt("an origin has an index that cannot exist")
    # Only leaves are stored, so a gap was an empty tuple.
    return "(" + ", ".join([_tree_text(node.get(number, {})) for number in range(size)]) + ")"
