"""Which rule counts a custom call, by its target."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from hloscope import frameworks
from hloscope.analysis.collectives.custom_calls import DONE_TARGETS, STARTED_KINDS
from hloscope.analysis.cost.arithmetic import sort_flops
from hloscope.analysis.cost.figures import Arithmetic, UncountableError
from hloscope.analysis.cost.libraries import attention, lapack, products
from hloscope.analysis.cost.libraries.config import Config
from hloscope.analysis.target import MOSAIC_KERNEL
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONVOLUTION
from hloscope.ir.walks import op_name_of

_Rule = Callable[[Instruction], Arithmetic]

_ONLINE_SOFTMAX = "online-softmax"


def _marks(call: Instruction) -> Arithmetic:
    return Arithmetic(bytes_accessed=0)


def _moves(call: Instruction) -> Arithmetic:
    return Arithmetic()


def _per_element(flops: int, transcendentals: int = 0) -> _Rule:
    def count(call: Instruction) -> Arithmetic:
        elements = call.operand(0).shape.element_count
        return Arithmetic(flops * elements, transcendentals * elements)

    return count


def _sorts(call: Instruction) -> Arithmetic:
    keys = call.operand(0).shape
    return Arithmetic(sort_flops(keys.element_count, keys.dimensions[-1]))


def _kernel(call: Instruction) -> Arithmetic:
    """Take a kernel at its word. Pallas passes a `cost_estimate` to Mosaic, but not to Triton."""
    config = Config.of(call)
    for name in ("cost_estimate", "cost_estimate_json"):
        if estimate := config.after(name):
            keys = "flops", "transcendentals", "bytes_accessed"
            flops, transcendentals, size = (max(estimate.number(key, 0), 0) for key in keys)
            return Arithmetic(
                flops, transcendentals, size or None, "a kernel, by its cost_estimate"
            )
    if call.name.startswith(_ONLINE_SOFTMAX):
        return attention.online_softmax(call)
    raise UncountableError("a kernel with no cost_estimate")


def _callback(call: Instruction) -> Arithmetic:
    raise UncountableError("a callback into Python")


def _unknown(call: Instruction) -> Arithmetic:
    raise UncountableError(f"the custom call {call.custom_call_target}")


# The first pattern that matches the whole target gives the rule.
_RULES: dict[str, _Rule] = {
    r"__cublas\$(gemm|lt\$matmul(\$f8|\$mx)?)": products.cublas_product,
    r"__cudnn\$blockScaledDot|__op\$block_scaled_dot": products.block_scaled_product,
    r"__cudnn\$conv(Forward|ForwardGraph|BiasActivationForward)": products.cudnn_convolution,
    r"__cudnn\$convBackward(Input|Filter)": products.cudnn_convolution,
    r"__onednn\$matmul": products.onednn_product,
    r"__onednn\$convolution": products.onednn_convolution,
    r"__cudnn\$fmha\w*": attention.cudnn_attention,
    r"te_fused_attn_(forward|backward)_ffi": attention.transformer_engine_attention,
    r"__cublas\$triangularSolve": lapack.cublas_triangular_solve,
    lapack.TARGETS: lapack.factorization,
    # The greatest element, a difference, an exponential, the sum and a quotient.
    r"__onednn\$softmax": _per_element(4, 1),
    r"__onednn\$layernorm|__cudnn\$norm": _per_element(7),
    r"TopK|__gpu\$TopK|ApproxTopK|PartialReduce": _per_element(1),
    r"__cub\$DeviceRadixSort\w*|xla\.gpu\.ext\.cub_sort\w*": _sorts,
    rf"{MOSAIC_KERNEL}|mosaic_gpu\w*|__gpu\$xla\.gpu\.triton|triton_kernel_call\w*": _kernel,
    frameworks.CALLBACK_TARGET: _callback,
    r"X64(SplitLow|SplitHigh|Combine)|PadToStatic|SliceToDynamic|GetRngSeed": _moves,
    r"__cudnn\$convReorder\w+|__onednn\$matmul_reorder|(cu|hip)_lu_pivots_to_permutation": _moves,
    r"GatherScatterIndicesBitpacked|" + "|".join(STARTED_KINDS): _moves,
    r"AllocateBuffer|CreateBuffer|ConcatBitcast|AssumeGatherIndicesInBound|Pin|Unpin": _marks,
    r"MoveToHost|MoveToDevice|PinToDevice|annotate_device_placement|LayoutConstraint": _marks,
    r"AsyncCollective(Start|Done)|ShardBarrier(From|To)|NopReturnToken|control_dep": _marks,
    r"__xla_internal_call_marker_\w+|" + "|".join(sorted(DONE_TARGETS)): _marks,
}
_PRODUCTS = (
    products.cublas_product,
    products.block_scaled_product,
    products.cudnn_convolution,
    products.onednn_product,
    products.onednn_convolution,
    attention.cudnn_attention,
    attention.transformer_engine_attention,
)


def custom_call_arithmetic(call: Instruction) -> Arithmetic:
    """Return what one run of a custom call computes, or raise `UncountableError`."""
    target = call.custom_call_target or ""
    try:
        arithmetic = _rule_for(target)(call)
    except (ArithmeticError, HloError, LookupError, ValueError):
        arithmetic = None
    if arithmetic is None or min(arithmetic.flops, arithmetic.transcendentals) < 0:
        raise UncountableError(f"a call of {target} in a form that is not known")
    return arithmetic


def is_product(instruction: Instruction) -> bool:
    """Return whether this is a dot or a convolution, or a library's."""
    target = instruction.custom_call_target
    return instruction.opcode.is_contraction if target is None else _rule_for(target) in _PRODUCTS


def is_convolution(instruction: Instruction) -> bool:
    """Return whether the user wrote this as a convolution. A TPU makes one of every product."""
    op_name = op_name_of(instruction) if is_product(instruction) else ""
    return frameworks.is_convolution(op_name) if op_name else instruction.opcode is CONVOLUTION


@lru_cache(maxsize=1024)
def _rule_for(target: str) -> _Rule:
    if frameworks.is_sharding_annotation(target):
        return _marks
    return next((rule for name, rule in _RULES.items() if re.fullmatch(name, target)), _unknown)
