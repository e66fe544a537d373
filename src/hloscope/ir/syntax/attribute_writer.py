"""Writes decoded attribute values and metadata as HLO text: the inverse of `attribute_table`.

A writer takes what its grammar returns, and plain tuples, lists and arrays of the same form.
It does not check its result, which the caller reads back. The time is linear in the text.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from hloscope.errors import HloError
from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.metadata import Metadata
from hloscope.ir.shape import Shape, join_numbered
from hloscope.ir.sharding import Sharding
from hloscope.ir.syntax.grammars_arrays import ResultAccuracy, WindowDimension
from hloscope.ir.syntax.grammars_module import NestedLeaves, Origin, OriginalArray
from hloscope.ir.syntax.literal_writer import as_python, nested, paired, shape_of, write_literal
from hloscope.ir.syntax.scanner import quote
from hloscope.ir.syntax.sharding_reader import newer_metadata_field
from hloscope.ir.syntax.tidying import is_plain_json
from hloscope.wording import did_you_mean

_NAME: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_UNIT_WINDOW: Final = WindowDimension(1, 1, 0, 0, 1, 1, False)


def write_attribute(key: str, value: object) -> str:
    """Return a value of the attribute `key`, or the metadata, as text. Raises `HloError`."""
    try:
        is_pieces = isinstance(value, list | tuple) and all(isinstance(v, str) for v in value)
        if is_pieces and key not in ("dim_labels", "domain"):  # HLO text, as in ["[0:4]"]
            return plain(value)
        return _WRITERS.get(key, plain)(value)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise HloError(f"{value!r:.80} is not a value that it takes") from None


def plain(value: object) -> str:
    """Write a number, a boolean, a name, a shape or a nested list of those."""
    value = as_python(value)
    if isinstance(value, list | tuple | range):
        return "{" + ",".join([plain(item) for item in value]) + "}"
    if isinstance(value, Mapping):
        return _json(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _braced(texts: Iterable[str], separator: str = ", ") -> str:
    return "{" + separator.join(texts) + "}"


def _joined(values: Iterable[object], separator: str) -> str:
    return separator.join([plain(value) for value in values])


def _named(fields: Mapping[str, Any], write: Callable[[Any], str], separator: str = ",") -> str:
    for name in fields:
        if not _NAME.fullmatch(name):
            raise HloError(f"{name!r} cannot be a key: use letters, digits, '_', '.' and '-'")
    return _braced([f"{name}={write(value)}" for name, value in fields.items()], separator)


def _string(value: str | bytes) -> str:
    return quote(value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value)


def _json(value: object) -> str:
    try:
        return json.dumps(value, separators=(",", ":"), allow_nan=False, default=_for_json)
    except (HloError, TypeError, ValueError) as error:
        raise HloError(f"cannot write this dict as JSON: {error}") from None


def _for_json(value: object) -> object:
    converted = dict(value) if isinstance(value, Mapping) else as_python(value)
    if converted is value:
        raise TypeError(f"JSON has no {type(value).__name__}")
    return converted


def _json_or_string(value: Any) -> str:
    if isinstance(value, Mapping):
        return _json(value)
    return value if isinstance(value, str) and is_plain_json(value) else _string(value)


def _frontend_value(value: Any) -> str:
    value = as_python(value)
    return _json_or_string(plain(value) if isinstance(value, int | float) else value)


def _metadata(value: Metadata | Mapping[str, Any]) -> str:
    fields = value._asdict() if isinstance(value, Metadata) else value
    defaults = Metadata._field_defaults
    texts = {}
    for name, field in fields.items():
        if name not in defaults:
            raise HloError(f"it has no field '{name}'.{did_you_mean(name, defaults, prefix='')}")
        field = as_python(field)
        if field != defaults[name]:
            texts[name] = _string(field) if isinstance(field, str) else plain(field)
    return _named(texts, str, " ") if texts else ""


def _sharding(value: Sharding | Iterable[Sharding]) -> str:
    if not isinstance(value, Sharding):
        return _braced(
            [_sharding(leaf) if isinstance(leaf, Sharding) else plain(leaf) for leaf in value]
        )
    text = f"{value:#}"
    # An edit refuses metadata fields that only a newer XLA knows, and equality ignores them.
    return str(value) if "metadata=" in text and newer_metadata_field(text) else text


def _domain(value: tuple[str, Any, Any]) -> str:
    kind, *sides = value
    entry, exit_ = [
        _sharding(side) if isinstance(side, Sharding) else _string(side) for side in sides
    ]
    return f"{{kind={_string(kind)}, entry={entry}, exit={exit_}}}"


def _slice(ranges: Iterable[Any]) -> str:
    bounds = [tuple(each) for each in ranges]
    shortened = [each[:2] if each[2:] == (1,) else each for each in bounds]
    return _braced([f"[{_joined(each, ':')}]" for each in shortened])


def _padding(dimensions: Iterable[Any]) -> str:
    pads = [tuple(each) for each in dimensions]
    has_interior = any(each[2:] not in ((), (0,)) for each in pads)
    full = [(*each, 0) if len(each) == 2 else each for each in pads]
    return "x".join([_joined(each if has_interior else each[:2], "_") for each in full])


def _window_dimension(value: Any) -> WindowDimension:
    """Return a dimension given its size, its first fields, or some fields by name."""
    if isinstance(value, Mapping):
        return _UNIT_WINDOW._replace(**value)
    given = [value] if isinstance(value, int) else list(value)
    return WindowDimension._make([*given, *_UNIT_WINDOW[len(given) :]])


def _window(dimensions: Iterable[Any]) -> str:
    window = [_window_dimension(as_python(each)) for each in dimensions]
    fields: list[tuple[str, list[str], str | None]] = [
        ("size", [plain(each.size) for each in window], None),
        ("stride", [plain(each.stride) for each in window], "1"),
        ("pad", [_joined((each.padding_low, each.padding_high), "_") for each in window], "0_0"),
        ("lhs_dilate", [plain(each.base_dilation) for each in window], "1"),
        ("rhs_dilate", [plain(each.window_dilation) for each in window], "1"),
        ("rhs_reversal", ["1" if each.reversed else "0" for each in window], "0"),
    ]
    return _braced(
        [f"{name}={'x'.join(texts)}" for name, texts, usual in fields if set(texts) - {usual}], " "
    )


def _dim_labels(labels: tuple[str, str, str]) -> str:
    image, kernel, output = labels
    return f"{image}_{kernel}->{output}"


def _accuracy(value: tuple[Any, ...]) -> str:
    tolerance = ResultAccuracy(*value)._asdict()
    mode = tolerance.pop("mode")
    if mode and any(tolerance.values()):
        raise HloError("it takes either a mode or a tolerance")
    if mode:
        return f"{{mode={mode}}}"
    return f"{{tolerance={_named(tolerance, _short_number)}}}"


def _short_number(number: float) -> str:
    """Write a whole number without a point, since XLA wants an integer in some places."""
    text = plain(number)
    return text if text == "-0.0" else text.removesuffix(".0")


def _per_side(sides: Mapping[str, Mapping[str, Any]]) -> str:
    def field(value: Any) -> str:
        value = as_python(value)
        return _joined(value, "x") if isinstance(value, list | tuple) else plain(value)

    return _named(sides, lambda fields: _named(fields, field, " "), " ")


def _alias(entry: tuple[Any, ...]) -> str:
    output, *source = entry
    return f"{plain(output)}: ({_joined(source, ', ')})"


def _spaced(entries: list[str]) -> str:
    return "{ " + ", ".join(entries) + " }" if entries else "{}"


def _layout(value: tuple[Iterable[Shape], Shape]) -> str:
    parameters, result = value
    return f"{{({join_numbered([str(shape) for shape in parameters])})->{result}}}"


def _original_array(array: tuple[str, tuple[int, ...]]) -> str:
    name, index = array
    if len(index):
        return f"{{{_string(name)} {plain(index)}}}"
    return f"{{{_string(name)}}}" if name else "{}"


def _origin(value: tuple[Any, ...]) -> str:
    leaves, call_hierarchy, is_synthetic_call = Origin(*value)
    if is_synthetic_call:
        return "{[synthetic_call]}"
    texts = [_original_array(leaf) for leaf in leaves]
    if isinstance(leaves, NestedLeaves):
        tree = leaves.template.format(*texts)
    else:
        tree = texts[0] if len(texts) == 1 else "(" + ", ".join(texts) + ")"
    return "{" + tree + (f",[{_string(call_hierarchy)}]" if call_hierarchy else "") + "}"


def _recovery(row: tuple[OriginalArray, OriginalArray, str]) -> str:
    replaced, replacement, module = row
    pair = f"{_original_array(replaced)} : {_original_array(replacement)}"
    return f"{pair}, {_string(module)}" if module else pair


def _debug_attributes(table: Mapping[OriginalArray, Iterable[Mapping[str, Any]]]) -> str:
    return _braced(
        [
            f"{_original_array(array)}:({','.join([_named(each, plain) for each in settings])})"
            for array, settings in table.items()
        ]
    )


def _shaped_literal(value: Any) -> str:
    if not (isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], Shape)):
        own = shape_of(value)
        return f"{own} {write_literal(own, value)}"
    shape, values = value
    leaves = [leaf for _, leaf in shape.leaves()]
    counts = [leaf.element_count * (1 + (leaf.element_type in COMPLEX_PARTS)) for leaf in leaves]
    if len(values) != sum(counts):
        raise HloError(f"{shape.without_layout} needs {sum(counts)} values, not {len(values)}")
    remaining = iter(values)

    def write(node: Shape) -> str:
        if node.is_tuple:
            return "( " + ", ".join([write(element) for element in node.elements]) + " )"
        part = COMPLEX_PARTS.get(node.element_type)
        texts = [plain(next(remaining)) for _ in range(node.element_count * (2 if part else 1))]
        return f"{node} {nested(paired(texts) if part else texts, node.dimensions)}"

    return write(shape)


_WRITERS: Final[dict[str, Callable[[Any], str]]] = {
    **dict.fromkeys(
        ("async_execution_thread", "custom_call_target", "infeed_config", "outfeed_config"), _string
    ),
    "backend_config": _json_or_string,
    "block_scaling_config": _per_side,
    "buffer_donor": lambda donors: _spaced([f"({_joined(each, ', ')})" for each in donors]),
    "debug_attributes": _debug_attributes,
    "dim_labels": _dim_labels,
    "domain": _domain,
    "entry_computation_layout": _layout,
    "frontend_attributes": lambda fields: _named(fields, _frontend_value),
    "input_output_alias": lambda aliases: _spaced([_alias(each) for each in aliases]),
    "literal": _shaped_literal,
    "metadata": _metadata,
    "operand_layout_constraints": lambda shapes: _braced(map(str, shapes)),
    "origin": _origin,
    "origin_recovery_table": lambda rows: _braced(map(_recovery, rows), " "),
    "output_to_operand_aliasing": lambda aliases: _braced(map(_alias, aliases)),
    "padding": _padding,
    "result_accuracy": _accuracy,
    "sharding": _sharding,
    "slice": _slice,
    "sparsity_config": _per_side,
    "statistics": lambda fields: _named(fields, _short_number),
    "window": _window,
}
