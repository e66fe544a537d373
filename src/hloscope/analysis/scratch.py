"""Recognizes the workspaces that library calls and offloaded calls ask XLA to allocate.

>>> from hloscope.analysis.scratch import looks_like_scratch
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8,8] parameter(0)
...   ROOT gemm = (f32[8,8], s8[4096]) custom-call(x, x), custom_call_target="__cublas$gemm"
... }''')
>>> [looks_like_scratch(hloscope.Position(module.entry.root, (n,))) for n in (0, 1)]
[False, True]
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from hloscope.analysis.position import Position
from hloscope.ir.opcodes import ASYNC_START, CUSTOM_CALL
from hloscope.ir.shape import Shape

if TYPE_CHECKING:
    from hloscope.analysis.values.dataflow import Value


def looks_like_scratch(position: Position) -> bool:
    """Return whether a position is a vector of bytes in the output tuple of a custom call.

    That is how cuBLAS, cuDNN and the like get a workspace, which no instruction then reads.
    """
    if position.instruction.opcode is not CUSTOM_CALL or not position.index:
        return False
    return is_byte_vector(position.shape)


def is_byte_vector(shape: Shape) -> bool:
    """Return whether a shape is the one that workspaces have."""
    return shape.element_type in ("s8", "u8") and shape.rank == 1


def is_sparse_core_scratch(value: Value) -> bool:
    """Return whether a value is in the context of a call that a TPU's SparseCore runs.

    That is placed outside the heap simulation, so it is no part of XLA's peak.
    """
    start = value.instruction
    if start.opcode is not ASYNC_START or value.index[:1] != (2,):
        return False
    return start.called_computations[0].thread == "sparsecore"
