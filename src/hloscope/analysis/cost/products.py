"""The arithmetic of matrix products and convolutions, for the opcodes and for the libraries."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Final

from hloscope.analysis.cost.figures import UncountableError
from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.grammars_arrays import DimLabels, WindowDimension

_LONGEST_WINDOW: Final = 1 << 20


def real_operations(shape: Shape) -> int:
    """Return how many real multiply-adds make one of this type: four if it is complex."""
    return 4 if shape.element_type in COMPLEX_PARTS else 1


def dot_flops(left: Shape, contracted: Iterable[int], result_elements: int) -> int:
    """Return two for each product that goes into the result."""
    return 2 * result_elements * math.prod([left.dimensions[axis] for axis in contracted])


def convolution_flops(instruction: Instruction, image: Shape, kernel: Shape, result: Shape) -> int:
    """Return two for each product with real input, as opposed to padding or a dilation's holes.

    The instruction has the window, the labels and the group counts. The shapes are those of
    the forward convolution, which for cuDNN's gradients are not in the order of the operands.
    """
    attributes = instruction.attributes
    labels: DimLabels = attributes["dim_labels"]
    window: Sequence[WindowDimension] = attributes.get("window", ())
    feature_groups: int = attributes.get("feature_group_count", 1)
    batch_groups: int = attributes.get("batch_group_count", 1)
    count = _size(image, labels.input, "f?") // feature_groups
    count *= _size(image, labels.input, "b") // batch_groups
    count *= _size(result, labels.output, "f?")
    for axis, dimension in enumerate(window):
        label = str(axis)
        count *= positions_on_input(
            dimension._replace(size=_size(kernel, labels.kernel, label)),
            _size(image, labels.input, label),
            _size(result, labels.output, label),
        )
    return 2 * count


def _size(shape: Shape, labels: str, wanted: str) -> int:
    """Multiply the sizes that have a `wanted` label. cuDNN labels a vector of features `?`."""
    padded = labels.ljust(shape.rank, "?")
    return math.prod([size for axis, size in enumerate(shape.dimensions) if padded[axis] in wanted])


@lru_cache(maxsize=4096)
def positions_on_input(window: WindowDimension, input_size: int, output_size: int) -> int:
    """Count the pairs of an output position and a kernel position that meet an input element.

    The pair `(o, k)` is at `o * stride + k * window_dilation - padding_low` of the dilated input.
    That is symmetric, so the shorter of the two ranges is walked, and the other is solved for.
    """
    (few, step), (many, stride) = sorted(
        [(window.size, window.window_dilation), (output_size, window.stride)]
    )
    if few > _LONGEST_WINDOW:
        raise UncountableError(f"a window of more than {_LONGEST_WINDOW:,} elements")
    dilation = window.base_dilation
    last = (input_size - 1) * dilation
    common = math.gcd(stride, dilation)
    period = dilation // common
    inverse = pow(stride // common, -1, period)
    count = 0
    for index in range(few):
        offset = index * step - window.padding_low
        if offset % common == 0:
            low, high = max(0, -(offset // stride)), min(many - 1, (last - offset) // stride)
            first = low + (-offset // common * inverse - low) % period
            count += max(0, (high - first) // period + 1)
    return count
