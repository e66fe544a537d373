"""The fused attention of cuDNN, of Transformer Engine, which wraps it, and of the TPU compiler.

These kernels skip the scores that a causal mask or a sliding window hides, so only the others
count. The backward kernel has five products to the forward's two, since it makes the scores again.
"""

from __future__ import annotations

from hloscope.analysis.cost.figures import Arithmetic, UncountableError
from hloscope.analysis.cost.libraries.config import Config
from hloscope.analysis.cost.libraries.products import first_result
from hloscope.ir.instruction import Instruction

_PADDED = "attention whose sequences may be shorter than their arrays"

# Transformer Engine's `NVTE_Mask_Type`.
_PADDING_MASKS, _CAUSAL_MASKS, _BOTTOM_RIGHT_MASKS = (1, 3, 5), (2, 3, 4, 5), (4, 5)


def cudnn_attention(call: Instruction) -> Arithmetic:
    """Count one of the `__cudnn$fmha` calls, whose config has the shape of the scores."""
    config = Config.of(call)
    sizes = config.after("intermediate_tensor_shape").numbers("dimensions")
    if not sizes:
        raise UncountableError("no intermediate_tensor_shape in its backend_config")
    batch, heads, queries, keys = sizes
    mask, window = config.word("mask_type"), config.number("sliding_window_length", 0)
    is_causal = "CAUSAL" in mask or mask == "ALIBI" or config.word("is_causal_mask") == "true"
    before = window - 1 if window > 0 else queries
    scores = batch * heads * _visible(queries, keys, before, 0 if is_causal else keys)
    is_backward = "Backward" in (call.custom_call_target or "")
    query_size = call.operand(0).shape.element_count // (batch * heads * queries)
    value_size = call.operand(2).shape.dimensions[-1]
    if not is_backward:
        value_size = first_result(call).element_count // (batch * heads * queries)
    is_padded = "PADDING" in mask or config.number("max_seg_per_batch", 1) > 1
    return _arithmetic(scores, query_size, value_size, is_backward, is_padded)


def transformer_engine_attention(call: Instruction) -> Arithmetic:
    """Count a `te_fused_attn` call, whose config has all of its sizes."""
    config = Config.of(call)
    queries, keys = config.number("q_max_seqlen"), config.number("kv_max_seqlen")
    mask = config.number("mask_type")
    left, right = config.number("window_size_left", -1), config.number("window_size_right", -1)
    shift = keys - queries if mask in _BOTTOM_RIGHT_MASKS else 0
    after = shift if mask in _CAUSAL_MASKS else keys if right < 0 else right
    visible = _visible(queries, keys, queries if left < 0 else left - shift, after)
    scores = config.number("input_batch") * config.number("attn_heads") * visible
    query_size = config.number("qk_head_dim", 0) or config.number("head_dim")
    value_size = config.number("v_head_dim", query_size)
    is_backward = "backward" in (call.custom_call_target or "")
    return _arithmetic(scores, query_size, value_size, is_backward, mask in _PADDING_MASKS)


def online_softmax(call: Instruction) -> Arithmetic:
    """Count the kernel that the TPU compiler makes of `softmax(scores) @ values`."""
    scores, values = (each.shape for each in call.operands)
    *rows, keys = scores.dimensions
    if values.dimensions[-2] != keys or call.shape.dimensions != (*rows, values.dimensions[-1]):
        raise UncountableError("a kernel with no cost_estimate")
    return _arithmetic(scores.element_count, 0, values.dimensions[-1], False, False)


def _arithmetic(
    scores: int, query_size: int, value_size: int, is_backward: bool, is_padded: bool
) -> Arithmetic:
    sizes = 3 * query_size + 2 * value_size if is_backward else query_size + value_size
    return Arithmetic(2 * scores * sizes, scores, guess=_PADDED if is_padded else "")


def _visible(queries: int, keys: int, before: int, after: int) -> int:
    """Count the pairs of a query `q` and a key `k` in which `q - before <= k <= q + after`."""
    return _up_to(queries, keys, after) - _up_to(queries, keys, -before - 1)


def _up_to(queries: int, keys: int, offset: int) -> int:
    """Count the pairs in which `k <= q + offset`: a triangle, less the corners that stick out."""
    side = queries + offset
    return _triangle(side) - _triangle(offset) - _triangle(side - keys) + _triangle(offset - keys)


def _triangle(side: int) -> int:
    return max(side, 0) * (side + 1) // 2
