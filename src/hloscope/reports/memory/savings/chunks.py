"""What it would save to compute a huge intermediate a chunk at a time.

An intermediate is a set of temporaries that are computed from one another, where all that goes in
and comes out is far smaller: the scores of attention, or logits and their softmax. Those of one
size are one saving, since each layer has its own, and the next would take over the peak.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from hloscope import frameworks
from hloscope.analysis.cost.libraries.table import is_convolution, is_product
from hloscope.analysis.position import positions_in
from hloscope.analysis.provenance import VIEWS, passes_on
from hloscope.analysis.scratch import is_byte_vector
from hloscope.buffers.intervals import BufferInterval, total_size
from hloscope.buffers.what_if import resized
from hloscope.frameworks import Framework
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import opcodes
from hloscope.ir.walks import fused_or_itself, op_name_of, operands_of
from hloscope.reports.common.phrases import at
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import Run, is_carried, largest_first
from hloscope.wording import human_bytes

CHUNKS = 8

_EXPANSION = 4  # An array belongs to an intermediate if it is within this factor of the largest.
_MOST_ARRAYS = 64
_MOST_SHAPES = 4
_LEAST_PERCENT = 3
_NEED_THE_WHOLE = opcodes("cholesky custom-call fft triangular-solve")


def chunks(run: Run) -> Iterator[Saving]:
    """Predict the savings of the few largest intermediates at the peak."""
    what_if = run.what_if
    least = what_if.usage.peak_bytes * _LEAST_PERCENT // 100
    large = [each for each in what_if.temporaries if each.size >= least and _elements(each)]
    pending = largest_first(filter(what_if.is_at_peak, large))
    for _ in range(_MOST_SHAPES):
        if not pending:
            return
        seed = pending[0]
        alike = [each for each in large if _elements(each) == _elements(seed)]
        verdicts: dict[BufferInterval, bool] = {}
        for each in alike:
            if each not in verdicts:
                verdicts |= _intermediate(run, each, verdicts)
        if verdicts[seed]:
            yield _saving(run, seed, largest_first(filter(verdicts.get, verdicts)))
        pending = [a for a in pending if _elements(a) != _elements(seed) and not verdicts.get(a)]


def _saving(run: Run, seed: BufferInterval, arrays: list[BufferInterval]) -> Saving:
    held = list(filter(run.what_if.is_at_peak, arrays))
    contents = run.contents(seed)
    what = contents.value.shape.without_layout + at(contents.sources)
    verb = f"and {len(held) - 1:,} more like it take" if held[1:] else "takes"
    is_jax = run.framework is Framework.JAX
    message = (
        f"{what} {verb} {human_bytes(total_size(held))}, far more than what it is made from."
        f" If its rows are independent, compute it in {CHUNKS} chunks, each through to its small"
        f" result{', with jax.lax.map' if is_jax else ''}."
    )
    if run.analyses.run_counts().in_loop(contents.value.instruction):
        message += " If its loop is over chunks already, make those that much smaller."
    if is_jax and any(frameworks.is_forward(run.contents(each).scope) for each in arrays):
        message += " Under a gradient, put jax.checkpoint around the mapped function."
    size = run.what_if.fall({each: resized(each, each.size // CHUNKS) for each in arrays})
    ordered = [seed, *held, *arrays]
    return saving(SavingKind.CHUNK, size, message, run.lines(ordered), run.names(ordered))


def _elements(interval: BufferInterval) -> int:
    shape = interval.values[0].shape
    return 0 if not shape.is_array or is_byte_vector(shape) else shape.element_count


def _intermediate(
    run: Run, seed: BufferInterval, known: dict[BufferInterval, bool]
) -> dict[BufferInterval, bool]:
    """Return the large arrays that are linked with one, and whether chunks would shrink them.

    The search stops at the first reason why not. An array that is `known` was part of such a one.
    """
    least = _elements(seed) // _EXPANSION
    arrays = [seed]
    for array in arrays:  # grows as more are found
        if array.kind != "temporary" or is_carried(array) or array in known:
            return dict.fromkeys(arrays, False)
        writers = (value.instruction for value in array.values)
        readers = (step for _, step in run.readers(array) if not passes_on(step.opcode, VIEWS))
        for step in dict.fromkeys(chain(writers, readers)):
            if len(arrays) > _MOST_ARRAYS or not _works_on_rows(step, least):
                return dict.fromkeys(arrays, False)
            results = (i for each in positions_in([step]) for i in run.what_if.holding(each))
            linked = dict.fromkeys(chain(run.operands(step), results))
            arrays += [each for each in linked if _elements(each) >= least and each not in arrays]
    return dict.fromkeys(arrays, True)


def _works_on_rows(step: Instruction, least: int) -> bool:
    """Whether a step might do the same on chunks. A factorization or a collective won't."""
    for each in fused_or_itself(step):
        if is_product(each):
            arrays = (*operands_of(each)[:2], each)
            if is_convolution(each):
                return False
            if all(_first_array_elements(array) >= least for array in arrays):
                return False
        elif each.opcode in _NEED_THE_WHOLE or each.opcode.collective:
            return frameworks.works_row_by_row(op_name_of(each))
    return True


def _first_array_elements(instruction: Instruction) -> int:
    """Return the size of a result. A library's product gives its workspace after that."""
    return next((leaf.element_count for _, leaf in instruction.shape.leaves()), 0)
