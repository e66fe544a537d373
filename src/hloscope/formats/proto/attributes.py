"""Writes an instruction's attributes as the text that XLA's printer would write for them.

This answers for the `PrintExtraAttributes` of each `HloInstruction` subclass. Every
field that is set is written, whatever the opcode, so a new opcode loses nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

from hloscope.formats.proto import structured
from hloscope.formats.proto.devices import replica_groups_text, sharding_text
from hloscope.formats.proto.fields import (
    Corrupt,
    braced,
    enum_name,
    json_or_quoted,
    payload_bytes,
    quoted,
    take_unknown_fields,
)
from hloscope.formats.proto.schema import Message
from hloscope.formats.proto.shapes import ShapeDecoder
from hloscope.ir.element_formats import is_integer
from hloscope.ir.opcodes import ASYNC_DONE, ASYNC_UPDATE, CUSTOM_CALL, OPCODES, Opcode
from hloscope.ir.shape import Shape
from hloscope.ir.syntax import enums

_Texts: TypeAlias = dict[str, str | None]

_WORD: Final = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_API_VERSIONS: Final = {0: "API_VERSION_UNSPECIFIED", **enums.API_VERSION}  # text has no 0
_ORIGINAL_API: Final = 1


class Context(NamedTuple):
    """An `InstructionForm`, with everything else that the text of its attributes depends on."""

    form: Message
    opcode: Opcode
    shapes: ShapeDecoder
    payloads: list[bytes]
    first_operand: Shape | None
    literal: str | None


def depends_on_operand(form: Message) -> bool:
    """Return whether the text differs with the shape of the first operand."""
    return bool(
        form.comparison_direction or (form.dynamic_slice_sizes and form.source_target_pairs)
    )


def attribute_texts(context: Context) -> dict[str, str]:
    """Return the attributes in XLA's order. Unknown fields come last, as their bytes."""
    form = context.form
    unknown = take_unknown_fields(form)
    present = [field.name for field, _ in form.ListFields()]
    required = _OWN_FIELDS.get(context.opcode, ())
    texts: _Texts = {}
    for name in dict.fromkeys([*required, *sorted(present, key=_field_order)]):
        if name in _SINGLE:
            key, write = _SINGLE[name]
            texts[key] = write(getattr(form, name))
        elif name in _COMPOUND:
            texts.update(_COMPOUND[name](context))
    return {key: text for key, text in texts.items() if text} | unknown


def checked_word(text: str) -> str:
    """Return `text`, or raise `Corrupt` unless it can stand unquoted in HLO text."""
    if not _WORD.fullmatch(text):
        raise Corrupt(f"{text[:40]!r} stands where a word such as an opcode should")
    return text


def _field_order(field: str) -> int:
    return _LAST_FIELDS.get(field, -1)


def _boolean(value: bool) -> str:
    return "true" if value else "false"


def _flag(value: bool) -> str | None:
    return "true" if value else None


def _group_count(count: int) -> str | None:
    return str(count) if count > 1 else None


def _channel(number: int) -> str | None:
    return str(number) if number > 0 else None


def _enum(names: enums.Names, silent: int | None = None) -> Callable[[int], str | None]:
    return lambda number: None if number == silent else enum_name(number, names)


def _if_set(write: Callable[[Message], str]) -> Callable[[Message], str | None]:
    return lambda value: write(value) if value else None


def _lists(message: Message, keys: str) -> _Texts:
    """Write the integer lists that `keys` names. One marked with `?` is left out if empty."""
    texts: _Texts = {}
    for marked in keys.split():
        key = marked.removesuffix("?")
        numbers = getattr(message, key)
        texts[key] = braced(numbers) if numbers or key == marked else None
    return texts


def _dimensions(context: Context) -> _Texts:
    form = context.form
    key = _LONE_DIMENSIONS.get(context.opcode)
    if key is None:
        return {"dimensions": braced(form.dimensions)}
    return {key: str(form.dimensions[0]) if form.dimensions and form.dimensions[0] >= 0 else None}


def _dot(numbers: Message) -> _Texts:
    return _lists(
        numbers, "lhs_batch_dims? lhs_contracting_dims rhs_batch_dims? rhs_contracting_dims"
    )


def _ragged_dot(context: Context) -> _Texts:
    numbers = context.form.ragged_dot_dimension_numbers
    return _dot(numbers.dot) | _lists(numbers, "lhs_ragged_dims? rhs_group_dims?")


