"""What each opcode computes in one run, by XLA's rules and by the sound ones.

Calls, loops and fusions are not here: they cost what their callees do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from hloscope.analysis.cost.products import convolution_flops, dot_flops, real_operations
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COPY, Opcode, by_opcode, opcodes
from hloscope.ir.shape import Shape, total_elements
from hloscope.ir.syntax.grammars_arrays import WindowDimension

_Count: TypeAlias = Callable[[Instruction, bool], int]
_Applications: TypeAlias = Callable[[Instruction, bool], list[int]]

_TRANSCENDENTAL: Final = opcodes(
    """acos acosh asin asinh atan2 atanh cbrt cosh cosine erf exp2 exponential
    exponential-minus-one log log-plus-one log2 logistic power rng rng-bit-generator rsqrt sine
    sinh sqrt tan tanh"""
)
# These are no arithmetic, and a compiler adds them by the million to widen a narrow type.
_CONVERSIONS: Final = opcodes("bitcast-convert convert reduce-precision stochastic-convert")


def own_operations(instruction: Instruction, sound: bool) -> tuple[int, int]:
    """Return the flops and the transcendentals, without those of a reducer or the like."""
    opcode = instruction.opcode
    if opcode in _TRANSCENDENTAL:
        return 0, total_elements(instruction.shape)
    if opcode.is_elementwise:
        is_free = opcode is COPY or (sound and opcode in _CONVERSIONS)
        return 0 if is_free else instruction.shape.element_count, 0
    count = _FLOPS.get(opcode)
    return 0 if count is None else count(instruction, sound), 0


def applies_callees(opcode: Opcode) -> bool:
    """Return whether the cost counts calls of a reducer or the like. A sort's does not."""
    return opcode in _APPLICATIONS


def applications(instruction: Instruction, sound: bool) -> list[int]:
    """Return how often one run calls each callee, for an opcode that `applies_callees`."""
    return _APPLICATIONS[instruction.opcode](instruction, sound)


def sort_flops(elements: int, length: int) -> int:
    """Return the comparisons that sort `elements` in runs of `length`."""
    return elements * max(length - 1, 0).bit_length()


def triangular_solve_flops(solve: Instruction, sound: bool) -> int:
    """Return the flops of a solve. Only half of the matrix is used, which XLA overlooks."""
    matrix = solve.operand(0).shape
    products = matrix.dimensions[-1] * solve.operand(1).shape.element_count
    return products * (real_operations(matrix) if sound else 2)


