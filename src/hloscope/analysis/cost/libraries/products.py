"""The matrix products and convolutions of cuBLAS, cuDNN and oneDNN.

A fused bias or activation is left out, as it is in XLA's `GpuHloCostAnalysis`.
"""

from __future__ import annotations

import math

from hloscope.analysis.cost.figures import Arithmetic, UncountableError
from hloscope.analysis.cost.libraries.config import Config
from hloscope.analysis.cost.products import (
    convolution_flops,
    dot_flops,
    positions_on_input,
    real_operations,
)
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.grammars_arrays import WindowDimension


def first_result(call: Instruction) -> Shape:
    """Return what a library computes, without the workspace and the like that follow it."""
    return call.shape.leaves()[0][1]


def cublas_product(call: Instruction) -> Arithmetic:
    """Count a product. If a dump leaves the config out, the sizes of two matrices still tell."""
    left, right, result = call.operand(0).shape, call.operand(1).shape, first_result(call)
    contracted = Config.of(call).numbers("lhs_contracting_dimensions")
    if contracted is not None:
        flops = dot_flops(left, contracted, result.element_count)
    elif max(left.rank, right.rank, result.rank) <= 2:
        flops = 2 * math.isqrt(left.element_count * right.element_count * result.element_count)
    else:
        raise UncountableError("no dot_dimension_numbers in its backend_config")
    return Arithmetic(flops * real_operations(left))


def block_scaled_product(call: Instruction) -> Arithmetic:
    """Count a product with scales, which always contracts the last dimensions."""
    return Arithmetic(dot_flops(call.operand(0).shape, [-1], first_result(call).element_count))


def cudnn_convolution(call: Instruction) -> Arithmetic:
    """Count a convolution or one of its gradients, whose window is that of the forward one."""
    first, second, result = call.operand(0).shape, call.operand(1).shape, first_result(call)
    target = call.custom_call_target or ""
    if target.endswith("BackwardInput"):
        return Arithmetic(convolution_flops(call, result, second, first))
    if target.endswith("BackwardFilter"):
        return Arithmetic(convolution_flops(call, first, result, second))
    return Arithmetic(convolution_flops(call, first, second, result))


def onednn_product(call: Instruction) -> Arithmetic:
    """Count a product by its left side, since the right may be packed into a flat vector."""
    config, left = Config.of(call), call.operand(0).shape
    axis = -2 if config.word("transpose_a") == "true" and left.rank > 1 else -1
    # A transpose that was folded in is a permutation that counts from 1.
    order = config.after("lhs").numbers("dimensions")
    contracted = order[axis] - 1 if order else axis
    return Arithmetic(dot_flops(left, [contracted], first_result(call).element_count))


def onednn_convolution(call: Instruction) -> Arithmetic:
    """Count a convolution, whose window and dimension numbers are in its config."""
    config, image, result = Config.of(call), call.operand(0).shape, first_result(call)
    sides = [config.after(name) for name in ("input", "kernel", "output")]
    kernel = sides[1].numbers("shape") or call.operand(1).shape.dimensions
    columns = [side.numbers("spatial_dims") or [] for side in sides]
    columns += [config.numbers(name) or [] for name in ("strides", "pad_left", "window_dilations")]
    if not all(columns):
        raise UncountableError("no window in its backend_config")
    # Some versions add 1 to every number in these lists, which shows in the sum of the axes.
    axes = sides[0].number("batch_dim", 0) + sides[0].number("feature_dim", 0) + sum(columns[0])
    offset = int(axes > sum(range(image.rank)))
    count = math.prod(kernel) * result.dimensions[sides[2].number("batch_dim", 0)]
    for row in zip(*columns, strict=True):
        on_image, on_kernel, on_result, stride, padding, dilation = (n - offset for n in row)
        along = WindowDimension(kernel[on_kernel], stride, padding, 0, 1, dilation, False)
        positions = positions_on_input(
            along, image.dimensions[on_image], result.dimensions[on_result]
        )
        count = count // along.size * positions
    return Arithmetic(2 * count)
