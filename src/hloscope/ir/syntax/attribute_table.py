"""Which attributes each opcode takes, and the grammar of each: XLA's `ParseAttributes`, as data.

A key has one grammar whatever the opcode, so each distinct text is decoded once.
Callees, `control-predecessors` and `metadata` are not here: they are links and
fields of the instruction.
"""

from __future__ import annotations

from typing import Any, Final

from hloscope.ir.opcodes import Opcode, by_opcode
from hloscope.ir.syntax import enums, grammars, grammars_arrays, grammars_module
from hloscope.ir.syntax.as_read import looks_written, remembering
from hloscope.ir.syntax.device_reader import read_replica_groups
from hloscope.ir.syntax.grammars import Choice, Grammar
from hloscope.ir.syntax.literal import read_shaped_literal
from hloscope.ir.syntax.scanner import Scanner
from hloscope.ir.syntax.sharding_reader import read_domain, read_sharding

COMMON: Final = (
    "sharding",
    "frontend_attributes",
    "statistics",
    "parameter_replication",
    "origin",
    "backend_config",
)
"""The keys that any instruction takes."""

_HEADER: Final = (
    "replica_count",
    "num_partitions",
    "input_output_alias",
    "buffer_donor",
    "alias_passthrough_params",
    "entry_computation_layout",
    "frontend_attributes",
    "allow_spmd_sharding_propagation_to_parameters",
    "allow_spmd_sharding_propagation_to_output",
    "origin_recovery_table",
    "debug_attributes",
    "backend_config",
)

_GROUPS: Final = "channel_id replica_groups"
_REDUCTION: Final = f"{_GROUPS} constrain_layout use_global_device_ids mode"
_DOT: Final = """lhs_batch_dims lhs_contracting_dims rhs_batch_dims rhs_contracting_dims
    operand_precision"""
_COMPRESSED: Final = "algorithm sparsity_config block_scaling_config"
_CONVOLUTION: Final = "window feature_group_count batch_group_count operand_precision"

# The keys that each opcode takes besides `COMMON`. A key that ends in `!` is required.
_WRITTEN_ROWS: Final = {
    """acos acosh asin asinh atanh cbrt cosh cosine erf exp2 exponential exponential-minus-one log
    log-plus-one log2 logistic rsqrt sine sinh sqrt tan tanh""": "result_accuracy",
    "all-gather all-gather-start": f"{_GROUPS} dimensions! constrain_layout use_global_device_ids",
    "all-reduce all-reduce-start": _REDUCTION,
    "all-to-all": f"{_GROUPS} dimensions constrain_layout",
    "async-done": "async_execution_thread",
    "async-start async-update": "async_execution_thread output_to_operand_aliasing",
    "batch-norm-grad batch-norm-inference batch-norm-training": "epsilon! feature_index!",
    "broadcast map": "dimensions",
    "call": "is_composite",
    "cholesky": "lower",
    "collective-broadcast": f"{_GROUPS} has_dynamic_root",
    "collective-permute collective-permute-start": "channel_id source_target_pairs! slice_sizes",
    "collective-reduce": f"{_GROUPS} constrain_layout use_global_device_ids has_dynamic_root",
    "compare": "direction! type order",
    "concatenate get-dimension-size reduce reverse set-dimension-size transpose": "dimensions!",
    "convolution": f"{_CONVOLUTION} dim_labels! convolution_kind {_COMPRESSED}",
    "copy-start": "cross_program_prefetch_index",
    "custom-call": f"""custom_call_target! {_CONVOLUTION} dim_labels padding_type literal schedule
        operand_layout_constraints custom_call_has_side_effect output_to_operand_aliasing
        api_version""",
    "domain": "domain!",
    "dot dot-general": f"{_DOT} {_COMPRESSED}",
    "dynamic-slice": "dynamic_slice_sizes!",
    "fft": "fft_type! fft_length!",
    "fusion": "kind! output_to_operand_aliasing",
    "gather": """offset_dims! collapsed_slice_dims! start_index_map! index_vector_dim! slice_sizes!
        operand_batching_dims start_indices_batching_dims indices_are_sorted""",
    "get-tuple-element": "index!",
    "infeed": "infeed_config",
    "iota": "iota_dimension!",
    "outfeed": "outfeed_shape outfeed_config",
    "pad": "padding!",
    "ragged-all-to-all": f"{_GROUPS} dimensions",
    "ragged-dot": f"{_DOT} lhs_ragged_dims rhs_group_dims",
    "recv recv-done send send-done": "channel_id is_host_transfer",
    "reduce-precision": "exponent_bits! mantissa_bits!",
    "reduce-scatter": f"{_REDUCTION} dimensions!",
    "reduce-window select-and-scatter": "window",
    "reshape": "inferred_dimension",
    "rng": "distribution!",
    "rng-bit-generator": "algorithm!",
    "rng-get-and-update-state": "delta!",
    "scaled-dot": f"{_DOT} algorithm",
    "scan": "dimensions! num_carries! is_reverse is_associative",
    "scatter": """update_window_dims! inserted_window_dims! scatter_dims_to_operand_dims!
        index_vector_dim! input_batching_dims scatter_indices_batching_dims indices_are_sorted
        unique_indices""",
    "shuffle": "dimensions! mode! shifts!",
    "slice": "slice!",
    "sort": "dimensions! is_stable",
    "topk": "k! largest is_stable",
    "triangular-solve": "left_side lower unit_diagonal transpose_a",
}
_ROWS: Final = by_opcode(_WRITTEN_ROWS)

_KEYS: Final = {opcode: (*keys.replace("!", "").split(), *COMMON) for opcode, keys in _ROWS.items()}
_REQUIRED: Final = {
    opcode: tuple([key[:-1] for key in keys.split() if key.endswith("!")])
    for opcode, keys in _ROWS.items()
}