def scatter_updates(scatter: Instruction) -> int:
    """Return how many elements a scatter puts into each of its arrays."""
    return scatter.operand(scatter.operand_count // 2 + 1).shape.element_count


def _first(shape: Shape) -> Shape:
    return shape.elements[0] if shape.is_tuple else shape


def _dot(dot: Instruction, sound: bool) -> int:
    left = dot.operand(0).shape
    flops = dot_flops(left, dot.attributes.get("lhs_contracting_dims", ()), dot.shape.element_count)
    return flops * real_operations(left) if sound else flops


def _ragged_dot(dot: Instruction, sound: bool) -> int:
    """Count a ragged dot, in which each element on the left meets the columns of one group."""
    left, right, attributes = dot.operand(0).shape, dot.operand(1).shape, dot.attributes
    groups = attributes.get("rhs_group_dims", ())
    if not sound:
        kept = math.prod(dot.shape.dimensions[len(groups) :])
        return dot_flops(left, attributes.get("lhs_contracting_dims", ()), kept)
    bound = (
        groups + attributes.get("rhs_batch_dims", ()) + attributes.get("rhs_contracting_dims", ())
    )
    free = [axis for axis in range(right.rank) if axis not in bound]
    return dot_flops(right, free, left.element_count) * real_operations(left)


def _convolution(convolution: Instruction, sound: bool) -> int:
    image, kernel = convolution.operand(0).shape, _first(convolution.operand(1).shape)
    flops = convolution_flops(convolution, image, kernel, convolution.shape)
    return flops * real_operations(image) if sound else flops


def _fft(fft: Instruction, sound: bool) -> int:
    """Count an FFT. The sound rules take the usual 5 n log2(n), or half of that for real data."""
    operand, lengths = _first(fft.operand(0).shape), fft.attributes["fft_length"]
    if not sound:
        return 8 * operand.element_count * math.prod([int(n).bit_length() - 1 for n in lengths])
    per_element = 2.5 if "RFFT" in fft.attributes["fft_type"] else 5.0
    elements = max(operand.element_count, fft.shape.element_count)
    return round(per_element * elements * math.log2(max(math.prod(lengths), 1)))


def _cholesky(cholesky: Instruction, sound: bool) -> int:
    matrix = cholesky.operand(0).shape
    flops = matrix.dimensions[-1] * matrix.element_count // 3
    return flops * real_operations(matrix) if sound else flops


def _sort(sort: Instruction, sound: bool) -> int:
    keys = sort.operand(0).shape
    length = keys.dimensions[sort.attributes["dimensions"][0]] if sound else keys.element_count
    return sort_flops(keys.element_count, length)


def _all_reduce(reduction: Instruction, sound: bool) -> int:
    return total_elements(reduction.shape)


def _per_input_element(flops: int) -> _Count:
    """Make the rule of an opcode for which XLA counts nothing."""

    def count(instruction: Instruction, sound: bool) -> int:
        return flops * instruction.operand(0).shape.element_count if sound else 0

    return count


_FLOPS: Final[dict[Opcode, _Count]] = by_opcode(
    {
        "all-reduce all-reduce-start": _all_reduce,
        # Subtract, scale twice and add. The statistics take three more, and the gradient two more.
        "batch-norm-inference": _per_input_element(4),
        "batch-norm-training": _per_input_element(7),
        "batch-norm-grad": _per_input_element(9),
        "cholesky": _cholesky,
        "convolution": _convolution,
        "dot dot-general scaled-dot": _dot,
        "fft": _fft,
        "ragged-dot": _ragged_dot,
        "sort": _sort,
        "topk": _per_input_element(1),
        "triangular-solve": triangular_solve_flops,
    }
)


def _map(instruction: Instruction, sound: bool) -> list[int]:
    return [instruction.shape.element_count]


def _reduce(reduce: Instruction, sound: bool) -> list[int]:
    count = reduce.operand(0).shape.element_count - _first(reduce.shape).element_count
    return [max(count, 0) if sound else count]


def _scan(scan: Instruction, sound: bool) -> list[int]:
    if not sound:
        return [scan.operand(1).shape.element_count]
    return [scan.operand(0).shape.dimensions[scan.attributes["dimensions"][0]]]


def _scatter(scatter: Instruction, sound: bool) -> list[int]:
    return [scatter_updates(scatter)]


def _select_and_scatter(instruction: Instruction, sound: bool) -> list[int]:
    sources = instruction.operand(1).shape.element_count
    window = math.prod([each.size for each in instruction.attributes.get("window", ())])
    return [sources * (window - 1), sources]


def _reduce_window(reduce: Instruction, sound: bool) -> list[int]:
    """Count a reducer's calls. A running total and a broadcast reduce need far fewer."""
    window: Sequence[WindowDimension] = reduce.attributes.get("window", ())
    result = _first(reduce.shape)
    elements = result.element_count
    wide = [axis for axis, each in enumerate(window) if each.size != 1]
    padded = [axis for axis, each in enumerate(window) if each.padding_low or each.padding_high]
    if len(wide) == 1 and padded == wide and elements:
        along, length = window[wide[0]], result.dimensions[wide[0]]
        pads = sorted([along.padding_low, along.padding_high])
        is_broadcast = pads == [length - 1, length - 1] and along.size == 2 * length - 1
        is_running = pads == [0, length - 1] and along.size == length
        if sound and (is_broadcast or is_running):
            return [elements - elements // length]
        if is_broadcast and not reduce.shape.is_tuple:
            return [elements // length + length - 1]
    return [elements * (math.prod([each.size for each in window]) - 1)]


_APPLICATIONS: Final[dict[Opcode, _Applications]] = by_opcode(
    {
        "map": _map,
        "reduce": _reduce,
        "reduce-window": _reduce_window,
        "scan": _scan,
        "scatter": _scatter,
        "select-and-scatter": _select_and_scatter,
    }
)
