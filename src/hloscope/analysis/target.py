"""What a module is compiled for, and how far."""

from __future__ import annotations

from hloscope.analysis.position import Position
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CUSTOM_CALL
from hloscope.ir.origin import FINAL_STAGE


def is_optimized(module: Module) -> bool:
    """Whether XLA is done with a module. Scheduling is its last step."""
    return module.is_scheduled or FINAL_STAGE in (module.origin.stage or "")


def looks_like_scratch(position: Position) -> bool:
    """Whether this has the form in which cuBLAS, cuDNN and the like ask XLA for a workspace."""
    if position.instruction.opcode is not CUSTOM_CALL or not position.index:
        return False
    return position.shape.element_type in ("s8", "u8") and len(position.shape.dimensions) == 1