def _gather(context: Context) -> _Texts:
    numbers = context.form.gather_dimension_numbers
    keys = """offset_dims collapsed_slice_dims start_index_map operand_batching_dims?
        start_indices_batching_dims?"""
    return _lists(numbers, keys) | {"index_vector_dim": str(numbers.index_vector_dim)}


def _scatter(context: Context) -> _Texts:
    numbers = context.form.scatter_dimension_numbers
    keys = """update_window_dims inserted_window_dims scatter_dims_to_operand_dims
        input_batching_dims? scatter_indices_batching_dims?"""
    return _lists(numbers, keys) | {"index_vector_dim": str(numbers.index_vector_dim)}


def _precision(context: Context) -> _Texts:
    config = context.form.precision_config
    levels = [enum_name(level, enums.PRECISION) for level in config.operand_precision]
    shown = any(config.operand_precision)
    return {
        "operand_precision": "{" + ",".join(levels) + "}" if shown else None,
        "algorithm": enum_name(config.algorithm, enums.DOT_ALGORITHM) if config.algorithm else None,
    }


def _triangular_solve(context: Context) -> _Texts:
    options = context.form.triangular_solve_options
    transpose = _enum(enums.TRANSPOSE, silent=0)
    flags = {key: _flag(getattr(options, key)) for key in ("left_side", "lower", "unit_diagonal")}
    return flags | {"transpose_a": transpose(options.transpose_a)}


def _comparison(context: Context) -> _Texts:
    """Write a comparison's direction, and its type or order unless that is the default."""
    form = context.form
    element_type = context.first_operand.element_type if context.first_operand else ""
    if is_integer(element_type) or element_type == "pred":
        usual = ("", "SIGNED" if element_type[0] == "s" else "UNSIGNED", "TOTAL")
    else:
        usual = ("", "FLOAT", "PARTIAL")
    key = "order" if form.comparison_order else "type"
    word = form.comparison_order or form.comparison_type
    return {
        "direction": checked_word(form.comparison_direction),
        key: None if word in usual else checked_word(word),
    }