def _each(keys: str, grammar: Grammar) -> dict[str, Grammar]:
    return dict.fromkeys(keys.split(), grammar)


_GRAMMARS: Final[dict[str, Grammar]] = {
    **_each(
        """batch_group_count channel_id delta exponent_bits feature_group_count feature_index index
        index_vector_dim inferred_dimension iota_dimension k mantissa_bits num_carries
        num_partitions replica_count""",
        grammars.int64,
    ),
    **_each(
        """alias_passthrough_params constrain_layout custom_call_has_side_effect has_dynamic_root
        indices_are_sorted is_associative is_composite is_host_transfer is_reverse is_stable
        largest left_side lower unique_indices unit_diagonal use_global_device_ids""",
        grammars.boolean,
    ),
    **_each(
        """collapsed_slice_dims dimensions dynamic_slice_sizes fft_length input_batching_dims
        inserted_window_dims lhs_batch_dims lhs_contracting_dims lhs_ragged_dims offset_dims
        operand_batching_dims rhs_batch_dims rhs_contracting_dims rhs_group_dims
        scatter_dims_to_operand_dims scatter_indices_batching_dims start_index_map
        start_indices_batching_dims shifts update_window_dims""",
        grammars.integers,
    ),
    **_each(
        "async_execution_thread custom_call_target infeed_config outfeed_config", grammars.string
    ),
    "algorithm": grammars.enum(enums.DOT_ALGORITHM, enums.RNG_ALGORITHM, any_case=True),
    "allow_spmd_sharding_propagation_to_output": grammars_module.flags,
    "allow_spmd_sharding_propagation_to_parameters": grammars_module.flags,
    "api_version": grammars.enum(enums.API_VERSION, any_case=True),
    "backend_config": grammars.json_or_string,
    "block_scaling_config": grammars_arrays.block_scaling_config,
    "buffer_donor": grammars_module.donors,
    "convolution_kind": grammars.enum(enums.CONVOLUTION_KIND),
    "cross_program_prefetch_index": grammars.int32,
    "debug_attributes": grammars_module.debug_attributes,
    "dim_labels": grammars_arrays.dim_labels,
    "direction": Choice("EQ NE GE GT LE LT"),
    "distribution": grammars.enum(enums.RNG_DISTRIBUTION, any_case=True),
    "domain": read_domain,
    "entry_computation_layout": grammars_module.computation_layout,
    "epsilon": grammars.float32,
    "fft_type": grammars.enum(enums.FFT_TYPE),
    "frontend_attributes": grammars_module.frontend_attributes,
    "input_output_alias": grammars_module.aliases,
    "kind": Choice("kLoop kInput kOutput kCustom"),
    "literal": read_shaped_literal,
    "mode": Choice("cross_replica cross_partition cross_replica_and_partition flattened_id rotate"),
    "operand_layout_constraints": grammars.shapes,
    "operand_precision": grammars_arrays.precisions,
    "order": Choice("TOTAL PARTIAL WEAK"),
    "origin": grammars_module.origin,
    "origin_recovery_table": grammars_module.recovery_table,
    "outfeed_shape": grammars.shape,
    "output_to_operand_aliasing": grammars_module.operand_aliases,
    "padding": grammars_arrays.padding,
    "padding_type": grammars.enum(enums.PADDING_TYPE),
    "parameter_replication": grammars.booleans,
    "replica_groups": read_replica_groups,
    "result_accuracy": grammars_arrays.result_accuracy,
    "schedule": grammars.enum(enums.CUSTOM_CALL_SCHEDULE, any_case=True),
    "sharding": read_sharding,
    "slice": grammars_arrays.slice_ranges,
    "slice_sizes": grammars_arrays.slice_sizes,
    "source_target_pairs": grammars_arrays.source_target_pairs,
    "sparsity_config": grammars_arrays.sparsity_config,
    "statistics": grammars_module.statistics,
    "transpose_a": grammars.enum(enums.TRANSPOSE),
    "type": Choice("FLOAT TOTALORDER SIGNED UNSIGNED"),
    "window": grammars_arrays.window,
}


def keys_of(opcode: Opcode | None) -> tuple[str, ...]:
    """Return the keys that `opcode` takes. `None` stands for the module's header."""
    return _HEADER if opcode is None else _KEYS.get(opcode, COMMON)


def takes(opcode: Opcode | None, key: str) -> bool:
    """Return whether `key` is one of `keys_of(opcode)`."""
    return key in keys_of(opcode)


def required(opcode: Opcode | None) -> tuple[str, ...]:
    """Return the keys that `opcode` cannot do without."""
    return () if opcode is None else _REQUIRED.get(opcode, ())


def decode(key: str, text: str) -> Any:
    """Read all of `text` as the value of `key`, or raise `TextError`. Unknown keys give `text`."""
    grammar = _GRAMMARS.get(key)
    if grammar is None:
        return remembering(text, text)
    scanner = Scanner(text)
    value = grammar(scanner)
    scanner.expect_end()
    if isinstance(value, str):
        is_unclear = value != text and looks_written(key, value)
    else:
        is_unclear = key == "literal" and value.values is None
    return remembering(value, text) if is_unclear else value


def is_string(key: str) -> bool:
    """Return whether the value of `key` is a string, which HLO text puts in quotes."""
    grammar = _GRAMMARS.get(key)
    return grammar is _GRAMMARS["custom_call_target"] or grammar is _GRAMMARS["backend_config"]


def is_known(key: str) -> bool:
    """Return whether some opcode or the header takes `key`."""
    return key in _GRAMMARS