def _slice_sizes(context: Context) -> _Texts:
    """Write the slice sizes of a dynamic slice, or of an in-place collective-permute.

    A proto flattens a permute's sizes into one list. Each input has equally many slices.
    """
    sizes = list(context.form.dynamic_slice_sizes)
    operand = context.first_operand
    if operand is None or not context.form.source_target_pairs:
        return {"dynamic_slice_sizes": braced(sizes)}
    ranks = [len(array.dimensions) for array in operand.elements or (operand,) if array.dimensions]
    if not ranks or len(sizes) % sum(ranks):
        raise Corrupt(f"{len(sizes)} slice sizes do not fit {operand.without_layout}")
    remaining = iter(sizes)
    repeats = range(len(sizes) // sum(ranks))
    slices = [braced([next(remaining) for _ in range(rank)]) for rank in ranks for _ in repeats]
    return {"slice_sizes": "{" + ",".join(slices) + "}"}


def _layout_constraints(context: Context) -> _Texts:
    form = context.form
    if context.opcode is not CUSTOM_CALL and not form.operand_shapes_with_layout:
        return {"constrain_layout": _flag(form.constrain_layout)}
    shapes = ", ".join(
        [str(context.shapes.shape(each)) for each in form.operand_shapes_with_layout]
    )
    return {"operand_layout_constraints": f"{{{shapes}}}" if form.constrain_layout else None}


def _domain(context: Context) -> _Texts:
    """Write a domain's sides. What the text calls the entry, the proto calls the exit."""
    form = context.form
    entry, exit_ = [
        sharding_text(getattr(form, side)) if form.HasField(side) else "{}"
        for side in ("domain_exit_sharding", "domain_entry_sharding")
    ]
    return {"domain": f'{{kind="sharding", entry={entry}, exit={exit_}}}'}


def _prefetch(context: Context) -> _Texts:
    form = context.form
    numbers = form.cross_program_prefetch_index or [0]
    return {"cross_program_prefetch_index": str(numbers[-1])}


def _thread(context: Context) -> _Texts:
    """Write the thread of an async start. Older protos repeat it on the updates and the done."""
    thread = context.form.async_execution_thread
    shown = thread != b"main" and context.opcode not in (ASYNC_UPDATE, ASYNC_DONE)
    return {"async_execution_thread": quoted(thread) if shown else None}


def _window(context: Context) -> _Texts:
    form = context.form
    shown = form.window.dimensions or (context.opcode is CUSTOM_CALL and form.HasField("window"))
    return {"window": structured.window_text(form.window) if shown else None}


def _dim_labels(context: Context) -> _Texts:
    form = context.form
    if not form.HasField("convolution_dimension_numbers"):
        return {}
    return {"dim_labels": structured.dim_labels_text(form.convolution_dimension_numbers)}


def _backend_config(context: Context) -> _Texts:
    form = context.form
    config = payload_bytes(form.backend_config_payload, context.payloads) or form.backend_config
    return {"backend_config": json_or_quoted(config) if config else None}


def _accuracy(accuracy: Message) -> str | None:
    if accuracy.mode:
        return f"{{mode={enum_name(accuracy.mode, enums.ACCURACY_MODE)}}}"
    if not accuracy.HasField("tolerance"):
        return None
    limits = accuracy.tolerance
    return f"{{tolerance={{atol={limits.atol:g},rtol={limits.rtol:g},ulps={limits.ulps}}}}}"


def _replication(replication: Message) -> str | None:
    flags = ",".join([_boolean(flag) for flag in replication.replicated_at_leaf_buffers])
    return f"{{{flags}}}" if flags else None


def _pairs(pairs: Message) -> str:
    return "{" + ",".join([braced((pair.source, pair.target)) for pair in pairs]) + "}"


def _groups(context: Context) -> _Texts:
    return {"replica_groups": replica_groups_text(context.form)}


_FLAGS: Final = """custom_call_has_side_effect has_dynamic_root indices_are_sorted is_composite
    is_host_transfer is_reverse is_stable unique_indices use_global_device_ids"""
_INTEGERS: Final = "delta exponent_bits feature_index k mantissa_bits num_carries"

# The fields that make one attribute out of their own value. `None` leaves it out.
_SINGLE: Final[dict[str, tuple[str, Callable[[Message], str | None]]]] = {
    **{name: (name, _flag) for name in _FLAGS.split()},
    **{name: (name, str) for name in _INTEGERS.split()},
    "all_reduce_id": ("channel_id", _channel),
    "batch_group_count": ("batch_group_count", _group_count),
    "block_scaling_config": ("block_scaling_config", structured.block_scaling_text),
    "channel_id": ("channel_id", _channel),
    "cholesky_options": ("lower", lambda options: _flag(options.lower)),
    "conv_kind": ("convolution_kind", _enum(enums.CONVOLUTION_KIND, silent=0)),
    "custom_call_api_version": ("api_version", _enum(_API_VERSIONS, silent=_ORIGINAL_API)),
    "custom_call_schedule": ("schedule", _enum(enums.CUSTOM_CALL_SCHEDULE, silent=0)),
    "custom_call_target": ("custom_call_target", quoted),
    "distribution": ("distribution", _enum(enums.RNG_DISTRIBUTION)),
    "epsilon": ("epsilon", "{:g}".format),
    "feature_group_count": ("feature_group_count", _group_count),
    "fft_length": ("fft_length", braced),
    "fft_type": ("fft_type", _enum(enums.FFT_TYPE)),
    "frontend_attributes": ("frontend_attributes", structured.frontend_attributes_text),
    "fusion_kind": ("kind", checked_word),
    "gather_slice_sizes": ("slice_sizes", braced),
    "infeed_config": ("infeed_config", quoted),
    "is_associative": ("is_associative", _enum({1: "true", 2: "false"}, silent=0)),
    "largest": ("largest", _boolean),
    "original_value": ("origin", structured.origin_text),
    "outfeed_config": ("outfeed_config", quoted),
    "output_operand_aliasing": ("output_to_operand_aliasing", _if_set(structured.aliasing_text)),
    "padding_config": ("padding", structured.padding_text),
    "padding_type": ("padding_type", _enum(enums.PADDING_TYPE, silent=0)),
    "parameter_replication": ("parameter_replication", _replication),
    "result_accuracy": ("result_accuracy", _accuracy),
    "rng_algorithm": ("algorithm", _enum(enums.RNG_ALGORITHM)),
    "sharding": ("sharding", sharding_text),
    "slice_dimensions": ("slice", structured.slice_text),
    "source_target_pairs": ("source_target_pairs", _pairs),
    "sparsity_config": ("sparsity_config", structured.sparsity_text),
    "statistics_viz": ("statistics", structured.statistics_text),
    "tuple_index": ("index", str),
}

# The fields that make several attributes, or need more than their own value.
_COMPOUND: Final[dict[str, Callable[[Context], _Texts]]] = {
    "async_execution_thread": _thread,
    "backend_config": _backend_config,
    "backend_config_payload": _backend_config,
    "collective_device_list": _groups,
    "comparison_direction": _comparison,
    "constrain_layout": _layout_constraints,
    "convolution_dimension_numbers": _dim_labels,
    "cross_program_prefetch_index": _prefetch,
    "dimensions": _dimensions,
    "domain_entry_sharding": _domain,
    "domain_exit_sharding": _domain,
    "dot_dimension_numbers": lambda context: _dot(context.form.dot_dimension_numbers),
    "dynamic_slice_sizes": _slice_sizes,
    "gather_dimension_numbers": _gather,
    "iota_collective_device_list": _groups,
    "is_cross_program_prefetch": _prefetch,
    "literal": lambda context: {"literal": context.literal},
    "mesh_axes_replica_group_list": _groups,
    "outfeed_shape": lambda c: {"outfeed_shape": str(c.shapes.shape(c.form.outfeed_shape))},
    "precision_config": _precision,
    "ragged_dot_dimension_numbers": _ragged_dot,
    "replica_groups": _groups,
    "scatter_dimension_numbers": _scatter,
    "shuffle_mode": lambda c: {"mode": "rotate", **_lists(c.form.shuffle_mode.rotate, "shifts")},
    "triangular_solve_options": _triangular_solve,
    "window": _window,
}

# Opcodes that keep one number in `dimensions`, and its name in text.
_LONE_DIMENSIONS: Final = {
    OPCODES["iota"]: "iota_dimension",
    OPCODES["reshape"]: "inferred_dimension",
}

# A proto leaves out zeros and empty lists. These are the fields that an opcode has
# even then, and those whose order in text is not that of their numbers.
_COLLECTIVE: Final = "channel_id replica_groups constrain_layout"
_CONVOLVING: Final = """window convolution_dimension_numbers feature_group_count
    batch_group_count conv_kind precision_config"""
_OWN_FIELDS: Final = {
    OPCODES[name]: tuple(fields.split())
    for names, fields in {
        "all-gather all-gather-start": f"{_COLLECTIVE} dimensions",
        "all-reduce all-reduce-start reduce-scatter": f"{_COLLECTIVE} use_global_device_ids",
        "all-to-all collective-broadcast collective-reduce ragged-all-to-all": _COLLECTIVE,
        "batch-norm-grad batch-norm-inference batch-norm-training": "epsilon feature_index",
        "broadcast map reduce reverse shuffle transpose": "dimensions",
        "collective-permute collective-permute-start": "channel_id source_target_pairs",
        "compare": "comparison_direction",
        "convolution": _CONVOLVING,
        "custom-call": f"""{_CONVOLVING} padding_type custom_call_target constrain_layout
            custom_call_has_side_effect literal output_operand_aliasing custom_call_schedule
            custom_call_api_version""",
        "domain": "domain_entry_sharding",
        "dot dot-general scaled-dot": "dot_dimension_numbers",
        "dynamic-slice": "dynamic_slice_sizes",
        "fft": "fft_type fft_length",
        "gather": "gather_dimension_numbers gather_slice_sizes",
        "get-tuple-element": "tuple_index",
        "outfeed": "outfeed_shape",
        "pad": "padding_config",
        "ragged-dot": "ragged_dot_dimension_numbers",
        "reduce-precision": "exponent_bits mantissa_bits",
        "rng": "distribution",
        "rng-bit-generator": "rng_algorithm",
        "rng-get-and-update-state": "delta",
        "scan": "dimensions num_carries",
        "slice": "slice_dimensions",
        "topk": "k largest",
    }.items()
    for name in names.split()
}

_LAST: Final = """output_operand_aliasing is_composite sharding frontend_attributes statistics_viz
    result_accuracy original_value backend_config backend_config_payload"""
_LAST_FIELDS: Final = {name: place for place, name in enumerate(_LAST.split())}
